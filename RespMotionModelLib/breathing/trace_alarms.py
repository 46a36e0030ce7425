"""Where a calibrated trace cannot be trusted, and how far off its depth may be elsewhere."""

import numpy as np
import scipy

from ..core.grid import Array
from ..options.surrogate import Baseline
from .trace_breaths import Pattern, roughness
from .trace_calibration import LIKE_BREATHING, Calibration
from .trace_signal import samples

# Limits, beside the model's pattern. Set on the phantom and on real traces.
_FASTER = 1.8
_ROUGHER = 3.0
_NOISE = (0.004, 0.015)  # the least and the most of a trace's own roughness that count as noise
_SHORTER, _LONGER = 0.7, 1.3
_STILL = (1.5, 0.25)  # so many long breaths, over which the depth changes by less than this
_WEAK = (2.5, 0.5)
_AROUND = 0.5  # seconds on each side of a fault
_MOST_FAULTS = 0.6  # of the trace, beyond which its breaths are no measure of its gain

# Errors of the depth.
_OF_EXTRAPOLATION = 0.6
_OF_DRIFT = 0.35  # the share of a removed drift that may have been motion
_USUAL_CHANGE = 0.2  # of the logarithm of the breaths' depth; more may be the sensor's


def faults(calibration: Calibration, pattern: Pattern, reach: tuple[float, float]) -> dict[str, Array]:
    """For each reason, the samples where it holds. The likelier cause comes first. `reach` is the depths allowed."""
    depth = calibration.depth
    rough = roughness(depth)
    usual = max(pattern.roughness, np.clip(np.median(rough), *_NOISE))
    sudden = (np.abs(depth.rates) > _FASTER * pattern.fastest) | (rough > _ROUGHER * usual)
    lengths = np.full(len(depth.times), pattern.longest)
    if (breaths := calibration.breaths) is not None:
        lengths = breaths.running(breaths.lengths, depth.times, 3)
    found = {
        "the trace has a gap": _widened(depth.in_gap, _AROUND),
        "the sensor is saturated": depth.saturated,
        "the signal is beyond what the model has seen": (depth.values < reach[0]) | (depth.values > reach[1]),
        "the signal changes too fast as in a cough": _widened(sudden, _AROUND),
        "the signal is weak: a loose belt or a held breath": np.logical_or(
            *(_calm(depth.values, count * pattern.longest, least) for count, least in (_STILL, _WEAK))
        ),
        "the breathing is faster than the model has seen": lengths < _SHORTER * pattern.shortest,
        "the breathing is slower than the model has seen": lengths > _LONGER * pattern.longest,
    }
    unlike = np.any(list(found.values()), axis=0)[~depth.in_gap & ~depth.saturated]
    if calibration.source == LIKE_BREATHING and unlike.mean() > _MOST_FAULTS:
        found["the breathing is too unlike the model's to give the gain"] = np.ones(len(depth.times), bool)
    if not calibration.sign_is_known:
        found["the sign of the signal is unclear: state it"] = np.ones(len(depth.times), bool)
    return found


def depth_errors(calibration: Calibration, learned: tuple[float, float], baseline: Baseline) -> dict[str, Array]:
    """For each cause, the expected error of the depth at each sample. `learned` is the range of the model's frames."""
    times, depth, change = calibration.depth.times, calibration.depth.values, np.zeros(1)
    if (breaths := calibration.breaths) is not None:
        ratios = breaths.running(breaths.depths, times) / calibration.span / calibration.usual_depth
        change = np.maximum(np.abs(np.log(np.maximum(ratios, 0.01))) - _USUAL_CHANGE, 0)
    return {
        "the signal is beyond what the model has seen": _OF_EXTRAPOLATION * np.abs(depth - np.clip(depth, *learned)),
        "the gain is uncertain": calibration.gain_error * np.abs(depth),
        "the depth of breathing or the sensor's gain has changed": change * np.abs(depth),
        "the baseline has drifted": _OF_DRIFT * (baseline == "unknown") * np.abs(calibration.drift),
    }


def _widened(marked: Array, seconds: float) -> Array:
    return scipy.ndimage.maximum_filter1d(marked, samples(2 * seconds))


def _calm(values: Array, seconds: float, least: float) -> Array:
    """The samples in any whole stretch of this length whose range is under `least`."""
    size = samples(seconds)
    highest = scipy.ndimage.maximum_filter1d(values, size, mode="constant", cval=np.inf)
    return _widened(highest - scipy.ndimage.minimum_filter1d(values, size) < least, seconds / 2)
