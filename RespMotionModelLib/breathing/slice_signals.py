"""Breathing signals from the slices themselves, one position at a time."""

from typing import NamedTuple

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import intensity_range
from ..core.kernels.filters import shrink, smooth

SPACING = 5.0
"""The size in mm of the pixels that are analysed."""

_BODY_LEVEL = 0.12  # of the intensity range


class PositionSignals(NamedTuple):
    """What the frames at one position show."""

    area: Array
    """The body's area in mm^2 in each frame."""
    change: Array
    """Each frame's weight of the main pattern of change, with mean 0 and deviation 1. Its sign is arbitrary."""
    mean: Array
    """The mean frame, as coarse [j, i]."""
    pattern: Array
    """What a unit of `change` adds to it."""


def position_signals(frames: Array, grid: Grid) -> PositionSignals:
    """Analyse [frame, j, i] slices on a grid that is one voxel thick along k."""
    low, high = intensity_range(frames)
    frames = (frames - np.float32(low)) / np.float32(max(high - low, 1e-30))
    coarse = grid.coarsened(SPACING)
    small = smooth(shrink(frames, (len(frames), *coarse.shape[1:])), (0, 1, 1))
    mean = small.mean(axis=0)
    lit = mean >= min(0.3, mean.max())
    gains = np.maximum(np.median(small[:, lit] / (mean[lit] + 1e-6), axis=1), 0.1)[:, None, None]  # flicker
    area = _body_area(frames / gains, 2 - int(np.argmin(np.abs(grid.axes[2, :2])))) * grid.spacing[0] * grid.spacing[1]

    rows = (small / gains).reshape(len(small), -1)
    rows -= rows.mean(axis=0)
    weights = np.linalg.eigh(rows @ rows.T)[1][:, -1] * np.sqrt(len(rows)) * rows.any()
    # The gains stay in the pattern: where the skin only just enters the slice, they are the motion.
    pattern = np.tensordot(weights, small - mean, 1) / len(rows)
    return PositionSignals(area, weights, low + (high - low) * mean, (high - low) * pattern)


def _body_area(frames: Array, axis: int) -> Array:
    """Pixels between the body's two sides along `axis`. Those on its contour count in part, so small shifts show."""
    share = np.moveaxis(np.clip(smooth(frames, (0, 1, 1)) / _BODY_LEVEL - 0.5, 0, 1), axis, 0)
    between = np.minimum(np.maximum.accumulate(share), np.maximum.accumulate(share[::-1])[::-1])
    return between.sum(axis=(0, 2), dtype=float)
