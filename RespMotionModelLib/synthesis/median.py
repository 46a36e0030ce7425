"""The median over a few phases, at each of many voxels."""

import numpy as np

from ..core.grid import Array

_AT_ONCE = 2**14  # voxels, whose phases then stay in the processor's cache


def median_of(phases: Array) -> Array:
    """Along the first axis, in the same type. Whole numbers are rounded down, and the sum of two must fit the type."""
    count, values = len(phases), phases.reshape(len(phases), -1)
    result = np.empty(values.shape[1], values.dtype)
    for start in range(0, len(result), _AT_ONCE):
        ordered = values[:, start : start + _AT_ONCE].copy()
        for turn in range(count):  # an odd-even transposition sort, of all these voxels at once
            lower, upper = ordered[turn % 2 : count - 1 : 2], ordered[turn % 2 + 1 :: 2]
            least = np.minimum(lower, upper)
            np.maximum(lower, upper, out=upper)
            lower[:] = least
        middle = ordered[(count - 1) // 2] + ordered[count // 2]
        result[start : start + _AT_ONCE] = middle / 2 if middle.dtype.kind == "f" else middle >> 1
    return result.reshape(phases.shape[1:])
