"""Fitting the field to one frame, on one level of the pyramid."""

from collections.abc import Iterator

import numpy as np

from ..core.grid import Array
from ..core.kernels.filters import apply_taps
from ..core.kernels.threads import run_in_slabs
from .matching import DIAGONAL, GRADIENT_TERMS, TERMS, mean_terms, mismatch_change, pack_corners, warp_frame
from .pyramid import Level
from .smoothness import relax
from .springs import mean_slope, spring_weights


class LevelFit:
    """A frame on one level. Fields are [component, k, j, i]: mm along the grid's k, j and i.

    `valid` is the share of each of the frame's voxels that may be matched. None is all of them.
    """

    def __init__(self, level: Level, voxels: Array, valid: Array | None = None) -> None:
        self._level = level
        self._packed = pack_corners(level.normalised(voxels)[0])
        self._warped = level.reference.copy()
        self._in_view = np.zeros(level.grid.shape, np.float32)
        self._valid = None if valid is None else pack_corners(valid * np.ones_like(self._in_view))

    def refine(self, field: Array, passes: int) -> None:
        """Improve `field` in place by Gauss-Newton passes."""
        level, settings = self._level, self._level.settings
        terms = np.empty((field.shape[1], TERMS, *field.shape[2:]), np.float32)
        images = level.reference, self._warped, self._in_view, level.mask
        layout = level.to_voxels, level.to_nodes[2], level.spans, level.per_mm
        scales = settings.outlier, level.mean_scale
        for done in range(passes):
            if done % settings.passes_a_mean_slope == 0:
                slope = mean_slope(field, level.cell, level.inner_links, level.free, settings)
                slope *= level.wall.beneath
            count = GRADIENT_TERMS if done % settings.passes_a_hessian else TERMS
            self._warp(field)
            run_in_slabs(mean_terms, len(terms), level.grid.count, *images, *layout, *scales, count, terms)
            if count == TERMS:  # tissue that comes into view later has no Hessian, and its step no bound but this
                strongest = terms[:, DIAGONAL] * np.float32(settings.longest_step * level.spacing)
                weakest = -strongest
            np.clip(terms[:, -GRADIENT_TERMS:], weakest, strongest, out=terms[:, -GRADIENT_TERMS:])
            level.wall.anchor(field, terms, hessian=count == TERMS)
            weights = spring_weights(field, level.cell, level.links, slope, level.stiffness, settings)
            relax(field, terms, weights, level.cell, slope, settings.step, settings.sweeps)

    def with_better_candidates(self, field: Array) -> Array:
        """Let each node take a candidate's displacement, where that matches clearly better.

        Coarse levels drag the chest wall along with the liver, and hold back the rim of the lungs, too far for small
        steps to mend it.
        """
        level = self._level
        self._warp(field)
        warped, weight, shift = self._warped.copy(), self._in_view * level.mask, level.wall.shift(field)
        best, result = level.wall.drag_cost(field, shift) - np.float32(level.settings.margin), field.copy()
        change = np.zeros_like(weight)
        for candidate, bonus in self._candidates(field):
            self._warp(candidate)
            mismatch_change(level.reference, warped, self._warped, weight, self._in_view, level.spans, change)
            cost = apply_taps(change, *level.to_nodes) + level.wall.drag_cost(candidate, shift) - bonus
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

    def _candidates(self, field: Array) -> Iterator[tuple[Array, Array | int]]:
        """Fields that may fit better in places, each with the mismatch that it is forgiven."""
        level = self._level
        yield level.wall.undragged(field), 0
        for axis in np.flatnonzero(level.free).tolist():
            if axis != level.wall.up:
                yield _shifted(field, axis, -level.settings.hop), 0
                yield _shifted(field, axis, level.settings.hop), 0
        if level.rim.nodes.size:
            yield level.rim.following(field), level.rim.bonus

    def _warp(self, field: Array) -> None:
        self._warp_into(self._warped, self._packed, field)
        if self._valid is not None:
            moved = np.zeros_like(self._warped)
            self._warp_into(moved, self._valid, field)
            self._in_view *= moved[1:-1, 1:-1, 1:-1]

    def _warp_into(self, result: Array, packed: Array, field: Array) -> None:
        level = self._level
        layout = level.to_voxels, level.spans, level.per_mm
        run_in_slabs(warp_frame, len(packed), level.grid.count, packed, field, *layout, result, self._in_view)


def _shifted(field: Array, axis: int, nodes: int) -> Array:
    return np.take(field, np.arange(field.shape[axis + 1]) + nodes, axis + 1, mode="clip")
