"""A breathing signal over time."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.grid import Array
from ..errors import RespMotionError

_LONGEST_GAP = 1.5  # seconds; a longer one can hide half a breath


class Trace:
    """A breathing signal over time.

    Args:
        times: Each sample's time in seconds.
        values: The signal at each, in any unit. It rises on breathing in.
        own_clock: True if the times are a recorder's, and False if they are on the frames' clock.

    Attributes:
        times: The times in rising order. Of samples at one time, the first is kept.
        values: The signal at each of those.
        own_clock: As given.

    Raises:
        RespMotionError: Unless there are two or more finite times, with one finite value for each.
    """

    def __init__(self, times: ArrayLike, values: ArrayLike, *, own_clock: bool = False) -> None:
        self.own_clock = own_clock
        seconds, signal = np.asarray(times, float), np.asarray(values, float)
        if (
            seconds.ndim != 1
            or seconds.shape != signal.shape
            or len(seconds) < 2
            or not (np.isfinite(seconds) & np.isfinite(signal)).all()
        ):
            raise RespMotionError("Expected a trace of two or more finite times, with one finite value for each.")
        rising = np.all(seconds[1:] > seconds[:-1])  # sorting takes several copies of a long trace
        first = np.ones(len(seconds), bool) if rising else np.unique(seconds, return_index=True)[1]
        self.times: Array = seconds[first]
        self.values: Array = signal[first]

    def __repr__(self) -> str:
        return f"<Trace of {len(self.times)} samples from {self.times[0]:.2f} to {self.times[-1]:.2f} s>"

    def shifted(self, seconds: float | None) -> "Trace":
        """Put the trace on the frames' clock.

        Args:
            seconds: How much later the frames' clock reads, which is added to the times. None leaves the trace as it
                is.

        Returns:
            The same signal, at the new times.

        Raises:
            RespMotionError: If the shift is not finite.
        """
        return self if seconds is None else Trace(self.times + seconds, self.values)

    def at(self, times: Array | None, start: float | None = None) -> Array:
        """Sample the trace at the frames' times, linearly.

        Args:
            times: The frames' times in seconds, as (frames,).
            start: The `start` of their series, which says what clock they are on.

        Returns:
            The value at each.

        Raises:
            RespMotionError: If `times` is None, the trace does not cover one of them, or it is on its own clock while
                `start` is not None.
        """
        times = frame_times(self, times, start)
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


def frame_times(trace: Trace, times: Array | None, start: float | None) -> Array:
    """The frames' times, if the trace can be matched to them."""
    if not isinstance(trace, Trace):
        raise RespMotionError(f"Expected a Trace, found {type(trace).__name__}. Call read_trace or Trace first.")
    if times is None:
        raise RespMotionError(
            "The frames have no times, so a trace cannot be matched to them. Give their --frame-time."
        )
    if trace.own_clock and start is not None:
        raise RespMotionError(
            "The frames' times count from the first frame, and the trace's from its own start. Give the seconds "
            "to add to the trace's times, 0 if both began together: --trace-offset, offset=, or Trace offset."
        )
    return times
