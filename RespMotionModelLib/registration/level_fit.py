"""Fitting the field to one frame, on one level of the pyramid."""

from collections.abc import Iterator

import numpy as np

from ..core.grid import Array
from ..core.kernels.filters import apply_taps
from ..core.kernels.threads import run_in_slabs
from .matching import GRADIENT_TERMS, TERMS, mean_terms, mismatch, pack_corners, warp_frame
from .pyramid import Level
from .settings import at_level
from .smoothness import relax
from .springs import mean_slope, spring_weights

_HOP = 2  # nodes from which a displacement is taken as a candidate


class LevelFit:
    """A frame on one level. Fields are [component, k, j, i]: mm along the grid's k, j and i."""

    def __init__(self, level: Level, voxels: Array) -> None:
        self._level = level
        self._packed = pack_corners(level.normalised(voxels)[0])
        self._warped = level.reference.copy()
        self._in_view = np.zeros(level.grid.shape, np.float32)

    def refine(self, field: Array, passes: int) -> None:
        """Improve `field` in place by Gauss-Newton passes."""
        level, settings = self._level, self._level.settings
        terms = np.empty((field.shape[1], TERMS, *field.shape[2:]), np.float32)
        images = level.reference, self._warped, self._in_view, level.mask
        layout = level.to_voxels, level.to_nodes[2], level.spans, level.per_mm
        scales = settings.outlier, level.mean_scale
        stiffness = at_level(settings.stiffness, level.spacing)
        for done in range(passes):
            if done % settings.passes_a_mean_slope == 0:
                slope = mean_slope(field, level.cell, level.links, level.free, settings)
            count = GRADIENT_TERMS if done % settings.passes_a_hessian else TERMS
            self._warp(field)
            run_in_slabs(mean_terms, len(terms), level.grid.count, *images, *layout, *scales, count, terms)
            weights = spring_weights(field, level.cell, level.links, slope, stiffness, settings)
            relax(field, terms, weights, level.cell, slope, settings.step, settings.sweeps)

    def with_better_candidates(self, field: Array) -> Array:
        """Let each node take rest, or a neighbour's displacement, where that matches clearly better.

        Coarse levels drag the chest wall along with the liver, too far for small steps to bring it back.
        """
        cost, seen = self._mismatch(field)
        usual = cost / (seen + np.float32(1e-3))  # stands in for what a candidate moves out of view
        best, result = usual - np.float32(self._level.settings.margin), field.copy()
        for candidate in self._candidates(field):
            cost, seen = self._mismatch(candidate)
            cost += (1 - seen) * usual
            np.copyto(result, candidate, where=cost < best)
            np.minimum(best, cost, out=best)
        for axis in np.flatnonzero(self._level.free).tolist():  # a median of three removes lone choices
            before, after = _shifted(result, axis, -1), _shifted(result, axis, 1)
            result = np.clip(result, np.minimum(before, after), np.maximum(before, after))
        return result

    def aligned(self, field: Array) -> tuple[Array, Array]:
        """The warped frame less the reference, and its weight: none out of view, and less the farther it has moved."""
        self._warp(field)
        travel = np.average(np.square(field).sum(axis=0), weights=self._level.node_mask)
        residual = (self._warped - self._level.reference)[1:-1, 1:-1, 1:-1]
        return residual, self._in_view / np.float32(1 + travel / self._level.settings.near_reference**2)

    def _candidates(self, field: Array) -> Iterator[Array]:
        yield np.zeros_like(field)
        for axis in np.flatnonzero(self._level.free).tolist():
            yield _shifted(field, axis, -_HOP)
            yield _shifted(field, axis, _HOP)

    def _mismatch(self, field: Array) -> Array:
        level = self._level
        self._warp(field)
        return apply_taps(mismatch(level.reference, self._warped, self._in_view, level.mask), *level.to_nodes)

    def _warp(self, field: Array) -> None:
        level = self._level
        layout = level.to_voxels, level.spans, level.per_mm
        run_in_slabs(
            warp_frame, len(self._packed), level.grid.count, self._packed, field, *layout, self._warped, self._in_view
        )


def _shifted(field: Array, axis: int, nodes: int) -> Array:
    return np.take(field, np.arange(field.shape[axis + 1]) + nodes, axis + 1, mode="clip")
