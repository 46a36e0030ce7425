"""Telling the patient from the air around them."""

from collections.abc import Sequence

import numpy as np
import scipy

from .grid import Array, Grid
from .images import intensity_range
from .kernels.filters import shrink, smooth
from .orientation import FEWEST_SLICES

_SPACING = 5.0  # mm
_AIR_LEVEL = 0.1  # of the intensity range
_MOST_KEPT = 0.85  # of the voxels; a larger box would not repay copying them


def find_body(voxels: Array, grid: Grid) -> tuple[Array, Grid]:
    """A coarse mask of all tissue, the lungs included, and its grid. In doubt it takes too much.

    Dark regions count where tissue lies on both sides of them along a line: that holds for lungs, also when the
    field of view cuts them open, and not for the air outside.
    """
    coarse = grid.coarsened(_SPACING)
    small = shrink(voxels, coarse.shape)
    low, high = intensity_range(small)
    bright = scipy.ndimage.binary_opening(
        small > low + _AIR_LEVEL * (high - low), np.ones(np.where(np.array(coarse.shape) > 8, 2, 1))
    )
    body = np.any([before & after for before, after in tissue_towards_ends(bright, grid)], axis=0)
    return (body if body.any() else np.ones_like(body)), coarse


def box_around(
    masks: Sequence[tuple[Array, Grid]], grid: Grid, margin: float | Array
) -> tuple[tuple[slice, ...], Grid]:
    """The part of `grid` that holds these masks, none of them empty, and `margin` mm more: as slices, and as a grid.

    Widely spaced slices are all kept, since their number decides whether they make a volume. So is a grid that the box
    would nearly fill.
    """
    corners = []
    for inside, own in masks:
        spans = [np.flatnonzero(inside.any(axis=others))[[0, -1]] + (0, 1) for others in ((0, 1), (0, 2), (1, 2))]
        corners.append(grid.indices_at(own.cropped(*np.transpose(spans)).corners))
    indices, spare = np.vstack(corners), np.maximum(margin / np.array(grid.spacing), FEWEST_SLICES)
    spare[np.arange(3) == grid.gap_axis] = np.inf
    start = np.clip(np.floor(indices.min(axis=0) - spare), 0, np.subtract(grid.size, 1)).astype(int)
    stop = np.clip(np.ceil(indices.max(axis=0) + spare) + 1, start + 1, grid.size).astype(int)
    if np.prod(stop - start) > _MOST_KEPT * grid.count:
        start, stop = 0 * start, np.array(grid.size)
    return tuple(map(slice, start[::-1], stop[::-1])), grid.cropped(start, stop)


def sideways(grid: Grid, margin: float) -> Array:
    """A margin for `box_around` that keeps all from head to foot, along which a test object may travel far."""
    return np.where(np.arange(3) == grid.axis_across("axial"), np.inf, margin)


def tissue_towards_ends(tissue: Array, grid: Grid) -> list[tuple[Array, Array]]:
    """For each axis within the planes or the volume, whether there is tissue at or before, and at or after, a voxel."""
    sides = []
    for axis in (axis for axis in range(3) if 2 - axis != grid.plane_axis):
        count = tissue.shape[axis]
        places = np.expand_dims(
            np.arange(1, count + 1, dtype=np.min_scalar_type(count)), (*range(axis), *range(axis + 1, 3))
        )
        first, last = ((tissue * each).max(axis, keepdims=True) for each in (np.flip(places), places))
        sides.append((np.flip(places) <= first, places <= last))
    return sides


def busiest_point(travel: Array, grid: Grid) -> Array:
    """The middle of the region that travels farthest, from each node's travel."""
    return grid.points().reshape(-1, 3)[np.argmax(smooth(travel, 30 / np.array(grid.spacing[::-1])))]
