"""The one shift at which two frames' detail correlates best. All shifts are tried, so no near match can trap it."""

import numpy as np
import scipy

from ..core.grid import Array, Grid
from ..core.kernels.filters import smooth

_REACH = 80.0  # mm along each axis, and at most half of the view
_MEAN_BLUR, _WINDOW_BLUR = 7.0, 10.0  # Gaussian sigmas in mm
_FLOOR = 0.3  # of the mean variance; fainter detail counts for less


def rigid_shift(fixed: Array, moving: Array, grid: Grid) -> tuple[int, ...]:
    """The voxels t along [k, j, i] for which moving(x + t) is most like fixed(x)."""
    per_mm = (np.arange(3) != grid.plane_axis)[::-1] / np.array(grid.spacing[::-1])
    reach = np.minimum((_REACH * per_mm).astype(int), np.array(grid.shape) // 2)
    padded = [scipy.fft.next_fast_len(int(size), real=True) for size in grid.shape + reach]
    first, second = (scipy.fft.rfftn(_levelled(voxels, per_mm), padded) for voxels in (fixed, moving))
    correlation = scipy.fft.irfftn(second * first.conj(), padded)[np.ix_(*(np.arange(-n, n + 1) for n in reach))]
    return tuple((np.unravel_index(correlation.argmax(), correlation.shape) - reach).tolist())


def _levelled(voxels: Array, per_mm: Array) -> Array:
    """Detail over its local spread, so that ribs and vessels count beside the diaphragm."""
    detail = voxels - smooth(voxels, (_MEAN_BLUR * per_mm).round(2))
    variance = smooth(detail * detail, (_WINDOW_BLUR * per_mm).round(2))
    return detail / np.sqrt(variance + _FLOOR * variance.mean() + np.float32(1e-30))
