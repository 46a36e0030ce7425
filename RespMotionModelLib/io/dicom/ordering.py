"""Putting slices, or whole series, in the order of time or of breathing."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ...core.clock import DAY, UNKNOWN, Timing
from ...core.grid import Array
from ...errors import RespMotionError
from .slices import Slice, time_of_day

_PERCENT = r"(\d+(?:[.,]\d+)?)\s*%"


def _tag(keyword: str) -> Callable[[Slice], float | None]:
    return lambda image: image.number(keyword)


def _phase_in_text(image: Slice) -> float | None:
    """`T=30%` and the like. Amplitudes such as `In 25%` and `Ex 75%` rise through inhale, then fall through exhale."""
    for text in (image.tags.get("SeriesDescription", ""), image.tags.get("ImageComments", "")):
        if found := re.findall(_PERCENT, text):
            percent = float(found[-1].replace(",", "."))
            return 200 - percent if re.search(rf"\bex\w*\W*{_PERCENT}|%\s*ex", text, re.IGNORECASE) else percent
    return None


PHASE_KEYS = {
    "NominalPercentageOfRespiratoryPhase": _tag("NominalPercentageOfRespiratoryPhase"),
    "TemporalPositionIdentifier": _tag("TemporalPositionIdentifier"),
    "the percentage in SeriesDescription or ImageComments": _phase_in_text,
}
"""What may tell frames apart. These outrank the clock, which in cine 4D-CT differs along one phase."""

_CLOCK_KEYS = {"FrameReferenceTime": _tag("FrameReferenceTime"), "TriggerTime": _tag("TriggerTime")}


def clock_of(slices: Sequence[Slice]) -> Array | None:
    """Seconds since the midnight before the first of these slices. None if any has no time, or all have the same."""
    if any(image.clock is None for image in slices):
        return None
    times = np.array([image.clock for image in slices])
    if DAY / 2 < np.ptp(times) < DAY:
        times[times < times.min() + DAY / 2] += DAY
    return times - times.min() // DAY * DAY if np.ptp(times) > 0 else None


def ordered(groups: Sequence[Sequence[Slice]], *, clock_first: bool = False) -> tuple[list[list[Slice]], str]:
    """Each group's slices in order, by the first tag that tells those of every group apart; and that tag's name."""
    everything = [image for group in groups for image in group]
    clock = clock_of(everything)
    times = dict(zip(everything, [None] * len(everything) if clock is None else clock, strict=True))
    keys: dict[str, Callable[[Slice], float | None]] = {"AcquisitionTime": times.__getitem__} if clock_first else {}
    keys |= PHASE_KEYS | _CLOCK_KEYS | {"AcquisitionTime": times.__getitem__}
    keys["InstanceNumber"] = lambda image: (
        None if (number := image.number("InstanceNumber")) is None else number + image.frame * 1e-6
    )
    tried = []
    for name, key in keys.items():
        values = [[key(image) for image in group] for group in groups]
        if all(None not in row and len(set(row)) == len(row) for row in values):
            return [
                [group[n] for n in np.argsort(np.array(row))] for group, row in zip(groups, values, strict=True)
            ], name
        tried.append(
            f"{name} ({'absent' if all(value is None for value in values[0]) else f'{len(set(values[0]))} values'})"
        )
    raise RespMotionError(f"Nothing tells {len(groups[0])} images at one position apart. Tried {', '.join(tried)}.")


def frame_timing(frames: Sequence[Sequence[Slice]]) -> Timing:
    """Each frame's start in seconds from the first, its duration, and the time of day at the first, where known."""
    firsts = [frame[0] for frame in frames]

    def seconds(keyword: str) -> Array | None:
        values = [image.number(keyword) for image in firsts]
        return None if None in values else np.array(values, float) / 1000

    durations, marks = seconds("ActualFrameDuration"), seconds("FrameReferenceTime")
    if marks is not None and durations is not None and abs(marks[0] - durations[0] / 2) < marks[0]:
        middles = marks - durations / 2  # some scanners give the middle: then these starts follow on without a gap
        gaps = [np.abs(np.diff(starts) - durations[:-1]).sum() for starts in (middles, marks)]
        marks = middles if gaps[0] < gaps[1] else marks
    # Each source of times, with the time of day that it counts from. FrameReferenceTime is an offset from SeriesTime.
    sources = [(marks, time_of_day(firsts[0].tags.get("SeriesTime", ""))), (seconds("TriggerTime"), None)]
    if (clock := clock_of([image for frame in frames for image in frame])) is not None:
        parts = np.split(clock, np.cumsum([len(frame) for frame in frames])[:-1])
        if all(earlier.max() <= later.min() for earlier, later in pairwise(parts)):  # or they are phases, not moments
            sources.insert(0, (np.array([part.min() for part in parts]), 0.0))
    for times, origin in sources:
        if times is not None and len(times) > 1 and np.all(np.diff(times) > 0):
            return Timing(times - times[0], durations, UNKNOWN if origin is None else float(origin + times[0]) % DAY)
    return Timing(None, durations)
