"""Telling the patient from the air around them."""

import numpy as np
from scipy import ndimage

from .filters import shrink
from .grid import Array, Grid
from .images import intensity_range

_SPACING = 5.0  # mm
_AIR_LEVEL = 0.1  # of the intensity range


def find_body(voxels: Array, grid: Grid) -> tuple[Array, Grid]:
    """A coarse mask of all tissue, the lungs included, and its grid. In doubt it takes too much.

    Dark regions count where tissue lies on both sides of them along a line: that holds for lungs, also when the
    field of view cuts them open, and not for the air outside.
    """
    coarse = grid.coarsened(_SPACING)
    small = shrink(voxels, coarse.shape)
    low, high = intensity_range(small)
    bright = ndimage.binary_opening(
        small > low + _AIR_LEVEL * (high - low), np.ones(np.where(np.array(coarse.shape) > 8, 2, 1))
    )
    body = bright.copy()
    for axis in {0, 1, 2} - {None if grid.plane_axis is None else 2 - grid.plane_axis}:
        before = np.logical_or.accumulate(bright, axis)
        body |= before & np.flip(np.logical_or.accumulate(np.flip(bright, axis), axis), axis)
    return (body if body.any() else np.ones_like(body)), coarse
