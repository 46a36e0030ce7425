"""Which DICOM series are the frames of one scan. They must be alike already; this looks for evidence of time."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from .clocks import CLOCKS, times_by
from .ordering import IN_TEXT, PHASE_KEYS, Key, stated_phase
from .places import grouped
from .slices import Slice

Stream = list[Slice]
"""The images of one series and one contrast."""

_PAUSE = 60.0  # seconds, beyond which a new scan has begun
_UNEVEN = 3.0  # the longest step of a dynamic scan, over the usual one


def scans_among(streams: list[Stream]) -> tuple[list[list[Stream]], list[Stream]]:
    """Of alike volumes: the sets that are phases or moments of one scan, and those that are left."""
    scans: list[list[Stream]] = []
    for find in (*(_by_phase(name, key) for name, key in PHASE_KEYS.items()), _by_clock):
        found = list(find(streams))
        taken = {id(stream) for scan in found for stream in scan}
        scans, streams = scans + found, [stream for stream in streams if id(stream) not in taken]
    return scans, streams


def _by_phase(name: str, key: Key) -> Callable[[list[Stream]], Iterator[list[Stream]]]:
    def find(streams: list[Stream]) -> Iterator[list[Stream]]:
        phased = [stream for stream in streams if key(stream[0]) is not None and key(stream[0]) == key(stream[-1])]
        for scan in _without_repeats(phased, key):
            values = [key(stream[0]) for stream in scan]
            is_clear = name != IN_TEXT or len(scan) > 2 or 0 in values or all(stated_phase(each[0])[1] for each in scan)
            if len(scan) > 1 and is_clear:
                yield scan

    return find


def _without_repeats(streams: list[Stream], key: Key) -> list[list[Stream]]:
    """Where a phase comes more than once, there are several scans: told apart by name, by time, or else by order."""
    repeats = max(Counter(key(stream[0]) for stream in streams).values(), default=1)
    if repeats == 1:
        return [streams]
    sessions = dict(zip(map(id, streams), _sessions(streams), strict=True))
    partitions: tuple[Callable[[Stream], Hashable], ...] = (
        _words,
        lambda stream: re.sub(r"[\d.,]+\s*%|\b(in|ex)\w*", "", _name(stream)),
        lambda stream: sessions[id(stream)],
    )
    for partition in partitions:
        scans = grouped(streams, partition)
        is_whole = len(scans) == repeats or all(len(scan) > 1 for scan in scans)
        if is_whole and all(len({key(stream[0]) for stream in scan}) == len(scan) for scan in scans):
            return scans
    seen = Counter[float | None]()

    def occurrence(stream: Stream) -> int:
        seen[key(stream[0])] += 1
        return seen[key(stream[0])]

    return grouped(sorted(streams, key=lambda stream: sessions[id(stream)]), occurrence)


def _sessions(streams: Sequence[Stream], clock: str = "Acquisition") -> list[int]:
    """For each series, how many pauses came before it."""
    times = times_by([stream[0] for stream in streams], clock)
    if times is None:
        return [0] * len(streams)
    steps = np.sort(times)
    return list(np.searchsorted(steps[1:][np.diff(steps) > _PAUSE], times, side="right").tolist())


def _by_clock(streams: list[Stream]) -> Iterator[list[Stream]]:
    """Three or more series of one name, one after another at a steady pace.

    Names may count the moments. But reconstructions of one scan have names like that too, and they follow each other on
    every clock but the acquisition's.
    """
    for named in grouped(streams, _words):
        clocks = CLOCKS if len(set(map(_name, named))) == 1 else CLOCKS[:2]
        for clock in clocks if len(named) > 2 else ():
            runs = [named] if _follow_on(named, clock) else _runs(named, clock)
            if runs := [run for run in runs if len(run) > 2 and _follow_on(run, clock)]:
                yield from runs
                break


def _runs(streams: list[Stream], clock: str) -> list[list[Stream]]:
    sessions = dict(zip(map(id, streams), _sessions(streams, clock), strict=True))
    return grouped(streams, lambda stream: sessions[id(stream)])


def _follow_on(streams: list[Stream], clock: str) -> bool:
    times = times_by([image for stream in streams for image in stream], clock)
    if times is None:
        return False
    parts = np.split(times, np.cumsum([len(stream) for stream in streams])[:-1])
    starts, ends = np.array(sorted((part.min(), part.max()) for part in parts)).T
    steps = np.diff(starts)
    if durations := [
        (stream[0].number("ActualFrameDuration") or 0) / 1000
        for stream in streams
        if stream[0].tags.get("Modality") == "PT"
    ]:
        return bool(steps.min() > 0 and steps.max() <= max(durations) + _PAUSE)
    is_steady = steps.min() > 0 and steps.max() <= min(_PAUSE, _UNEVEN * np.median(steps))
    return bool(is_steady and np.all(ends[:-1] <= starts[1:]))


def _name(stream: Stream) -> str:
    return stream[0].tags.get("SeriesDescription", "").lower()


def _words(stream: Stream) -> str:
    return re.sub(r"\b(in|ex)\w*|[\W\d_]", "", _name(stream))
