"""Matching a signal to the depth of breathing that images show: its delay, and any error of its clock."""

from typing import NamedTuple

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError
from .trace_signal import Signal

LONGEST_DELAY = 1.0  # seconds; more is taken for an error of the clock
_REACH, _STEP = 30.0, 0.02  # seconds, of the search
_FEWEST_FOR_DELAY, _FEWEST_FOR_CLOCK = 6, 12  # images
_MOST_IMAGES = 400
_LEAST_COVERED = 0.7  # of the images
_LEAST_CORRELATION = 0.75
_LEAST_AFTER_SEARCH = 0.9  # among so many shifts, some match by chance
_LOG_ODDS = 7.0  # by which a far shift must beat the nearest, or a drift beat its removal
_EXACT = 1e-3  # of the variance; fits that leave less are equally good


class Alignment(NamedTuple):
    """The images' time t is the signal's t + delay + clock_error. There, depth = gain * signal + offset."""

    delay: float
    clock_error: float
    correlation: float
    gain: float
    offset: float
    used: Array

    @property
    def shift(self) -> float:
        return self.delay + self.clock_error

    def beats(self, other: "Alignment") -> bool:
        """Whether it fits clearly better."""
        return _log_odds(self.correlation, other.correlation, self.used.sum()) > _LOG_ODDS


def align(signal: Signal, times: Array, depths: Array, delay: float, *, search: bool) -> Alignment:
    """Fit the images' `depths`. `delay` is the one expected, which stands unless `search` finds another."""
    shift = _best_shift(signal, times, depths, delay) if search and len(times) >= _FEWEST_FOR_DELAY else delay
    used = signal.is_known(times + shift)
    if used.mean() < _LEAST_COVERED:
        raise RespMotionError(
            f"The trace runs from {signal.times[0]:.1f} to {signal.times[-1]:.1f} s, and has a value for {used.sum()} "
            f"of the {len(times)} images, which run from {times.min():.1f} to {times.max():.1f} s. Shift it onto "
            "their clock (--trace-offset), or leave out the images in its gaps and saturation."
        )
    correlation = float(_correlations(signal, times, depths, np.array([shift]))[0])
    values = signal.at(times[used] + shift)
    gain = float(np.cov(values, depths[used])[0, 1] / (values.var(ddof=1) or 1))
    is_delay = not search or abs(shift) <= max(LONGEST_DELAY, abs(delay))
    delay = shift if is_delay else delay
    return Alignment(delay, shift - delay, correlation, gain, float(np.mean(depths[used] - gain * values)), used)


def require_match(alignment: Alignment) -> None:
    least = _LEAST_AFTER_SEARCH if alignment.clock_error else _LEAST_CORRELATION
    if alignment.correlation < least:
        raise RespMotionError(
            f"The trace does not follow the images: their correlation is {alignment.correlation:.2f}, and at least "
            f"{least} is needed. Check that it is of this scan, and its clock (--trace-offset)."
        )


def _best_shift(signal: Signal, times: Array, depths: Array, expected: float) -> float:
    """The peak of the correlation nearest to that expected, unless another is clearly better. Breaths repeat."""
    reach = _REACH if len(times) >= _FEWEST_FOR_CLOCK else LONGEST_DELAY
    shifts, some = expected + np.arange(-reach, reach + _STEP / 2, _STEP), slice(None, _MOST_IMAGES)
    scores = _correlations(signal, times[some], depths[some], shifts)
    edged = np.pad(scores, 1)
    peaks = np.flatnonzero((scores > edged[:-2]) & (scores >= edged[2:]))
    if not len(peaks):
        return expected
    good = [peak for peak in peaks if _log_odds(scores.max(), scores[peak], len(times[some])) <= _LOG_ODDS]
    near = [peak for peak in good if abs(shifts[peak] - expected) <= LONGEST_DELAY]
    return float(shifts[max(near or good, key=lambda peak: scores[peak])])


def _correlations(signal: Signal, times: Array, depths: Array, shifts: Array) -> Array:
    """|r| for each shift, over the images that the signal covers; 0 where those are too few."""
    moments = times + shifts[:, None]
    known = signal.is_known(moments)
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    x, y = (known * (each - (known * each).sum(axis=1, keepdims=True) / count) for each in (signal.at(moments), depths))
    norms = np.linalg.norm(x, axis=1) * np.linalg.norm(y, axis=1)
    usable = (norms > 0) & (known.mean(axis=1) >= _LEAST_COVERED)
    return np.divide(np.abs(np.sum(x * y, axis=1)), norms, out=np.zeros(len(shifts)), where=usable)


def _log_odds(correlation: float, other: float, count: int) -> float:
    """The log likelihood ratio of two straight lines with Gaussian residuals, each of three fitted numbers."""
    return float((count - 3) / 2 * np.log((1 + _EXACT - other**2) / (1 + _EXACT - correlation**2)))
