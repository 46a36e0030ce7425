"""What breathing looks like over time: the prior that lets a slice borrow from those before and after it.

A signal is a smooth Gaussian process. Where breaths can be told apart, it is a baseline plus a bump for each breath,
b(t) + sum A cos^4((t - t0) / width), and the process is only what those leave. The bumps share a correction of their
shape, and what they leave is measured, so a patient who breathes otherwise is held to them less.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy

from ..core.grid import Array
from .sparse_systems import solved

_EARLIER = 8  # moments that each is predicted from
_ROUGHNESS = 0.1  # the part of the process that is independent from one moment to the next
_SMOOTH, _RESOLVED = 0.3, 0.55  # correlations of successive moments, above which there is a process, and bumps
_PROMINENCE = 0.5  # standard deviations
_HALF_HEIGHT = 1.144  # the angle between the two places where cos^4 is a half
_DEPTHS, _SHIFTS, _WIDTHS = 0.2, 0.3, 0.2  # how much breaths differ from the usual one, or from the first guess
_BASELINE, _SHAPE, _FIRST_MISS, _LEAST_MISS = 0.22, 0.05, 0.15, 0.03  # standard deviations
_SHAPES = ((2, np.sin), (4, np.sin), (4, np.cos), (6, np.cos))


class Breaths(NamedTuple):
    """signal = columns @ parameters + misses * process, where the parameters have these means and spreads."""

    columns: Any
    means: Array
    spreads: Array
    misses: Array

    @property
    def shared(self) -> Array:
        """The parameters that all breaths have in common: the last few."""
        return np.arange(len(self.means))[-len(_SHAPES) :]


class Rhythm:
    """The time scale of a signal of mean 0 and variance 1, at rising times."""

    def __init__(self, times: Array, signal: Array) -> None:
        self._times, self._signal, steps = times, signal, np.diff(times)
        self._step = float(np.median(steps))
        close = steps <= 1.5 * self._step
        self._correlation = min(1 - np.mean(np.diff(signal)[close] ** 2) / 2, 0.9995) if signal.any() else 0.0
        self.is_smooth = bool(self._correlation > _SMOOTH)
        self.scale = (
            1.25 * self._step / np.sqrt(-2 * np.log(self._correlation)) if self.is_smooth else 1e-3 * steps.min()
        )

    def whitening(self) -> Any:
        """The sparse L for which L @ process is white noise."""
        count = len(self._times)
        indices = np.arange(count)[:, None] + np.arange(-_EARLIER, 1)
        known = indices >= 0
        times = np.where(known, self._times[indices], self._times[0] + 100 * self.scale * indices)
        covariances = np.exp(-0.5 * ((times[:, :, None] - times[:, None]) / self.scale) ** 2)
        last = np.linalg.inv(covariances + _ROUGHNESS**2 * np.eye(_EARLIER + 1))[:, -1]
        rows = last / np.sqrt(last[:, -1:])
        return scipy.sparse.csr_matrix((rows[known], (np.nonzero(known)[0], indices[known])), (count, count))

    def rate(self) -> Array:
        """How fast the signal changes, with mean 0 and variance 1: what tells breathing in from breathing out."""
        rate = np.gradient(self._smoothed(0.25), self._times)
        return (rate - rate.mean()) / (rate.std() + 1e-12)

    def breaths(self) -> Breaths | None:
        """None unless the signal shows three or more."""
        smoothed, times = self._smoothed(0.3), self._times
        rest = np.percentile(smoothed, 20)
        padded = np.r_[rest, smoothed, rest]
        peaks = scipy.signal.find_peaks(padded, prominence=_PROMINENCE)[0]
        if self._correlation < _RESOLVED or len(peaks) < 3:
            return None
        rise, fall = (
            np.interp(ends - 1, np.arange(len(times)), times) for ends in scipy.signal.peak_widths(padded, peaks)[2:]
        )
        middles, depths, count = np.sort(rise + fall) / 2, np.maximum(padded[peaks] - rest, 0.3), len(peaks)
        widths = np.maximum(fall - rise, 1.5 * self._step) / _HALF_HEIGHT
        parts = [count, count, count, count + 1, len(_SHAPES)]
        spreads = np.repeat([_DEPTHS * np.median(depths), _SHIFTS, _WIDTHS, _BASELINE, _SHAPE], parts)
        means = np.repeat([np.median(depths), 0, 0, rest, 0], parts)
        for _ in range(2):
            columns = _columns(times, middles, widths, depths)
            matrix = columns.T @ columns / _FIRST_MISS**2 + scipy.sparse.diags(spreads**-2)
            right = columns.T @ self._signal / _FIRST_MISS**2 + means / spreads**2
            fitted = solved(matrix, right, np.arange(len(right))[-len(_SHAPES) :])
            depths, shifts, stretches, baselines, _ = np.split(fitted, np.cumsum(parts)[:-1])
            middles, widths = (
                np.sort(middles + np.clip(shifts, -0.4, 0.4) * widths),
                widths * (1 + np.clip(stretches, -0.3, 0.3)),
            )
            depths = np.maximum(depths, 0.3)
        squares = (self._signal - columns @ fitted) ** 2
        nearby = scipy.ndimage.gaussian_filter1d(squares, 2 * self.scale / self._step)
        misses = np.sqrt(np.median(squares) / 0.45 + nearby / 2 + _LEAST_MISS**2)
        return Breaths(columns, np.repeat([depths.mean(), 0, 0, baselines.mean(), 0], parts), spreads, misses)

    def _smoothed(self, share: float) -> Array:
        return scipy.ndimage.gaussian_filter1d(self._signal, max(share * self.scale / self._step, 0.01), mode="nearest")


def _columns(times: Array, middles: Array, widths: Array, depths: Array) -> Any:
    """How the signal changes with each breath's depth, time and width, with the baseline, and with the shared shape."""
    count, after = len(middles), np.searchsorted(middles, times)
    rows, nearest = np.tile(np.arange(len(times)), 2), np.r_[after - 1, after]
    exists = (nearest >= 0) & (nearest < count)
    rows, nearest = rows[exists], nearest[exists]
    angles = np.clip((times[rows] - middles[nearest]) / widths[nearest], -np.pi / 2, np.pi / 2)
    slopes = 4 * np.cos(angles) ** 3 * np.sin(angles) * depths[nearest]
    own = [
        scipy.sparse.csr_matrix((each, (rows, nearest)), (len(times), count))
        for each in (np.cos(angles) ** 4, slopes, slopes * angles)
    ]
    place = np.interp(times, np.r_[times[0], (middles[1:] + middles[:-1]) / 2, times[-1]], np.arange(count + 1))
    before, everywhere = np.minimum(place.astype(int), count - 1), np.tile(np.arange(len(times)), 2)
    hats = scipy.sparse.csr_matrix(
        (np.r_[before + 1 - place, place - before], (everywhere, np.r_[before, before + 1])), (len(times), count + 1)
    )
    shapes = [
        np.bincount(rows, depths[nearest] * np.cos(angles) ** 2 * wave(n * angles), len(times)) for n, wave in _SHAPES
    ]
    return scipy.sparse.hstack([*own, hats, np.transpose(shapes)], format="csr")
