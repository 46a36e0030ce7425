"""The fields that a slice is fitted with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.deformation import Deformation
from ..core.filters import add_scaled
from ..core.grid import Array, Grid
from ..core.jit import float32, kernel
from ..core.warping import sample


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

    def deformation(self, weights: Array, drift: Array | None = None) -> Deformation:
        field = combine(self.mean, self.modes, np.asarray(weights, np.float64))
        return Deformation(field if drift is None else field + drift.astype(np.float32), self.grid)

    def displacements(self, weights: Array, points: Array) -> Array:
        """The field's value at (..., 3) points."""
        parts = zip([1.0, *weights], [self.mean, *self.modes], strict=True)
        return np.sum([weight * sample(part, self.grid, points) for weight, part in parts], axis=0)

    def depths(self, deviations: Array) -> Array:
        """States at these standard deviations along the first mode, which is taken to spread by 2 mm at least."""
        states = np.zeros((len(deviations), len(self.modes) + 3))
        states[:, 0] = self.weights[:, 0].mean() + max(self.spreads[0], 2.0) * deviations
        return states


@kernel
def combine(mean: Array, modes: Array, weights: Array) -> Array:
    """mean + weights @ modes. Spare weights at the end are ignored."""
    field = mean.copy()
    for mode in range(len(modes)):
        add_scaled(field.reshape(-1), modes[mode].reshape(-1), float32(weights[mode]))
    return field
