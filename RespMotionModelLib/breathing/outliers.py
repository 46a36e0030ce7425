"""Frames that do not resemble the rest of their series, and so must not steer the navigator.

Frames are compared by 1 - correlation, on voxels so large that breathing adds at most about 0.05 to it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import intensity_range
from ..core.kernels.filters import shrink
from ..core.series import scattered

_SPACING = 20.0  # mm
_STRIDE = 4.0  # mm between the voxels that are read
_COMPARED = 64  # frames
_FOREIGN, _LONE = 0.15, 0.012  # the least distances
_FEWEST_FOR_LONE = 8  # frames; among fewer, a true end-exhale may well have no neighbour


class Outliers(NamedTuple):
    """A Boolean for each frame."""

    foreign: Array
    """It differs from most frames by more than breathing explains: it is noise, say, or upside down."""
    lone: Array
    """No other frame is near it: it is shifted or mirrored, or it is the one deep breath."""


def thumbnail(voxels: Array, grid: Grid) -> Array:
    """A coarse copy as one row, scaled so that the product of two thumbnails is their correlation."""
    shape = grid.coarsened(_SPACING).shape
    strides = np.clip(_STRIDE // np.array(grid.spacing[::-1]), 1, np.floor_divide(grid.shape, shape)).astype(int)
    values = shrink(voxels[:: strides[0], :: strides[1], :: strides[2]], shape).ravel()
    low, high = intensity_range(values)
    values = np.sqrt(np.clip(values - low, 0, high - low))
    values -= values.mean()
    return values / (np.linalg.norm(values) + 1e-30)


def find_outliers(thumbnails: Sequence[Array]) -> Outliers:
    """Compare the frames with the usual ones: the half, and one more, that lie nearest to the rest.

    Those are never outliers, so neither of two frames is.
    """
    rows, compared = np.array(thumbnails), np.array(scattered(len(thumbnails), _COMPARED))
    distances = 1 - rows @ rows[compared].T
    usual = np.argsort(np.median(distances[compared], axis=1))[: len(compared) // 2 + 1]
    spread = distances[np.ix_(compared[usual], usual)].max()
    foreign = distances[:, usual].min(axis=1) > max(2 * spread, _FOREIGN)
    distances[compared, np.arange(len(compared))] = np.inf
    return Outliers(foreign, (distances.min(axis=1) > max(spread, _LONE)) & (len(rows) >= _FEWEST_FOR_LONE))
