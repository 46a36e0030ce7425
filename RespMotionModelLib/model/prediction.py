"""Predicting the weights a moment ahead, from past frames only, to cover a system's delay."""

from collections import deque

import numpy as np

from ..core.errors import RespMotionError
from ..core.grid import Array

_LONGEST_HORIZON = 0.5  # seconds
_SPANS = ((6, 0.3), (24, 0.7))  # past values, and their fit's share: one copes with surprises, one knows the rhythm
_LEAST_LAG = 0.15  # seconds between the past values that are used
_MEMORY = 120.0  # seconds
_MOST_EXAMPLES = 500
_FEWEST_EXAMPLES = 20
_RIDGE = 0.005


class Predictor:
    """Each weight's coming change, by ridge regression on its own recent values.

    Past moments count more the more they resemble the present one, since breathing in and breathing out follow
    different rules. Until it has seen a few seconds, it holds the last value.
    """

    def __init__(self, horizon: float) -> None:
        if not 0 <= horizon <= _LONGEST_HORIZON:
            raise RespMotionError(f"Cannot predict {horizon} s ahead. Expected 0 to {_LONGEST_HORIZON} s.")
        self.horizon, self._past = horizon, deque[Array]()

    def update(self, time: float, weights: Array) -> Array:
        """Take in the weights at `time`, and return those expected `horizon` seconds later."""
        if self._past and not 0 < time - self._past[-1][0] < 2:  # a pause, or a new clock
            self._past.clear()
        self._past.append(np.r_[time, weights])
        while time - self._past[0][0] > _MEMORY:
            self._past.popleft()
        if len(self._past) <= _FEWEST_EXAMPLES or self.horizon == 0:
            return weights
        past = np.transpose(self._past)
        fits = [(share, change) for lags, share in _SPANS if (change := self._change(past, lags)) is not None]
        return weights + sum(share * change for share, change in fits) / (sum(share for share, _ in fits) or 1)

    def _change(self, past: Array, count: int) -> Array | None:
        """The change that `count` recent values foretell, or None if the past holds too few examples yet."""
        times, *columns = past
        lags = max(float(np.median(np.diff(times))), _LEAST_LAG) * np.arange(count)
        known = times[(times >= times[0] + lags[-1]) & (times <= times[-1] - self.horizon)]
        if len(known) < _FEWEST_EXAMPLES + count:
            return None
        moments = np.r_[known[:: -(1 + len(known) // _MOST_EXAMPLES)], times[-1]]
        recent = np.array([np.interp(moments[:, None] - lags, times, column) for column in columns])
        changes = np.array([np.interp(moments + self.horizon, times, column) for column in columns]) - recent[..., 0]
        apart = np.sum((recent[0] - recent[0, -1]) ** 2, axis=1)[:-1]
        counts = 0.1 + np.exp(-apart / (np.percentile(apart, 20) + 1e-12))
        level = recent[..., :1] - recent[..., :1].mean(axis=1, keepdims=True)
        inputs = np.concatenate([recent[..., 1:] - recent[..., :1], level, np.ones_like(level)], axis=-1)
        weighted = inputs[:, :-1].transpose(0, 2, 1) * counts
        products = weighted @ inputs[:, :-1]
        products += np.eye(count + 1) * (_RIDGE * products + 1e-9)
        return (inputs[:, -1:] @ np.linalg.solve(products, weighted @ changes[:, :-1, None])).ravel()
