"""When frames were acquired, and how that is kept in Slicer's sequences.

Beside its `times`, a series has a `start`, which says what clock they are on:

- A number: they count from that time of day on the scanner, in seconds since midnight. No date is kept.
- `UNKNOWN`, which is NaN: they count from the first frame, and the files do not say when that was.
- None: they are as the user gave them, on one clock with whatever else the user gave times to.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..errors import RespMotionError
from .grid import Array

DAY = 86400.0
UNKNOWN = math.nan

_CALENDAR = 1e8  # seconds; a later time counts from some epoch, and so holds a date
_GIVEN = "given"
_PREFIX = "RespMotionModel."


class Timing(NamedTuple):
    """Each frame's start and duration in seconds, and the clock that they are on.

    Attributes:
        times: When each frame starts, in seconds; None where unknown.
        durations: How long each lasts, in seconds; None where unknown.
        start: The clock of `times`, as for a `Series`.
    """

    times: Array | None = None
    durations: Array | None = None
    start: float | None = None


def checked_times(times: ArrayLike | None, count: int) -> Array | None:
    """One finite time in seconds for each of `count` frames, as a read-only array, or None."""
    if times is None:
        return None
    try:
        array = np.array(times, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise RespMotionError(f"Expected times as numbers of seconds: {error}") from error
    if array.shape != (count,) or not np.isfinite(array).all():
        found = np.count_nonzero(np.isfinite(array))
        raise RespMotionError(f"Found {found} finite times for {count} frames. Give one for each frame, or None.")
    array.flags.writeable = False
    return array


def offset_between(start: float | None, other: float | None) -> float:
    """What to add to times on one clock to get those on the other, across midnight too; NaN if they are unrelated."""
    if start is None or other is None:
        return 0.0 if start is other else UNKNOWN
    return (start - other + DAY / 2) % DAY - DAY / 2


def whole_days(time: float) -> float:
    """The seconds to take from a time stamp so that it holds no date."""
    return time // DAY * DAY if time > _CALENDAR else 0.0


def start_to_text(start: float | None) -> str:
    return _GIVEN if start is None else repr(float(start))


def start_from_text(text: str | None, times: Array | None) -> float | None:
    """Where a file states no start, times from 0 are taken to count from the first frame."""
    if not text:
        return UNKNOWN if times is not None and times[0] == 0 else None
    return None if text == _GIVEN else float(text)


def sequence_index(times: Array | None, count: int) -> tuple[str, str, list[str]]:
    """The name, unit and values of a Slicer sequence's index.

    Slicer sorts items by their value and merges those within 0.001, so times serve only if they rise by more.
    """
    if times is None or np.any(np.diff(times) <= 0.0011):
        return "frame", "", [str(index) for index in range(count)]
    return "time", "s", [np.format_float_positional(time, 6, trim="-") for time in times]


def item_attributes(timing: Timing, index: int) -> dict[str, str]:
    """What one item of a Slicer sequence holds of the timing, in a node and in a `.seq.nrrd` file alike."""
    seconds = {"Time": timing.times, "Duration": timing.durations}
    texts = {name: repr(float(values[index])) for name, values in seconds.items() if values is not None}
    if timing.times is not None:
        texts["Start"] = start_to_text(timing.start)
    return {_PREFIX + name: text for name, text in texts.items()}


def sequence_timing(values: Sequence[str], unit: str, attribute: Callable[[int, str], str | None]) -> Timing:
    """The timing of a Slicer sequence, from its index values, their unit, and `attribute(item, name)`."""

    def seconds(texts: Sequence[str | None], scale: float | None = 1) -> Array | None:
        try:
            return np.array(texts, float) * scale if scale and texts and all(texts) else None
        except ValueError:
            return None

    kept_times, durations = (
        seconds([attribute(item, _PREFIX + name) for item in range(len(values))]) for name in ("Time", "Duration")
    )
    times = seconds(values, {"s": 1, "sec": 1, "ms": 1e-3, "min": 60}.get(unit.strip().lower()))
    times = kept_times if times is None else times
    return Timing(times, durations, start_from_text(attribute(0, _PREFIX + "Start"), times))
