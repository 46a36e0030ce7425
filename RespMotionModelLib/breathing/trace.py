"""A breathing signal over time."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.grid import Array
from ..errors import RespMotionError

_LONGEST_GAP = 1.5  # seconds; a longer one can hide half a breath


class Trace:
    """`values` at rising `times` in seconds. Values rise on breathing in, in any unit."""

    def __init__(self, times: ArrayLike, values: ArrayLike) -> None:
        seconds, signal = np.asarray(times, float), np.asarray(values, float)
        if (
            seconds.ndim != 1
            or seconds.shape != signal.shape
            or len(seconds) < 2
            or not np.isfinite([seconds, signal]).all()
        ):
            raise RespMotionError("Expected a trace of two or more finite times, with one finite value for each.")
        self.times, first = np.unique(seconds, return_index=True)
        self.values: Array = signal[first]

    def __repr__(self) -> str:
        return f"<Trace of {len(self.times)} samples from {self.times[0]:.2f} to {self.times[-1]:.2f} s>"

    def shifted(self, seconds: float) -> "Trace":
        """The same trace on a clock that reads this much later."""
        return Trace(self.times + seconds, self.values)

    def at(self, times: Array | None) -> Array:
        """The values at the frames' times, all of which the trace must cover."""
        if times is None:
            raise RespMotionError(
                "The frames have no times, so a trace cannot be matched to them. Give the series times."
            )
        after = np.clip(np.searchsorted(self.times, times), 1, len(self.times) - 1)
        nearest = np.minimum(np.abs(times - self.times[after - 1]), np.abs(times - self.times[after]))
        step = np.median(np.diff(self.times))
        outside = (times < self.times[0] - step) | (times > self.times[-1] + step)
        if np.any(missed := outside | (nearest > max(_LONGEST_GAP / 2, step))):
            raise RespMotionError(
                f"The trace runs from {self.times[0]:.2f} to {self.times[-1]:.2f} s, with no sample near the frame at "
                f"{times[missed][0]:.2f} s. Shift it onto the frames' clock (--trace-offset), or leave that frame out."
            )
        return np.interp(times, self.times, self.values)
