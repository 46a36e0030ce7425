"""The reference volume, from slices whose tissue has been taken back to it.

With A the slices' view of a volume r, through their thickness, p their pixels and W their weights, the weighted mean is
A'Wp / A'W1. The sharp volume minimises |Ar - p|^2 under W, plus a small penalty on r's gradient.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ..core.grid import Array, Grid
from ..core.kernels.filters import smooth
from .patches import Patch, summed

_THIN = 0.05  # of the weight around a voxel; where its own is less, the surroundings fill in
_PENALTY = 0.005  # of a voxel's usual weight
_NOISE_PENALTY = 0.005  # of one pixel's weight, which counts where few slices show a voxel


def back_projection(
    patches: Sequence[tuple[Patch, Callable[[], Array]]], volume: Grid, shares: Array, gains: Array, apart: float
) -> Array:
    """[A'Wp and A'W1, k, j, i]. Each patch comes with what gives its pixels; `shares` and `gains` are by slice."""

    def add(item: tuple[Patch, Callable[[], Array]], sums: Array) -> None:
        patch, pixels = item
        values = np.empty((2, *(own := pixels()).shape), np.float32)
        values[0], values[1] = own * (shares / gains).astype(np.float32)[patch.slices], shares[patch.slices]
        patch.spread(values, sums, volume, apart)

    return np.ascontiguousarray(np.moveaxis(summed(add, patches, (*volume.shape, 2)), -1, 0))


def weighted_mean(sums: Array) -> Array:
    """Voxels that no slice shows take the mean of ever wider surroundings."""
    if max(sums.shape[1:]) == 1:
        return sums[0] / (sums[1] + np.float32(1e-30))
    coarse = smooth(sums, 1.0, tuple(-(-size // 2) for size in sums.shape[1:]))
    around, weight = smooth(np.stack([weighted_mean(coarse), _THIN * coarse[1] + 1e-6]), 0, sums.shape[1:])
    return (sums[0] + weight * around) / (sums[1] + weight)


def sharpened(sums: Array, patches: Sequence[Patch], volume: Grid, shares: Array, steps: Iterable[int]) -> Array:
    """From the weighted mean, by a step of preconditioned conjugate gradients for each of `steps`."""
    voxels, usual = weighted_mean(sums), float(np.median(sums[1][sums[1] > 0]))
    pixel = np.median(volume.spacing) / np.array(volume.spacing[::-1])
    penalties = ((_PENALTY * usual + _NOISE_PENALTY) * np.minimum(pixel, 1) ** 2).astype(np.float32)

    def normal_matrix_times(image: Array) -> Array:
        def add(patch: Patch, total: Array) -> None:
            seen = patch.gathered(image, volume, 1) * shares[patch.slices].astype(np.float32)
            patch.spread(seen[None], total, volume, 1)

        total = summed(add, patches, (*volume.shape, 1))[..., 0]
        for axis, penalty in enumerate(penalties):
            pulls, ends = penalty * np.diff(image, axis=axis), np.moveaxis(total, axis, 0)
            ends[:-1] -= np.moveaxis(pulls, axis, 0)
            ends[1:] += np.moveaxis(pulls, axis, 0)
        return total

    scale = 1 / (sums[1] + 2 * penalties.sum() + np.float32(_THIN * usual))
    residual = sums[0] - normal_matrix_times(voxels)
    direction, size = scale * residual, _dot(residual, scale * residual)
    for _ in steps:
        change = normal_matrix_times(direction)
        length = np.float32(size / max(_dot(direction, change), 1e-30))
        voxels += length * direction
        residual -= length * change
        size, earlier = _dot(residual, scale * residual), size
        direction = scale * residual + np.float32(size / max(earlier, 1e-30)) * direction
    return voxels


def _dot(first: Array, second: Array) -> float:
    return float(np.sum(first * second, dtype=np.float64))
