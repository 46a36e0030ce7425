"""Axial slices that metal has filled with streaks. They change from scan to scan, and would be matched as motion."""

import numpy as np
import scipy

from ..core.grid import Array, Grid
from ..core.kernels.filters import apply_taps, tent_taps
from ..core.kernels.warping import resample
from .wall import upright_axis

_SMOOTHEST = 0.35  # share of a slice's body; anatomy leaves that much of it even
_ROUGHER = 2.0  # times the slices around
_THICKEST = 40.0  # mm; a thicker stack of rough slices is taken for anatomy
_FEWEST = 50  # samples in a slice
_EVEN = 1e-3  # of the intensity range, from voxel to voxel; keeps ratios sane in an image without noise


class StreakFinder:
    """Looks at images on `grid`, scaled to 0 to 1, whose voxels are about 5 mm. `body` has a grid of its own."""

    def __init__(self, grid: Grid, body: tuple[Array, Grid]) -> None:
        self._up = upright_axis(grid)
        self._inside = np.moveaxis(resample(*body, grid) > 0.5, self._up, 0)[:, :-1:2, :-1:2]
        self._counts = self._inside.sum(axis=(1, 2))
        self._window = round(_THICKEST / grid.spacing[2 - self._up]) + 1

    def streaked(self, voxels: Array) -> Array:
        """Whether each axial slice is rough even where the slices around it are smooth."""
        slices, judged = np.moveaxis(voxels, self._up, 0), np.flatnonzero(self._counts >= _FEWEST)
        result = np.zeros(len(slices), bool)
        if len(judged) > self._window:
            here = slices[:, :-1:2, :-1:2]
            steps = np.abs(slices[:, 1::2, :-1:2] - here) + np.abs(slices[:, :-1:2, 1::2] - here)
            ordered = np.sort(np.where(self._inside, steps, np.inf).reshape(len(slices), -1))
            roughness = ordered[judged, (_SMOOTHEST * self._counts[judged]).astype(int)] + _EVEN
            result[judged] = roughness > _ROUGHER * scipy.ndimage.grey_opening(roughness, self._window)
        return result


def clear_share(streaked: Array, grid: Grid) -> Array:
    """For another grid over the same box, 1 in the slices without streaks and 0 in those with. It broadcasts."""
    up = upright_axis(grid)
    ratio = len(streaked) / grid.shape[up]
    places = (np.arange(grid.shape[up]) + 0.5) * ratio - 0.5
    share = np.interp(places, np.arange(len(streaked)), streaked)
    return np.moveaxis(np.clip(1 - 3 * share, 0, 1).astype(np.float32)[:, None, None], 0, up)


def bridged(voxels: Array, grid: Grid, streaked: Array) -> Array:
    """The image with its streaked slices interpolated from those on either side, so that no blur spreads them."""
    up = upright_axis(grid)
    clear = np.flatnonzero(clear_share(streaked, grid) > 0.5)
    places = [np.arange(size, dtype=float) for size in grid.shape]
    places[up] = np.interp(places[up], clear, np.arange(len(clear)))
    kept = voxels.take(clear, up)
    return apply_taps(kept, *map(tent_taps, kept.shape, places))
