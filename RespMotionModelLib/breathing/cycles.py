"""From a breathing signal to breaths and phases. Phase runs from 0 to 1, and 0 is end-inhale."""

from itertools import pairwise

import numpy as np
import scipy

from ..core.grid import Array
from ..errors import RespMotionError

_PERIODS = (1.5, 15.0)  # seconds that a breath may take
_CLEAR_PEAK = 5.0  # times the median power: noise alone stays below it
_PROMINENCE = 0.2  # of the usual breath's depth
_CLEAR_PROMINENCE = 0.4  # likewise, for the breaths that set the period
_RIPPLE = 0.15  # of a peak's own height; a lesser prominence is a ripple on a held breath
_SURVEY_BLUR, _SURVEY_GAP = 0.3, 1.2  # seconds: enough to remove the heartbeat, and to keep the fastest breathing
_DEPTH_WINDOW = 3.0  # seconds at least; it is short, so that a deep breath lies in few windows
_STEPS = 60  # samples a breath, among which a peak is sought
_PAUSE = 0.5  # breaths without a sample, after which the count starts again


def breathing_period(times: Array, values: Array) -> float:
    """The median length of a breath. Each clear breath counts once, however deep it is."""
    rough = _spectral_period(times, values)
    lengths = np.concatenate(
        [np.diff(each) for each in _peaks(times, values, rough, _SURVEY_BLUR, _SURVEY_GAP, _CLEAR_PROMINENCE)]
    )
    return float(np.clip(np.median(lengths), _PERIODS[0], rough)) if len(lengths) >= 3 else rough


def _spectral_period(times: Array, values: Array) -> float:
    """The period with the most power. A few deep breaths can outweigh all the others, and make it too long."""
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
    return np.concatenate(_peaks(times, values, period, period / 15, period / 2, _PROMINENCE))


def _peaks(times: Array, values: Array, period: float, blur: float, gap: float, prominence: float) -> list[Array]:
    """Each run's peaks, after a Gaussian of `blur` seconds, that lie `gap` seconds apart and stand out enough.

    `prominence` is a share of the usual depth, which is the median of the signal's range within a few seconds.
    """
    step, peaks = period / _STEPS, []
    for run in runs(times, period):
        fine = np.arange(times[run][0], times[run][-1], step)
        if len(fine) < 3:
            peaks.append(fine[:0])
            continue
        curve = scipy.ndimage.gaussian_filter1d(np.interp(fine, times[run], values[run]), blur / step, mode="nearest")
        low, high = np.percentile(curve, [5, 95])
        window = round(max(_DEPTH_WINDOW, 2 * gap) / step)
        ranges = scipy.ndimage.maximum_filter1d(curve, window) - scipy.ndimage.minimum_filter1d(curve, window)
        depth = max(np.median(ranges), (high - low) / 5)  # the floor is for a signal that mostly rests
        heights = curve - scipy.ndimage.minimum_filter1d(curve, 4 * _STEPS)
        least = np.pad(np.maximum(prominence * depth, _RIPPLE * heights), 1)
        edged = np.pad(curve, 1, constant_values=low)  # so that a peak just inside an end has its prominence
        found = scipy.signal.find_peaks(edged, distance=max(1, round(gap / step)), prominence=least)[0] - 1
        peaks.append(fine[found[(found > 0) & (found < len(fine) - 1)]])
    return peaks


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
