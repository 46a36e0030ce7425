"""Landmarks that are found automatically: patches of the reference, each searched for alone in a frame.

No field takes part, neither as a start nor as a limit, so the matches can test any registration.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from ..core.grid import Array, Grid
from ..core.images import intensity_range
from ..core.kernels.filters import Taps, apply_taps, smooth

_PATCH = 9.0  # mm from a patch's centre to its side
_LEAST_PATCH = {2: 4, 3: 2}  # that in voxels, in a plane and in a volume
_SEARCH = (20.0, 40.0)  # mm each way: across the body, and from head to foot
_MOST_FEATURES, _FEW_PEAKS = 600, 24
_ROUND = 0.7  # least ratio of the tensor's harmonic mean to its mean, in a patch that cannot slide along an edge
_CLOSEST = 5.0  # mm; the smallest cell that holds one feature
_FLOOR = 0.01  # of the intensity range; the least SD that a patch is taken to have
_LEAST_NCC = 0.6
_RIVAL = {2: 1.5, 3: 2.0}  # times the best match's 1 - NCC that every other place must have; a plane has few to spare
_SAMPLING = 0.02  # of NCC, which the right place can lose by lying between voxels, as the next rib may not
_PEAK = 2  # voxels around the best match that are the same place
_NEIGHBOURS, _ALIKE = 8, 2  # of a match's nearest, how many must have moved as it did
_VOXELS_AT_ONCE = 2**18  # in the windows that are searched together
_STRAIN = 0.15  # mm by which two that moved alike may differ, for each mm between them, beyond one voxel


class Matches(NamedTuple):
    """The patches that were found: their numbers, their (n, 3) centres and displacements in LPS mm, and their NCC."""

    patches: Array
    points: Array
    shifts: Array
    ncc: Array


class Features:
    """The patches of the reference with the most detail in every direction, spread evenly over a Boolean `region`."""

    def __init__(self, voxels: Array, grid: Grid, region: Array) -> None:
        self._grid = grid
        self._free = (np.arange(3) != grid.plane_axis)[::-1]
        self._steps = np.array(grid.spacing[::-1])
        self._radius = np.maximum(np.round(_PATCH / self._steps), _LEAST_PATCH[self._free.sum()]).astype(int)
        self._radius *= self._free
        along = np.where(np.arange(3) == grid.axis_across("axial"), _SEARCH[1], _SEARCH[0])[::-1]
        self._reach = np.minimum(np.ceil(along / self._steps), grid.shape).astype(int) * self._free
        self._range = intensity_range(voxels)
        scaled = self._scaled(voxels)
        self._centres = self._corners(scaled, region)
        self._points = grid.points_at(self._centres[:, ::-1])
        self._patches = self._cut(scaled, self._centres)
        # A parabola through a lopsided peak misses its top, by as much in the reference itself as in a frame.
        self._bias, _ = self._search(scaled, _PEAK * self._free)

    def _scaled(self, voxels: Array) -> Array:
        low, high = self._range
        return (voxels - np.float32((low + high) / 2)) / np.float32(max(high - low, 1e-30))

    def _cut(self, scaled: Array, centres: Array) -> Array:
        """The patch around each (k, j, i), with mean 0 and length 1."""
        if len(centres) == 0:  # as when the image is smaller than a patch
            return np.zeros((0, *(2 * self._radius + 1)), np.float32)
        patches = sliding_window_view(scaled, 2 * self._radius + 1)[tuple((centres - self._radius).T)]
        patches -= patches.mean(axis=(1, 2, 3), keepdims=True)
        return patches / (np.sqrt(np.sum(patches**2, axis=(1, 2, 3), keepdims=True)) + 1e-9)

    def _corners(self, voxels: Array, region: Array) -> Array:
        """In each cell, the (k, j, i) with the largest 1 / trace(inverse structure tensor): Förstner's measure."""
        axes = np.flatnonzero(self._free)
        blurred = smooth(voxels, 0.7 * self._free)
        slopes = [np.gradient(blurred, np.float32(self._steps[axis]), axis=axis) for axis in axes]
        tensor = {
            (a, b): smooth(slopes[a] * slopes[b], 0.5 * self._radius) for a in range(len(axes)) for b in range(a + 1)
        }
        xx, xy, yy = tensor[0, 0], tensor[1, 0], tensor[1, 1]
        if len(axes) == 2:
            strength = (xx * yy - xy**2) / (xx + yy + 1e-20)
        else:
            xz, yz, zz = tensor[2, 0], tensor[2, 1], tensor[2, 2]
            minors = yy * zz - yz**2, xx * zz - xz**2, xx * yy - xy**2
            strength = (xx * minors[0] - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)) / (sum(minors) + 1e-30)
        within = np.zeros_like(region)
        within[tuple(slice(each, size - each) for each, size in zip(self._radius, region.shape, strict=True))] = True
        usable = region & within & (strength > 0)
        peaks = np.argwhere(usable & (strength == scipy.ndimage.maximum_filter(strength, 1 + 2 * self._free)))
        peaks = peaks[np.argsort(-strength[tuple(peaks.T)], kind="stable")]
        if len(peaks) < _FEW_PEAKS:  # as in a small view with a strong edge; each cell without one adds its best
            trace = sum(tensor[a, a] for a in range(len(axes)))
            rest = np.argwhere(usable & (strength * len(axes) ** 2 > _ROUND * trace))
            ranked = np.vstack([peaks, rest[np.argsort(-strength[tuple(rest.T)], kind="stable")]])
            cells = np.where(self._free, ranked * self._steps // (1.5 * _PATCH), ranked)
            peaks = ranked[np.union1d(np.arange(len(peaks)), np.unique(cells, axis=0, return_index=True)[1])]
        side = _CLOSEST
        while True:
            cells = np.where(self._free, peaks * self._steps // side, peaks)
            best = np.unique(cells, axis=0, return_index=True)[1]
            if len(best) <= _MOST_FEATURES:
                return peaks[best]
            side *= 1.1

    def find(self, voxels: Array) -> Matches:
        """Search a frame on the same grid. A patch is kept if it matches well, and clearly best at one place."""
        steps, ncc = self._search(self._scaled(voxels), self._reach)
        shifts = (steps - self._bias)[:, ::-1] @ self._grid.index_to_point[:3, :3].T
        found = np.flatnonzero(np.isfinite(shifts[:, 0]))
        kept = found[_supported(self._points[found], shifts[found], self._steps[self._free].min())]
        return Matches(kept, self._points[kept], shifts[kept], ncc[kept])

    def ncc_in_place(self, voxels: Array, patches: Array) -> Array:
        """How well these patches match an image at their own places, such as a frame that a field brought back."""
        return np.sum(self._patches[patches] * self._cut(self._scaled(voxels), self._centres[patches]), axis=(1, 2, 3))

    def _search(self, scaled: Array, reach: Array) -> tuple[Array, Array]:
        """Each patch's displacement in voxels along k, j and i, or NaN if in doubt, and its best NCC in reach."""
        if len(self._centres) == 0:
            return np.empty((0, 3)), np.empty(0)
        size = 2 * self._radius + 1
        box = list(map(_box_taps, scaled.shape, size))
        mean, square = apply_taps(scaled, *box), apply_taps(scaled * scaled, *box)
        weights = 1 / np.sqrt(np.prod(size, dtype=np.float32) * np.maximum(square - mean * mean, _FLOOR**2))
        # Windows of one size are searched many at once. A place whose patch would leave the image scores -inf.
        within = _between(self._radius, np.subtract(scaled.shape, 1) - self._radius)
        barred = np.full(scaled.shape, -np.inf, np.float32)
        barred[within] = 0
        windows, weights, barred = (
            sliding_window_view(np.pad(values, np.c_[reach, reach], constant_values=beyond), span)
            for values, beyond, span in (
                (scaled, 0, 2 * reach + size),
                (weights, 0, 2 * reach + 1),
                (barred, -np.inf, 2 * reach + 1),
            )
        )
        shifts, ncc = np.empty((len(self._centres), 3)), np.empty(len(self._centres))
        count = max(1, _VOXELS_AT_ONCE // np.prod(2 * reach + size))
        for some in (np.s_[start : start + count] for start in range(0, len(ncc), count)):
            centres, corners = tuple(self._centres[some].T), tuple((self._centres[some] - self._radius).T)
            scores = _correlated(windows[corners], self._patches[some]) * weights[centres] + barred[centres]
            shifts[some], ncc[some] = self._peaks(scores)
        return shifts - reach, ncc

    def _peaks(self, scores: Array) -> tuple[Array, Array]:
        """Each window's best place, by a parabola along each axis, or NaN if it is in doubt; and its best score."""
        each, flat, last = np.arange(len(scores)), scores.reshape(len(scores), -1), np.subtract(scores.shape[1:], 1)
        at = np.transpose(np.unravel_index(flat.argmax(axis=1), scores.shape[1:]))
        best, places = flat.max(axis=1), at.astype(float)
        sure = (best >= _LEAST_NCC) & ~np.any(self._free & ((at == 0) | (at == last)), axis=1)
        for axis in np.flatnonzero(self._free):
            step = np.arange(3) == axis
            before, after = (scores[(each, *np.clip(beside, 0, last).T)] for beside in (at - step, at + step))
            sure &= np.isfinite(before + after)
            before, after = before[sure], after[sure]
            places[sure, axis] += 0.5 * (after - before) / np.maximum(2 * best[sure] - before - after, 1e-6)
        for window, (k, j, i) in zip(
            scores, np.stack([np.maximum(at - _PEAK, 0), at + _PEAK + 1], 2).tolist(), strict=True
        ):
            window[slice(*k), slice(*j), slice(*i)] = -1
        sure &= 1 - scores.max(axis=(1, 2, 3)) > _RIVAL[self._free.sum()] * (1 - best) + _SAMPLING
        return np.where(sure[:, None], places, np.nan), best


def _supported(points: Array, shifts: Array, voxel: float) -> Array:
    """Which matches moved as some of their neighbours did. The others may be chance."""
    if len(points) <= _ALIKE:
        return np.zeros(len(points), bool)
    apart, nearest = scipy.spatial.KDTree(points).query(points, range(2, min(_NEIGHBOURS + 1, len(points)) + 1))
    alike = np.linalg.norm(shifts[nearest] - shifts[:, None], axis=-1) < voxel + _STRAIN * np.minimum(apart, _SEARCH[1])
    return alike.sum(axis=1) >= _ALIKE


def _box_taps(size: int, width: int) -> Taps:
    width = min(width, size)
    first = np.clip(np.arange(size) - width // 2, 0, size - width)
    return Taps(first.astype(np.uint32), np.full((width, size), 1 / width, np.float32))


def _between(first: Array, last: Array) -> tuple[slice, ...]:
    return tuple(map(slice, first, last + 1))


def _correlated(windows: Array, patches: Array) -> Array:
    """The sum of each patch times its window, at each place where it lies wholly within.

    The transforms go an axis at a time, to skip the rows that are all zeros or are not wanted.
    """
    k, j, i = (scipy.fft.next_fast_len(size, real=True) for size in windows.shape[1:])
    _, depth, height, width = np.subtract(windows.shape, patches.shape) + 1

    def spectrum(values: Array) -> Array:
        along_j = scipy.fft.fft(scipy.fft.rfft(values, i), j, axis=2, overwrite_x=True)
        return scipy.fft.fft(along_j, k, axis=1, overwrite_x=True)

    product = spectrum(windows) * spectrum(patches).conj()
    planes = scipy.fft.ifft(product, axis=1, overwrite_x=True)[:, :depth]
    return scipy.fft.irfft(scipy.fft.ifft(planes, axis=2, overwrite_x=True)[:, :, :height], i)[..., :width]
