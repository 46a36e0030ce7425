"""A breathing signal over time."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.grid import Array
from ..errors import RespMotionError

_LONGEST_GAP = 1.5  # seconds; a longer one can hide half a breath


class Trace:
    """`values` at rising `times` in seconds. Values rise on breathing in, in any unit.

    The times are on the frames' clock, unless `own_clock` says that they are a recorder's.
    """

    def __init__(self, times: ArrayLike, values: ArrayLike, *, own_clock: bool = False) -> None:
        self.own_clock = own_clock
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

    def shifted(self, seconds: float | None) -> "Trace":
        """The same trace on the frames' clock, which reads this much later. None leaves it as it is."""
        return self if seconds is None else Trace(self.times + seconds, self.values)

    def at(self, times: Array | None, start: float | None = None) -> Array:
        """The values at the frames' times, all of which the trace must cover. `start` is that of their series."""
        if times is None:
            raise RespMotionError(
                "The frames have no times, so a trace cannot be matched to them. Give their --frame-time."
            )
        if self.own_clock and start is not None:
            raise RespMotionError(
                "The frames' times count from the first frame, and the trace's from its own start. Give the seconds "
                "to add to the trace's times, 0 if both began together: --trace-offset, offset=, or Trace offset."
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
