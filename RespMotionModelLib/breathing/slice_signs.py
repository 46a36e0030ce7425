"""Which way is breathing in, at each position of a stack.

A position's pattern of change c is explained as motion u by the optical flow equation c = -g . u, where g is the 3-D
gradient of the stack of mean frames. Neighbouring positions show different vessels, so their patterns may even be
opposite, but they share their motion. That links their signs, as do the signals' course in time and their shape. The
direction of the motion then settles each linked run.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..core.grid import Array, Grid
from ..core.kernels.filters import smooth
from .slice_signals import SPACING, PositionSignals

_BLUR, _WINDOW = (0, 1, 1), (0, 3, 3)  # sigmas in coarse pixels: of the images, and of the area that moves as one
_FLOOR = 0.3  # of a slice's mean square; fainter regions are not raised to the level of the rest
_DAMPING = 0.01  # for directions in which a window has no gradient
_FLOW_WEIGHT, _TIME_WEIGHT, _REST_WEIGHT = 20.0, 4.0, 20.0  # of the links, against one position's votes
_CLEAR_TRAVEL = 3.0  # mm for a unit of change; the ribs rise by less than this, and the diaphragm falls by more
_MEMORY = 3.0  # seconds over which one position's breathing foretells the next one's


def inhale_signs(positions: Sequence[PositionSignals], times: Sequence[Array], grid: Grid) -> Array:
    """For each k of `grid`, 1 if its `change` rises on breathing in, and -1 if it falls. `times` are its frames'."""
    patterns = smooth(np.array([position.pattern for position in positions]), _BLUR)
    gradients = _gradients(smooth(np.array([position.mean for position in positions]), _BLUR), grid)
    headward = gradients[2]
    travel = (patterns * headward).sum(axis=(1, 2)) / (np.square(headward).sum(axis=(1, 2)) + 1e-30)
    patterns, gradients = _levelled(patterns[None])[0], _levelled(gradients)
    patterns /= np.linalg.norm(patterns, axis=(1, 2), keepdims=True) + 1e-30

    rests = np.array([-np.median(position.change) for position in positions])  # positive if it rests at its low end
    shows_the_front = np.hypot(*grid.axes[1, :2])
    votes = [
        _cosine(patterns[k], gradients[2, k])  # tissue moves to the feet,
        + 0.5 * np.tanh(travel[k] / _CLEAR_TRAVEL)  # by far,
        + _cosine(patterns[k], gradients[1, k])  # and to the front;
        + 0.5 * shows_the_front * _cosine(position.change, position.area - position.area.mean())  # the body swells;
        + rests[k]  # and people rest longest breathed out
        for k, position in enumerate(positions)
    ]
    by_flow, by_time = _flow_links(patterns, gradients), _time_links([each.change for each in positions], times)
    by_rest = rests[:-1] * rests[1:]  # one person rests at the same end of the breath at every position
    links = (
        _FLOW_WEIGHT * by_flow
        + _TIME_WEIGHT * _borne_out(by_time, by_flow)
        + _REST_WEIGHT * _borne_out(by_rest, by_flow)
    )
    share = min(1, grid.spacing[2] / SPACING)  # thin slices repeat each other's votes
    return _best_signs(share * np.array(votes), links)


def _borne_out(links: Array, by_flow: Array) -> Array:
    """Links, scaled by their agreement with the flow's over the stack.

    The scanner's pauses may not have been recorded, and breathing may have no rest.
    """
    return links * max(0, by_flow @ links / (np.abs(by_flow) @ np.abs(links) + 1e-30))


def _cosine(first: Array, second: Array) -> float:
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-30))


def _gradients(means: Array, grid: Grid) -> Array:
    """The gradient of the coarse [k, j, i] stack, as [LPS, k, j, i] for each mm."""
    steps = (*grid.slice_at(2, 0).coarsened(SPACING).spacing[:2], grid.spacing[2])
    slopes = [
        np.gradient(means, step, axis=2 - axis) if means.shape[2 - axis] > 1 else np.zeros_like(means)
        for axis, step in enumerate(steps)
    ]
    return np.tensordot(grid.axes, slopes, 1)


def _levelled(vectors: Array) -> Array:
    """[component, k, j, i] over its local RMS length, so that the dome's edge does not drown all else."""
    squares = smooth(np.square(vectors).sum(axis=0), _WINDOW)
    return vectors / np.sqrt(squares + _FLOOR * squares.mean(axis=(1, 2), keepdims=True) + 1e-30)


def _flow_links(patterns: Array, gradients: Array) -> Array:
    """From -1 to 1, how much more of two neighbours' patterns one flow explains with like signs than with unlike.

    With b and J the window's means of c g and g g', that is the sum over the slice of 2 b1' inv(J1 + J2) b2.
    """
    products = np.moveaxis(smooth(gradients * patterns, _WINDOW), 0, -1)[..., None]
    tensors = np.moveaxis(smooth(gradients[:, None] * gradients, _WINDOW), (0, 1), (-2, -1))
    flows = np.linalg.solve(tensors[:-1] + tensors[1:] + _DAMPING * np.eye(3), products[1:])
    return 2 * (products[:-1] * flows).sum(axis=(1, 2, 3, 4))


def _time_links(changes: Sequence[Array], times: Sequence[Array]) -> Array:
    """From -1 to 1, how well one position's signal goes on into the next one's, by the signals' autocorrelation."""
    step = max(np.median(np.concatenate([np.diff(each) for each in times])), 1e-3)
    lags = np.arange(min(int(_MEMORY / step) + 1, *map(len, changes)))
    usual = [np.mean([np.mean(each[lag:] * each[: len(each) - lag]) for each in changes]) for lag in lags]
    links = []
    for (first, before), (second, after) in pairwise(zip(changes, times, strict=True)):
        expected = np.interp(np.abs(before[:, None] - after), step * lags, usual, right=0)
        links.append(first @ expected @ second / (np.square(expected).sum() + 0.1))
    return np.clip(links, -1, 1)


def _best_signs(votes: Array, links: Array) -> Array:
    """The signs s with the greatest sum of votes[k] s[k] + links[k] s[k] s[k + 1], by dynamic programming."""
    signs = np.array([1, -1])
    totals, choices = signs * votes[0], []
    for link, vote in zip(links, votes[1:], strict=True):
        options = totals + link * np.outer(signs, signs)
        choices.append(options.argmax(axis=1))
        totals = options.max(axis=1) + signs * vote
    path = [int(totals.argmax())]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return signs[path[::-1]]
