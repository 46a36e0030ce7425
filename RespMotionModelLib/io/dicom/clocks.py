"""When slices were acquired, from wherever the files say so."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import chain, pairwise

import numpy as np

from ...core.clock import DAY, UNKNOWN, Timing
from ...core.grid import Array
from .slices import Slice

CLOCKS = ("Acquisition", "FrameReference", "Content", "Series")
"""Each has a DateTime, or a Date and a Time. The last two may be when the images were computed."""

_EPOCH = date(2020, 1, 1)


def moment(image: Slice, clock: str) -> float | None:
    """Seconds since some midnight."""
    tags = image.tags
    stamp = tags.get(f"{clock}DateTime", "").replace("-", "+").split("+")[0]
    if len(stamp) > 8:
        return _seconds(stamp[:8], stamp[8:])
    is_offset = clock == "FrameReference"  # its Time counts from the series' start
    return None if is_offset else _seconds(tags.get(f"{clock}Date", ""), tags.get(f"{clock}Time", ""))


@functools.lru_cache(1024)
def _seconds(day: str, time: str) -> float | None:
    digits = time.replace(":", "")
    try:
        seconds = 3600 * int(digits[:2]) + 60 * int(digits[2:4] or 0) + float(digits[4:] or 0)
    except ValueError:
        return None
    with contextlib.suppress(ValueError):
        seconds += DAY * (date.fromisoformat(day.replace(".", "")) - _EPOCH).days
    return seconds


def times_by(slices: Sequence[Slice], clock: str) -> Array | None:
    """Seconds since the midnight before the first of these slices. None if any has no time, or all have the same."""
    moments = [moment(image, clock) for image in slices]
    if None in moments:
        return None
    times = np.array(moments, float)
    if DAY / 2 < np.ptp(times) < DAY:  # past midnight, with no date or a stale one
        times[times < times.min() + DAY / 2] += DAY
    return times - times.min() // DAY * DAY if np.ptp(times) > 0 else None


def clock_of(slices: Sequence[Slice]) -> Array | None:
    """Their times by the most trusted clock that advances from one image to the next at the first position."""
    here = [n for n, image in enumerate(slices) if image.geometry == slices[0].geometry]
    found = [times for clock in CLOCKS[:3] if (times := times_by(slices, clock)) is not None]
    return max(found, key=lambda times: len(set(times[here])), default=None)


def frame_timing(frames: Sequence[Sequence[Slice]], *, are_phases: bool = False) -> Timing:
    """Each frame's start in seconds from the first, its duration, and the time of day at the first, where known.

    Phases of a breath, and gates, are gathered from many breaths, so they have no times. Phases that are also
    numbered as temporal positions may have some, but never by a clock of the reconstruction.
    """
    tags, durations = frames[0][0].tags, _milliseconds(frames, "ActualFrameDuration")
    is_of_a_slice = "MRAcquisitionType" in tags or tags.get("Modality") == "CT"  # in PET, it is the whole frame's
    lasting = None if is_of_a_slice or durations is None or not durations.all() else durations
    if is_gated(frames[0][0]):
        return Timing(None, _gate_durations(lasting, _milliseconds(frames, "FrameTime")))
    if are_phases and "TemporalPositionIdentifier" not in tags:
        return Timing(None, lasting)
    computed = ((_starts(frames, clock), None) for clock in CLOCKS[2:] if not are_phases)
    for times, origin in chain(_sources(frames, durations), computed):
        if times is not None and len(times) > 1 and np.all(np.diff(times) > 0):
            return Timing(times - times[0], lasting, UNKNOWN if origin is None else float(origin + times[0]) % DAY)
    return Timing(None, lasting)


def is_gated(image: Slice) -> bool:
    return image.tags.get("SeriesType", "").startswith("GATED")


def _gate_durations(actual: Array | None, widths: Array | None) -> Array | None:
    """Where ActualFrameDuration is the whole scan's, as PS3.3 C.8.9.4.1.6 has it, unequal FrameTimes share that out."""
    if widths is None or not np.ptp(widths) or widths.min() <= 0 or (actual is not None and np.ptp(actual)):
        return actual
    return widths if actual is None else actual * widths / widths.sum()


def _milliseconds(frames: Sequence[Sequence[Slice]], keyword: str) -> Array | None:
    """Each frame's least value, in seconds."""
    values = [np.array([image.number(keyword) for image in frame], float).min() for frame in frames]
    return np.array(values) / 1000 if np.isfinite(values).all() else None


def _sources(frames: Sequence[Sequence[Slice]], durations: Array | None) -> Iterator[tuple[Array | None, float | None]]:
    """Each source of times, the most trusted first, with the time of day that it counts from."""
    first, steps = frames[0][0], np.arange(len(frames))
    yield _starts(frames, "Acquisition"), 0.0
    yield _frame_starts(_milliseconds(frames, "FrameReferenceTime"), durations), moment(first, "Series")
    middles = _starts(frames, "FrameReference")
    yield middles if middles is None or durations is None else middles - durations / 2, 0.0
    offsets = _milliseconds(frames, "TemporalPositionTimeOffset")
    yield None if offsets is None else 1000 * offsets, None  # these are in seconds
    yield _milliseconds(frames, "TriggerTime"), None
    is_one_shot = first.tags.get("MRAcquisitionType") != "3D" and (
        "EP" in first.tags.get("ScanningSequence", "") or first.tags.get("EchoPlanarPulseSequence") == "YES"
    )
    for keyword in ("TemporalResolution", "FrameTime", *["RepetitionTime"] * is_one_shot):
        yield steps * (first.number(keyword) or 0) / 1000, moment(first, "Acquisition")
    if durations is not None and (len(frames[0]) == 1 or first.tags.get("MRAcquisitionType") != "2D"):
        yield np.cumsum(durations) - durations, moment(first, "Acquisition")


def _starts(frames: Sequence[Sequence[Slice]], clock: str) -> Array | None:
    """By one clock; None if the frames overlap in time, as phases do."""
    times = times_by([image for frame in frames for image in frame], clock)
    if times is None:
        return None
    parts = np.split(times, np.cumsum([len(frame) for frame in frames])[:-1])
    follow = all(earlier.max() <= later.min() for earlier, later in pairwise(parts))
    return np.array([part.min() for part in parts]) if follow else None


def _frame_starts(marks: Array | None, durations: Array | None) -> Array | None:
    """PET's FrameReferenceTime is a frame's start or its middle: whichever lets the frames follow on without a gap."""
    if marks is None or durations is None or abs(marks[0] - durations[0] / 2) >= marks[0]:
        return marks
    middles = marks - durations / 2
    gaps = [np.abs(np.diff(starts) - durations[:-1]).sum() for starts in (middles, marks)]
    return middles if gaps[0] < gaps[1] else marks
