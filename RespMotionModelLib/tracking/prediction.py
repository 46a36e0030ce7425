"""Predicting the weights a moment ahead, from past frames only, to cover a system's delay."""

from collections import deque

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError

_LONGEST_HORIZON = 0.5  # seconds
_ORDERS = ((6, 0.3), (24, 0.7))  # past values, and their fit's share: one copes with surprises, one knows the rhythm
_LEAST_LAG = 0.15  # seconds between the past values that are used
_LONGEST_PAUSE = 2.0  # seconds without a slice, after which the past says nothing
_MEMORY = 120.0  # seconds
_MOST_EXAMPLES = 500
_FEWEST_EXAMPLES = 20
_NEAREST = 20  # per cent of the examples, which set the width of the similarity kernel
_LEAST_SIMILARITY = 0.1  # so that unlike examples still steady the fit
_RIDGE = 0.005  # of the normal matrix's diagonal


class Predictor:
    """Each weight's coming change, by ridge regression on its own recent values.

    Past moments count more the more they resemble the present one, since breathing in and breathing out follow
    different rules. Until it has seen a few seconds, it holds the last value.

    Args:
        horizon: How far ahead to predict, from 0 to 0.5 s.

    Attributes:
        horizon: As given.
        is_ready: Whether the last result was a prediction, and not just the last value.

    Raises:
        RespMotionError: If the horizon is out of range.
    """

    def __init__(self, horizon: float) -> None:
        if not 0 <= horizon <= _LONGEST_HORIZON:
            raise RespMotionError(f"Cannot predict {horizon} s ahead. Expected 0 to {_LONGEST_HORIZON} s.")
        self.horizon, self._past = horizon, deque[Array]()
        self.is_ready = horizon == 0

    def update(self, time: float, weights: Array) -> Array:
        """Take in one moment, and predict a later one.

        Args:
            time: The moment, in seconds.
            weights: Each mode's weight then, in mm.

        Returns:
            The weights that are expected `horizon` seconds later.
        """
        if self._past and not 0 < time - self._past[-1][0] < _LONGEST_PAUSE:  # a pause, or a new clock
            self._past.clear()
        self._past.append(np.r_[time, weights])
        while time - self._past[0][0] > _MEMORY:
            self._past.popleft()
        if len(self._past) <= _FEWEST_EXAMPLES or self.horizon == 0:
            self.is_ready = self.horizon == 0
            return weights
        past = np.transpose(self._past)
        fits = [(share, change) for order, share in _ORDERS if (change := self._change(past, order)) is not None]
        self.is_ready = bool(fits)
        return weights + sum(share * change for share, change in fits) / (sum(share for share, _ in fits) or 1)

    def _change(self, past: Array, order: int) -> Array | None:
        """The change that the last `order` values foretell, or None if the past holds too few examples yet.

        An example is a past moment whose change over the horizon is known. Arrays are [mode, moment, ...], and their
        last moment is the present.
        """
        times, *columns = past
        lags = max(float(np.median(np.diff(times))), _LEAST_LAG) * np.arange(order)
        examples = times[(times >= times[0] + lags[-1]) & (times <= times[-1] - self.horizon)]
        if len(examples) < _FEWEST_EXAMPLES + order:
            return None
        moments = np.r_[examples[:: -(1 + len(examples) // _MOST_EXAMPLES)], times[-1]]
        recent = np.array([np.interp(moments[:, None] - lags, times, column) for column in columns])
        changes = np.array([np.interp(moments + self.horizon, times, column) for column in columns]) - recent[..., 0]
        inputs = _regressors(recent)
        coefficients = _ridge_regression(inputs[:, :-1], changes[:, :-1], _similarities(recent[0]))
        return (inputs[:, -1:] @ coefficients).ravel()


def _regressors(recent: Array) -> Array:
    """Each earlier value less the latest, which gives the curve's shape; the latest less its mean; and a constant."""
    level = recent[..., :1] - recent[..., :1].mean(axis=1, keepdims=True)
    return np.concatenate([recent[..., 1:] - recent[..., :1], level, np.ones_like(level)], axis=-1)


def _similarities(first_mode: Array) -> Array:
    """How much each example counts: a Gaussian of the distance between its recent values and the present's."""
    squares = np.sum((first_mode - first_mode[-1]) ** 2, axis=1)[:-1]
    return _LEAST_SIMILARITY + np.exp(-squares / (np.percentile(squares, _NEAREST) + 1e-12))


def _ridge_regression(inputs: Array, outputs: Array, weights: Array) -> Array:
    """For each mode, (A + _RIDGE diag A)^-1 X' W y with A = X' W X."""
    weighted = inputs.transpose(0, 2, 1) * weights
    normal = weighted @ inputs
    normal += np.eye(inputs.shape[-1]) * (_RIDGE * normal + 1e-9)
    return np.linalg.solve(normal, weighted @ outputs[..., None])
