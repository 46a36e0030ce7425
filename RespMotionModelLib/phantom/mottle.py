"""Smooth noise that is fixed in the tissue, so that no organ is uniform."""

import numpy as np
import scipy

from ..core.grid import Array
from ..core.kernels.interpolation import Triple, value
from ..core.kernels.jit import inlined, uint64

_SIZE, _SPACING = 64, 2.5
_SIGMA = 4.0  # mm
_ROW, _PLANE = _SIZE + 1, (_SIZE + 1) ** 2


def make_mottle(random: np.random.Generator) -> Array:
    """A periodic block of unit spread, flattened."""
    block = scipy.ndimage.gaussian_filter(random.standard_normal([_SIZE] * 3), _SIGMA / _SPACING, mode="wrap")
    return np.pad(block / block.std(), (0, 1), mode="wrap").astype(np.float32).ravel()


@inlined
def mottle_at(block: Array, point: Triple) -> float:
    """The block is sheared, so that it does not repeat in line."""
    x, y, z = point
    i, j, k = (x + 0.3 * z) / _SPACING, (y + 0.2 * x) / _SPACING, z / _SPACING
    left, front, low = np.floor(i), np.floor(j), np.floor(k)
    first = int(left) % _SIZE + int(front) % _SIZE * _ROW + int(low) % _SIZE * _PLANE
    steps = uint64(1), uint64(_ROW), uint64(_PLANE)
    return value(block, (uint64(first), steps, (i - left, j - front, k - low)), 0)
