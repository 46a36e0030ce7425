"""The part of the model around a slice: the reference as that slice would show it, and the modes there."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import intensity_range, thinned
from ..core.kernels.filters import smooth
from ..core.kernels.warping import resample
from .basis import Basis

SLAB_STEP = 10.0
"""The mm of drift through the plane that one slab serves."""

_BLUR = 0.8  # pixels, on top of what shrinking brings; with less, interpolation draws the fit towards whole pixels


class Slab:
    """What is needed to predict the pixels of a slice, when the patient has not drifted far through it."""

    def __init__(self, pixels: Grid, spacing: float, reference: tuple[Array, Grid], basis: Basis) -> None:
        self.voxels, self.grid = reference_around(pixels, spacing, reference, basis)
        self.nodes, self.mean, self.modes = basis_around(self.grid, basis, 2 * spacing)
        self.modes_by_node = np.ascontiguousarray(np.moveaxis(self.modes, 0, 3)).reshape(*self.nodes.shape, -1)


def blur_sigmas(ratios: Array) -> Array:
    """The blur, in old pixels, for pixels that are this many times as large."""
    return np.sqrt(0.25 * np.maximum(ratios**2 - 1, 0) + (_BLUR * ratios) ** 2).round(3)


def _travel(basis: Basis, normal: Array) -> float:
    """How many mm tissue may come from, through the plane."""
    nodes = thinned(np.flatnonzero(basis.body), 5000)
    mean, first = (np.abs(field.reshape(-1, 3)[nodes] @ normal) for field in (basis.mean, basis.modes[0]))
    reach = mean + 5 * basis.spreads[0] * first
    return float(min(np.percentile(reach, 98) + SLAB_STEP / 2 + 2, 80))


def basis_around(slab: Grid, basis: Basis, spacing: float) -> tuple[Grid, Array, Array]:
    """The nodes around a slab, thinned to about `spacing` mm, with their mean and modes."""
    start, stop = _box_around(slab, basis.grid)
    skip = np.where(stop - start > 2, np.maximum(np.round(spacing / np.array(basis.grid.spacing)), 1), 1).astype(int)
    box: Any = (..., *map(slice, start[::-1], stop[::-1] + skip[::-1] - 1, skip[::-1]), slice(None))
    mean, modes = np.ascontiguousarray(basis.mean[box]), np.ascontiguousarray(basis.modes[box])
    nodes = replace(basis.grid.cropped(start, stop), size=mean.shape[2::-1], spacing=tuple(skip * basis.grid.spacing))
    return nodes, mean, modes


def _box_around(slab: Grid, nodes: Grid) -> tuple[Array, Array]:
    """The first index of `nodes`, and the one beyond the last, that interpolation within the slab can reach."""
    indices, last = nodes.indices_at(slab.corners).round(3), np.subtract(nodes.size, 1)
    start, end = np.clip(np.floor(indices.min(axis=0)), 0, last), np.clip(np.ceil(indices.max(axis=0)), 0, last)
    return start.astype(int), end.astype(int) + 1


def reference_around(pixels: Grid, spacing: float, reference: tuple[Array, Grid], basis: Basis) -> tuple[Array, Grid]:
    """The reference as this slice would show it, in planes as far to each side as tissue may come from."""
    voxels, volume = reference
    travel = _travel(basis, pixels.axes[:, 2]) if volume.plane_axis is None else 0.0
    step, thickness = min(spacing, 4.0), pixels.spacing[2]
    lattice = replace(pixels, spacing=(*pixels.spacing[:2], step))
    indices, layers = lattice.indices_at(volume.corners), np.ceil(travel / step)
    start = np.array([*np.floor(indices.min(axis=0)[:2]), -layers])
    grid = lattice.cropped(start, [*np.ceil(indices.max(axis=0)[:2]) + 1, layers + 1])
    # Blur in the plane is applied before resampling, along those axes of the volume that lie in the plane.
    in_plane = np.hypot(*(pixels.axes[:, :2].T @ volume.axes))
    ratios = np.sqrt(pixels.spacing[0] * pixels.spacing[1]) / np.array(volume.spacing)
    sigmas = blur_sigmas(ratios) * in_plane * (np.arange(3) != volume.plane_axis)
    # Once blurred, the volume loses nothing on voxels one sigma wide.
    start, stop = _box_around(grid, volume)
    part = volume.cropped(start, stop)
    sparse = part.resized(np.ceil(part.size / np.maximum(np.floor(sigmas), 1)))
    blurred = smooth(voxels[tuple(map(slice, start[::-1], stop[::-1]))], sigmas[::-1].round(3), sparse.shape)
    slab = resample(blurred, sparse, grid)
    own_thickness = np.linalg.norm((pixels.axes[:, 2] @ volume.axes) * volume.spacing)
    slab = smooth(slab, (np.sqrt(max(thickness**2 - own_thickness**2, 0) / 12) / step, 0, 0))
    low, high = intensity_range(voxels)
    return (slab - np.float32(low)) / np.float32(high - low), grid
