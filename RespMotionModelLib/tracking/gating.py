"""Gating: the beam is on while the target lies within a boundary, which is the target as drawn plus a margin."""

from collections.abc import Callable

import numpy as np
import scipy

from ..core.grid import Array
from ..core.kernels.warping import sample
from ..core.targets import Structure
from .basis import Basis
from .state import State

_POINTS = 400
_NEIGHBOURS = 4  # voxels among which the nearest surface is sought


class Gate:
    """`to_reference` brings points back from the frame that the target was drawn on."""

    def __init__(self, basis: Basis, target: Structure, to_reference: Callable[[Array], Array], margin: float) -> None:
        self.target, self._margin, points = target, margin, target.sample(_POINTS)
        self._tree = scipy.spatial.KDTree(target.points)
        if target.grid is not None:  # spread over the voxels, whose centres would lie too far inside
            points = points[np.arange(max(len(points), _POINTS)) % len(points)]
            points = (
                points
                + np.random.default_rng(0).uniform(-0.5, 0.5, points.shape) @ target.grid.index_to_point[:3, :3].T
            )
        self._points = to_reference(points)
        self._motions = np.array([sample(part, basis.grid, self._points) for part in (basis.mean, *basis.modes)])

    def share_outside(self, state: State, shift: Array) -> float:
        """How much of the target lies beyond the boundary, from 0 to 1."""
        moved = self._points + np.tensordot([1, *state.weights], self._motions, 1) + state.drift + shift
        return float(np.mean(self.distance_beyond(moved) > 0))

    def distance_beyond(self, points: Array) -> Array:
        """The mm by which each of (n, 3) points lies outside the boundary; negative inside."""
        if (grid := self.target.grid) is None:
            return self._tree.query(points)[0] - self._margin
        nearest = self._tree.query(points, [*range(1, min(_NEIGHBOURS, self._tree.n) + 1)])[1]
        apart = np.abs((points[:, None] - self.target.points[nearest]) @ grid.axes) - np.divide(grid.spacing, 2)
        return np.linalg.norm(np.maximum(apart, 0), axis=-1).min(axis=1) - self._margin
