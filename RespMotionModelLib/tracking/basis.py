"""The fields that a slice is fitted with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.body import busiest_point
from ..core.deformation import Deformation
from ..core.grid import Array, Grid
from ..core.kernels.filters import add_scaled
from ..core.kernels.jacobian import unfolded
from ..core.kernels.jit import kernel
from ..core.kernels.threads import run_in_slabs
from ..core.kernels.warping import sample
from .state import State


@dataclass(frozen=True, eq=False)
class Basis:
    """u = mean + weights @ modes on `grid`.

    `weights` are those of the frames that the model has learned from, and `leftover` is the RMS motion in mm that the
    modes miss in them. If there is a `path`, only its rows are allowed as weights.
    """

    grid: Grid
    mean: Array  # [k, j, i, 3]
    modes: Array  # [mode, k, j, i, 3]
    weights: Array  # [frame, mode]
    rest: Array  # the weights of the reference state
    leftover: float
    body: Array  # [k, j, i], the nodes that count
    path: Array | None = None

    @cached_property
    def spreads(self) -> Array:
        """Each weight's standard deviation."""
        return np.maximum(self.weights.std(axis=0, ddof=1), 1e-3)

    @cached_property
    def learned_range(self) -> tuple[Array, Array]:
        """The least and the greatest value of each weight."""
        return self.weights.min(axis=0), self.weights.max(axis=0)

    @cached_property
    def busiest_point(self) -> Array:
        """The middle of the region that the first mode moves most."""
        return busiest_point(np.linalg.norm(self.modes[0], axis=-1) * self.body, self.grid)

    @cached_property
    def nodes(self) -> Array:
        return self.grid.points()

    def deformation(self, state: State, more: Array | None = None) -> Deformation:
        """The state's field, and any `more`. A mix of fields can fold beside a slide, and is smoothed there."""
        field = combine(self.mean, self.modes, state)
        if more is not None:
            field += more
        return Deformation(unfolded(field, self.grid), self.grid)

    def move_points(self, state: State, points: Array) -> Array:
        """As the state's deformation moves (..., 3) points, without making the whole field."""
        parts = zip([1.0, *state.weights], [self.mean, *self.modes], strict=True)
        return (
            points + np.sum([weight * sample(part, self.grid, points) for weight, part in parts], axis=0) + state.drift
        )

    def depths(self, deviations: Array) -> list[State]:
        """States at these standard deviations along the first mode, which is taken to spread by 2 mm at least."""
        weights = np.zeros((len(deviations), len(self.modes)))
        weights[:, 0] = self.weights[:, 0].mean() + max(self.spreads[0], 2.0) * deviations
        return [State(row) for row in weights]


def combine(mean: Array, modes: Array, state: State) -> Array:
    """mean + weights @ modes + drift."""
    weights, drift = (np.array(part, np.float32) for part in state)
    planes, field = len(mean), np.empty(mean.shape, np.float32)
    sources = mean.reshape(planes, -1), modes.reshape(len(modes), planes, -1)
    run_in_slabs(_combine, planes, mean.size // 4, *sources, weights, drift, field.reshape(planes, -1))
    return field


@kernel
def _combine(start: int, stop: int, mean: Array, modes: Array, weights: Array, drift: Array, field: Array) -> None:
    """A plane at a time, which stays in the cache."""
    shift = drift[0], drift[1], drift[2]
    for k in range(start, stop):
        plane, middle = field[k], mean[k]
        for n in range(len(plane) // 3):
            for axis in range(3):
                plane[3 * n + axis] = middle[3 * n + axis] + shift[axis]
        for mode in range(len(modes)):
            add_scaled(plane, modes[mode, k], weights[mode])
