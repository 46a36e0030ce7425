"""From a breathing signal to breaths and phases. Phase runs from 0 to 1, and 0 is end-inhale."""

from itertools import pairwise

import numpy as np
import scipy

from ..core.grid import Array
from ..errors import RespMotionError

_PERIODS = (1.5, 15.0)  # seconds that a breath may take
_CLEAR_PEAK = 5.0  # times the median power: noise alone stays below it
_PROMINENCE = 0.2  # of the signal's usual range
_PAUSE = 0.5  # breaths without a sample, after which the count starts again


def breathing_period(times: Array, values: Array) -> float:
    """The usual length of a breath, from the spectrum."""
    step = np.median(np.diff(times))
    played = np.r_[0, np.cumsum(np.minimum(np.diff(times), 4 * step))]  # pauses would only add ramps
    even = np.interp(np.arange(0, played[-1], step), played, values)
    if len(even) >= 8 and np.ptp(even) > 0:
        length = min(len(even), round(3 * _PERIODS[1] / step))
        rates, power = scipy.signal.welch(even, 1 / step, nperseg=length, nfft=8 * length, detrend="linear")
        smoothed = scipy.ndimage.uniform_filter1d(power, 16)
        allowed = np.flatnonzero((rates >= 1 / _PERIODS[1]) & (rates <= 1 / _PERIODS[0]))
        peak = allowed[np.argmax(smoothed[allowed])] if len(allowed) else 0
        if peak and smoothed[peak] > _CLEAR_PEAK * np.median(power):
            return float(1 / rates[peak])
    raise RespMotionError(
        f"Found no breathing in the signal: nothing repeats every {_PERIODS[0]:g} to {_PERIODS[1]:g} s. "
        "Check the times, or use another surrogate."
    )


def runs(times: Array, period: float) -> list[slice]:
    """The stretches between pauses."""
    pauses = np.flatnonzero(np.diff(times) > max(_PAUSE * period, 1.5 * np.median(np.diff(times))))
    return [slice(*ends) for ends in pairwise([0, *pauses + 1, len(times)])]


def inhale_peaks(times: Array, values: Array, period: float) -> Array:
    """The time of each end-inhale, to a part of a sample."""
    step, peaks = period / 60, []
    for run in runs(times, period):
        fine = np.arange(times[run][0], times[run][-1], step)
        curve = scipy.ndimage.gaussian_filter1d(np.interp(fine, times[run], values[run]), 4, mode="nearest")
        if len(fine) > 2:
            low, high = np.percentile(curve, [5, 95])
            edged = np.pad(curve, 1, constant_values=low)  # so that a peak just inside an end has its prominence
            found = scipy.signal.find_peaks(edged, distance=30, prominence=_PROMINENCE * (high - low))[0] - 1
            peaks += list(fine[found[(found > 0) & (found < len(fine) - 1)]])
    return np.array(peaks)


def phases_at(times: Array, peaks: Array, period: float) -> Array:
    """Each time's phase: linear between the peaks of its run, and at the usual pace beyond them."""
    phases = np.empty(len(times))
    for run in runs(times, period):
        start, end = times[run][0], times[run][-1]
        own = peaks[(peaks >= start - period / 4) & (peaks <= end + period / 4)]
        if len(own) == 0:
            raise RespMotionError(f"Found no end-inhale between {start:.1f} and {end:.1f} s. Add a peak there.")
        inside = np.clip(times[run], own[0], own[-1])
        phases[run] = np.interp(inside, own, np.arange(len(own))) + (times[run] - inside) / period
    return phases % 1


def amplitude_phases(times: Array, values: Array, period: float) -> Array:
    """Phases in equal steps of depth: from 0 at the usual peak, to 0.5 at the usual trough, and back."""
    depth = np.interp(values, np.percentile(values, [5, 95]), (0, 1))
    rising = np.interp(times + period / 12, times, values) > np.interp(times - period / 12, times, values)
    return np.where(rising, 1 + depth, 1 - depth) / 2 % 1


def phase_distance(first: Array, second: Array) -> Array:
    return np.abs((first - second + 0.5) % 1 - 0.5)
