"""Separable filters that smooth and change the size of a [..., k, j, i] array in one pass. Results are float32."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..grid import Array
from .jit import float32, int64, kernel
from .threads import run_in_slabs
from .transposing import transpose

_STRIP = 104  # rows; no power of two, whose columns would share a few sets of the cache
_BLOCK = 2048  # values of a total, which stay in the cache while all its taps are added
_LARGE = 2**23  # voxels; a float32 copy of more would cost as much as filtering it


class Taps(NamedTuple):
    """A filter along one axis: result[n] = sum over t of weights[t, n] * source[first[n] + t]."""

    first: Array
    weights: Array


def _taps(size: int, centres: Array, reach: float, profile: Callable[[Array], Array]) -> Taps:
    """Weights from `profile(offset)` for the voxels within `reach` of each centre, scaled to sum to one."""
    count = min(size, max(1, int(np.ceil(2 * reach))))
    first = np.clip(np.floor(centres - count / 2 + 1), 0, size - count)
    weights = profile(first + np.arange(count)[:, None] - centres)
    return Taps(first.astype(np.uint32), (weights / weights.sum(axis=0)).astype(np.float32))


def tent_taps(size: int, centres: ArrayLike, reach: float = 1.0) -> Taps:
    """A mean around each fractional index, with weights that fall to zero at `reach`. At 1, linear interpolation."""
    inside = np.clip(centres, 0, size - 1) if reach <= 1 else np.asarray(centres)
    return _taps(size, inside, max(reach, 1.0), lambda offsets: np.maximum(1 - np.abs(offsets) / max(reach, 1.0), 0))


@functools.lru_cache(maxsize=512)
def linear_taps(size: int, start: float, step: float, count: int) -> Taps:
    """Linear interpolation at `count` evenly spaced fractional indices."""
    return tent_taps(size, start + step * np.arange(count))


@functools.lru_cache(maxsize=512)
def gaussian_taps(size: int, new_size: int, sigma: float) -> Taps:
    """A Gaussian of `sigma` source voxels, taken at the centres of `new_size` voxels that fill the same length."""
    centres = (np.arange(new_size) + 0.5) * size / new_size - 0.5
    if new_size != size and sigma < 0.45:  # a Gaussian this narrow would pull each value towards the nearest voxel
        return tent_taps(size, centres)
    reach = round(2.2 * sigma) + 0.5 if new_size == size else 2.3 * sigma
    return _taps(size, centres, reach, lambda offsets: np.exp(-0.5 * (offsets / max(sigma, 0.1)) ** 2))


@functools.lru_cache(maxsize=32)
def spline_taps(size: int) -> Taps:
    """From values to cubic B-spline coefficients, with the first repeated once and the last twice.

    It is the exact inverse filter, cut where it has fallen below 1e-4.
    """
    spline = (4 * np.eye(size) + np.eye(size, k=1) + np.eye(size, k=-1)) / 6
    spline[0, 0] += 1 / 6
    spline[-1, -1] += 1 / 6
    inverse, centres = np.linalg.inv(spline), np.clip(np.arange(-1, size + 2), 0, size - 1)
    return _taps(size, centres, 7.5, lambda offsets: inverse[centres, (centres + offsets).astype(int)])


def smooth(array: Array, sigmas: ArrayLike, shape: tuple[int, ...] | None = None) -> Array:
    """Blur by `sigmas` voxels along k, j and i, and resize to `shape` over the same box."""
    old = array.shape[-3:]
    return apply_taps(array, *map(gaussian_taps, old, shape or old, np.add(np.zeros(3), sigmas).tolist()))


def shrink(array: Array, shape: tuple[int, ...]) -> Array:
    """Resize to fewer voxels, with the blur that keeps each new voxel as sharp for its size as the old."""
    ratios = np.divide(array.shape[-3:], shape)
    return smooth(array, 0.5 * np.sqrt(np.maximum(ratios**2 - 1, 0)), shape)


def apply_taps(array: Array, *taps: Taps, out: Array | None = None) -> Array:
    """Filter the last three axes, with one set of taps for each. `out` is an earlier result, to be written over."""
    shape = (math.prod(array.shape[:-3]), *(len(axis.first) for axis in taps))
    result = np.empty(shape, np.float32) if out is None else out.reshape(shape)
    if array.ndim == 3 and is_costly_to_convert(array):
        run_in_slabs(_filter_converting, shape[1], array.size, array, taps, result)
    else:
        source = np.require(array, np.float32, ["C", "W"]).reshape(-1, *array.shape[-3:])
        run_in_slabs(
            _filter, shape[1], max(source.size, result.size) // 4, source, *taps[0], *taps[1], *taps[2], result
        )
    return result.reshape(array.shape[:-3] + shape[1:])


def is_costly_to_convert(array: Array) -> bool:
    """Whether an array is large, and not yet as kernels take it: float32, contiguous and writable."""
    return array.size > _LARGE and not (array.dtype == np.float32 and array.flags.carray)


def _filter_converting(start: int, stop: int, array: Array, taps: tuple[Taps, ...], result: Array) -> None:
    """Convert the planes to float32 as the filter reaches them, each into the place of one that it has passed."""
    first, weights, reach = taps[0].first.tolist(), taps[0].weights, len(taps[0].weights)
    ring, held, at_start = np.empty((1, reach, *array.shape[1:]), np.float32), [-1] * reach, np.zeros(1, np.uint32)
    for k in range(start, stop):
        for plane in range(first[k], first[k] + reach):
            if held[plane % reach] != plane:
                ring[0, plane % reach], held[plane % reach] = array[plane], plane
        turned = np.roll(weights[:, k : k + 1], first[k], axis=0)
        _filter(0, 1, ring, at_start, turned, *taps[1], *taps[2], result[:, k : k + 1])


@kernel
def add_scaled(total: Array, source: Array, weight: float) -> None:
    for n in range(len(total)):
        total[n] += weight * source[n]


@kernel
def _mix_rows(rows: Array, first: Array, weights: Array, start: int, result: Array) -> None:
    """Filter across the rows of a 2-D array. Whole rows are added, so the loops vectorise."""
    last = len(weights) - 1
    for n in range(start, start + len(result)):
        for at in range(0, result.shape[1], _BLOCK):
            total = result[n - start, at : at + _BLOCK]
            for tap in range(0, last + 1, 3):  # three at a time, which saves reading and writing the total
                second, third = min(tap + 1, last), min(tap + 2, last)
                a, b, c = rows[first[n] + tap, at:], rows[first[n] + second, at:], rows[first[n] + third, at:]
                wa, wb, wc = (
                    weights[tap, n],
                    weights[second, n] * float32(second > tap),
                    weights[third, n] * float32(third > second),
                )
                if tap == 0:
                    for i in range(len(total)):
                        total[i] = wa * a[i] + wb * b[i] + wc * c[i]
                else:
                    for i in range(len(total)):
                        total[i] += wa * a[i] + wb * b[i] + wc * c[i]


@kernel
def filter_rows(rows: Array, first: Array, weights: Array, result: Array) -> None:
    """Filter along the rows of a 2-D array, by turning it on its side in strips that stay in the cache."""
    strip = len(rows) if len(rows) < 2 * _STRIP else _STRIP
    columns, new_columns = np.empty((rows.shape[1], strip), np.float32), np.empty((result.shape[1], strip), np.float32)
    for row in range(0, len(rows), max(strip, 1)):
        start = min(row, len(rows) - strip)
        transpose(rows[start : start + strip], columns)
        _mix_rows(columns, first, weights, int64(0), new_columns)
        transpose(new_columns, result[start : start + strip])


@kernel
def _filter(
    start: int,
    stop: int,
    source: Array,
    first_k: Array,
    weights_k: Array,
    first_j: Array,
    weights_j: Array,
    first_i: Array,
    weights_i: Array,
    result: Array,
) -> None:
    channels, depth, height, width = source.shape
    plane, rows = np.empty((1, height * width), np.float32), np.empty((result.shape[2], width), np.float32)
    for channel in range(channels):
        for k in range(start, stop):
            _mix_rows(source[channel].reshape(depth, height * width), first_k, weights_k, k, plane)
            _mix_rows(plane.reshape(height, width), first_j, weights_j, int64(0), rows)
            filter_rows(rows, first_i, weights_i, result[channel, k])
