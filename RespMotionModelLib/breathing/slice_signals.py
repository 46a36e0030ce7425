"""Breathing signals from the slices themselves, one position at a time. They rise on breathing in."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import intensity_range
from ..core.kernels.filters import shrink, smooth

_SPACING = 5.0  # mm
_BODY_LEVEL = 0.12  # of the intensity range
_NEIGHBOUR_VOTE = 2.0


class PositionSignals(NamedTuple):
    """What the frames at one position show."""

    area: Array
    """The body's area in mm^2 in each frame."""
    change: Array
    """Each frame's weight of the main pattern of change, whose sign is yet to be settled."""
    pattern: Array
    vote: float
    """Positive if a rising `change` looks like breathing in."""


def position_signals(frames: Array, grid: Grid) -> PositionSignals:
    """Analyse [frame, j, i] slices on a grid that is one voxel thick along k."""
    low, high = intensity_range(frames)
    frames = (frames - np.float32(low)) / np.float32(max(high - low, 1e-30))
    coarse = grid.coarsened(_SPACING)
    small = smooth(shrink(frames, (len(frames), *coarse.shape[1:])), (0, 1, 1))
    mean = small.mean(axis=0)
    lit = mean >= min(0.3, mean.max())
    gains = np.maximum(np.median(small[:, lit] / (mean[lit] + 1e-6), axis=1), 0.1)[:, None, None]  # flicker
    area = _body_area(frames / gains, 2 - int(np.argmin(np.abs(grid.axes[2, :2])))) * grid.spacing[0] * grid.spacing[1]

    rows = (small / gains).reshape(len(small), -1)
    rows -= rows.mean(axis=0)
    weights = np.linalg.eigh(rows @ rows.T)[1][:, -1]
    pattern = weights @ rows
    pattern /= np.linalg.norm(pattern) + 1e-30
    # Tissue that moves to the feet changes the image by its gradient towards the head.
    down, across = np.gradient(mean, *coarse.spacing[1::-1])
    footward = (across * grid.axes[2, 0] + down * grid.axes[2, 1]).ravel()
    in_plane = np.hypot(*grid.axes[2, :2])
    vote = (1 - 0.5 * in_plane) * _cosine(weights, area - area.mean()) + 3 * in_plane * _cosine(pattern, footward)
    dwell = (weights.mean() - np.median(weights)) / (weights.std() + 1e-30)  # people rest longest breathed out
    return PositionSignals(area, weights, pattern, float(vote + dwell))


def _cosine(first: Array, second: Array) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-30))


def _body_area(frames: Array, axis: int) -> Array:
    """Pixels between the body's two sides along `axis`. Those on its contour count in part, so small shifts show."""
    share = np.moveaxis(np.clip(smooth(frames, (0, 1, 1)) / _BODY_LEVEL - 0.5, 0, 1), axis, 0)
    between = np.minimum(np.maximum.accumulate(share), np.maximum.accumulate(share[::-1])[::-1])
    return between.sum(axis=(0, 2), dtype=float)


def signed_changes(positions: list[PositionSignals]) -> list[Array]:
    """Each position's `change`, with the signs that agree best with its own vote and with its neighbours' patterns."""
    signs = np.array([1, -1])
    totals, choices = signs * positions[0].vote, []
    for before, here in pairwise(positions):
        options = totals + _NEIGHBOUR_VOTE * float(before.pattern @ here.pattern) * np.outer(signs, signs)
        choices.append(options.argmax(axis=1))
        totals = options.max(axis=1) + signs * here.vote
    path = [int(totals.argmax())]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return [signs[choice] * position.change for choice, position in zip(reversed(path), positions, strict=True)]
