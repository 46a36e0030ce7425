"""The breaths of a signal, and the pattern of breathing that a model has seen."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy

from ..core.grid import Array
from ..errors import RespMotionError
from .cycles import breathing_period, inhale_peaks
from .trace_signal import STEP, Signal, samples

_FEWEST_BREATHS = 2
_RUNNING = 7  # breaths in a running median
_MOST_MISSING = 1.0  # seconds of a breath
_SMOOTH = 1.0  # seconds over which calm breathing is a quartic
_SHAPE_WINDOW = 10.0  # seconds
_LEAST_SKEW = 0.12
_LEAST_AGREEING = 0.7  # of the stretches


@dataclass(frozen=True, eq=False)
class Breaths:
    """Each whole breath, from one end-inhale to the next. Levels are in the signal's unit.

    `exhales` are the levels at end-exhale, and `depths` lead from there to end-inhale: negative if the signal falls.
    """

    starts: Array
    ends: Array
    exhales: Array
    depths: Array

    @staticmethod
    def of(signal: Signal, sign: float = 1) -> Breaths:
        """`sign` is -1 for a signal that falls on breathing in."""
        rising, rows = sign * signal.values, []
        measured = signal.times[~signal.in_gap], rising[~signal.in_gap]
        for first, last in pairwise(signal.nearest(inhale_peaks(*measured, breathing_period(*measured)))):
            if STEP * signal.in_gap[first:last].sum() <= _MOST_MISSING:
                low = rising[first:last].min()
                depth = (rising[first] + rising[last]) / 2 - low
                rows.append((signal.times[first], signal.times[last], sign * low, sign * depth))
        if len(rows) < _FEWEST_BREATHS:
            raise RespMotionError(
                f"Found {len(rows)} whole breaths in the trace. Expected at least {_FEWEST_BREATHS}, and better 10 or "
                "more. Give a longer trace."
            )
        return Breaths(*np.transpose(rows))

    @property
    def exhale(self) -> float:
        return float(np.median(self.exhales))

    @property
    def depth(self) -> float:
        return float(np.median(self.depths))

    @property
    def lengths(self) -> Array:
        return self.ends - self.starts

    def running(self, values: Array, times: Array, count: int = _RUNNING) -> Array:
        """The median of a figure over the breaths around each time."""
        medians = scipy.ndimage.median_filter(values, min(count, len(values) - 1 | 1), mode="reflect")
        return np.interp(times, (self.starts + self.ends) / 2, medians)

    def drift(self, times: Array) -> Array:
        """How far end-exhale lies from its usual level. A straight trend is followed to the very ends."""
        middles = (self.starts + self.ends) / 2
        half = len(middles) // 2
        slope = np.median((self.exhales[half:] - self.exhales[:-half]) / (middles[half:] - middles[:-half]))
        trend = slope * (len(middles) >= _RUNNING)
        origin = middles[half]
        return self.running(self.exhales - trend * (middles - origin), times) + trend * (times - origin) - self.exhale


@dataclass(frozen=True)
class Pattern:
    """How the patient breathed while a model learned. A depth of 0 is the usual end-exhale, and 1 end-inhale.

    Attributes:
        exhale: The trace's usual value at end-exhale, in its own unit.
        span: Its usual change from there to end-inhale: negative if it falls on breathing in.
        shortest: The length of a short breath in seconds: the 10th percentile.
        longest: That of a long one: the 90th.
        fastest: The greatest usual change of depth in a second.
        roughness: The greatest usual departure of the depth from a smooth curve.
        skew: The skewness of the depth, which changes sign with the trace; 0 if it is not clear.
        wander: The range of end-exhale's depth, if the images showed that the anatomy followed it; else 0.
    """

    exhale: float
    span: float
    shortest: float
    longest: float
    fastest: float
    roughness: float
    skew: float
    wander: float

    @staticmethod
    def of(depth: Signal, breaths: Breaths, *, drift_is_motion: bool) -> Pattern:
        wander = float(np.ptp(breaths.drift(depth.times)) / abs(breaths.depth)) * drift_is_motion
        shortest, longest = np.percentile(breaths.lengths, [10, 90]).tolist()
        known = depth.is_known(depth.times)
        fastest = float(np.percentile(np.abs(depth.rates[known]), 98))
        rough = float(np.percentile(roughness(depth)[known], 80))
        return Pattern(breaths.exhale, breaths.depth, shortest, longest, fastest, rough, skew(depth), wander)


def roughness(signal: Signal) -> Array:
    """The RMS departure from a smooth curve around each sample, as a cough or a knock makes it."""
    rest = signal.values - scipy.signal.savgol_filter(signal.values, samples(_SMOOTH), 4, mode="nearest")
    return np.sqrt(np.abs(scipy.ndimage.uniform_filter1d(rest**2, samples(_SMOOTH / 2))))


def skew(signal: Signal) -> float:
    """The median skewness of its stretches, or 0 if that is small or they disagree. People rest breathed out."""
    values = signal.values[~signal.in_gap]
    size = min(samples(_SHAPE_WINDOW), len(values))
    stretches = scipy.signal.detrend(np.lib.stride_tricks.sliding_window_view(values, size)[:: samples(1)])
    skews = np.mean((stretches / np.maximum(stretches.std(axis=1, keepdims=True), 1e-300)) ** 3, axis=1)
    usual = float(np.median(skews))
    return usual if abs(usual) > _LEAST_SKEW and np.mean(skews * usual > 0) >= _LEAST_AGREEING else 0.0
