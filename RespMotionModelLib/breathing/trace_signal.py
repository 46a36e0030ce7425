"""A trace at one even rate, with its noise smoothed and its gaps and saturation marked."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy

from ..core.grid import Array
from ..errors import RespMotionError
from .trace import Trace

STEP = 0.04  # seconds
_BLUR = 0.08  # seconds, a Gaussian's sigma
_LONGEST = 4 * 3600.0  # seconds
_SLOWEST_STEP = 1.5  # seconds; samples farther apart do not resolve a breath
_GAP = 0.5  # seconds without a sample
_AT_LIMIT = 0.001  # of the range: how near to the trace's extreme a saturated sample lies
_PLATEAU = 0.3  # seconds there, at least
_CORNER = (0.2, 0.05)  # seconds beside a plateau, and the share of the range by which the signal has left it by then


@dataclass(frozen=True, eq=False)
class Signal:
    """`values` at `times`, which are `STEP` apart. Those in a gap or at the sensor's limit are guesses."""

    times: Array
    values: Array
    in_gap: Array
    saturated: Array

    @staticmethod
    def of(trace: Trace) -> Signal:
        steps, length = np.diff(trace.times), np.ptp(trace.times)
        if (step := np.median(steps)) > _SLOWEST_STEP or not 1 <= length <= _LONGEST:
            raise RespMotionError(
                f"The trace lasts {length:.3g} s, with samples {step:.3g} s apart. Expected 1 s to "
                f"{_LONGEST / 3600:g} hours, with samples at most {_SLOWEST_STEP:g} s apart. Check its unit of time, "
                "or use a part of it."
            )
        times = trace.times[0] + STEP * np.arange(round(length / STEP) + 1)
        parts = int(np.clip(round(STEP / step), 1, 20))  # faster samples are averaged, so that none alias
        shifts = STEP * ((np.arange(parts) + 0.5) / parts - 0.5)
        values = sum(np.interp(times + shift, trace.times, trace.values) for shift in shifts) / np.float64(parts)
        before = np.clip(np.searchsorted(trace.times, times) - 1, 0, len(steps) - 1)
        in_gap = steps[before] > max(_GAP, 1.5 * step)
        restored, saturated = _without_saturation(np.asarray(values), in_gap)
        return Signal(times, blurred(restored, _BLUR), in_gap, saturated)

    def with_values(self, values: Array) -> Signal:
        return replace(self, values=values)

    def between(self, start: float, end: float) -> Signal:
        kept = (self.times >= start) & (self.times <= end)
        return Signal(self.times[kept], self.values[kept], self.in_gap[kept], self.saturated[kept])

    def at(self, times: Array) -> Array:
        return np.interp(times, self.times, self.values)

    def nearest(self, times: Array) -> Array:
        """The index of the sample at each time."""
        return np.clip(np.rint((times - self.times[0]) / STEP), 0, len(self.times) - 1).astype(int)

    def is_known(self, times: Array) -> Array:
        """Whether the signal was measured at each time."""
        inside = (times >= self.times[0] - STEP) & (times <= self.times[-1] + STEP)
        return inside & ~(self.in_gap | self.saturated)[self.nearest(times)]

    @property
    def rates(self) -> Array:
        """The change in a second, at each sample."""
        return np.gradient(blurred(self.values, _BLUR), STEP)


def samples(seconds: float) -> int:
    """The odd number of samples that spans this time."""
    return 2 * round(seconds / STEP / 2) + 1


def blurred(values: Array, seconds: float) -> Array:
    return scipy.ndimage.gaussian_filter1d(values, seconds / STEP, mode="nearest")


def _without_saturation(values: Array, in_gap: Array) -> tuple[Array, Array]:
    """Plateaus at an extreme that the signal meets at a corner, each replaced by the parabola of its two slopes.

    A rest at end-exhale is flat too, but the signal eases into it.
    """
    restored, saturated, span, reach = values.copy(), np.zeros(len(values), bool), np.ptp(values), samples(_CORNER[0])
    for limit in (values.min(), values.max()):
        at_limit = (np.abs(values - limit) <= _AT_LIMIT * span) & ~in_gap
        for (run,) in scipy.ndimage.find_objects(scipy.ndimage.label(at_limit)[0]):
            count, beside = run.stop - run.start, np.clip([run.start - reach, run.stop - 1 + reach], 0, len(values) - 1)
            fall = limit - values[beside].mean()
            if count * STEP >= _PLATEAU and abs(fall) > _CORNER[1] * span:
                share = (np.arange(count) + 0.5) / count
                restored[run] += np.clip(fall / reach * count, -2 * span, 2 * span) * share * (1 - share)
                saturated[run] = True
    return restored, saturated
