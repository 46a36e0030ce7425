"""The ways in which a folder's slices can be read as frames."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ...core.stacks import stack
from ...errors import RespMotionError
from .clocks import clock_of
from .headers import DESCRIPTORS
from .inventory import SCANS
from .joining import Stream, scans_among
from .ordering import PHASE_KEYS, timed_keys, unnamed_parts
from .places import Places, grouped
from .slices import Slice

_FEWEST_IN_STACK = 4  # series of one position each; fewer are a stack only if they share their times
_FEWEST_MOMENTS, _SHORTEST_FIT = 12, 10.0  # and seconds, of slices that a model could be fitted to
_OF_ORIENTATION = ("EchoTime", "SequenceName", "SliceThickness")  # descriptors that may change with the plane


class Rank(IntEnum):
    """How likely it is that a choice is what the user wants. One is taken unasked if it outranks all others."""

    ASIDE = 0
    """Another reading of images that are offered already, or images that are no scan."""
    SLICE = 1
    VOLUME = 2
    OVER_TIME = 3


@dataclass(frozen=True)
class Choice:
    """One way to read the folder. Each part gives one frame or more: volumes, or with `as_slices` each slice alone."""

    label: str
    rank: Rank
    parts: Sequence[list[list[Slice]]]
    """Each holds the slices at each of its positions."""
    as_slices: bool = False

    @property
    def slices(self) -> Iterator[Slice]:
        return (image for part in self.parts for place in part for image in place)


def choices_among(slices: Sequence[Slice]) -> list[Choice]:
    """Series over time first, then cines, then volumes, and last any further unsorted slices. All labels differ."""
    if not slices:
        return []
    places, repeating, single, still = Places(slices), list[Stream](), list[Stream](), list[Stream]()
    for stream in (streams := _streams(slices, places)):
        count = len(places.of(stream))
        (single if count == 1 else repeating if count < len(stream) else still).append(stream)
    choices = [choice for stream in repeating for choice in _over_time([stream], places)]
    for alike in grouped(single, _likeness(places)):
        choices += _of_single_positions(alike, places)
    volumes = [part for stream in still for part in grouped(stream, places.shape)]
    choices += _of_volumes(volumes, places)
    has_scans = any(_is_scan(choice) for choice in choices)
    choices = [each if _is_scan(each) else _no_scan(each, has_scans=has_scans) for each in choices]
    return _with_labels_that_differ(choices + _of_unsorted_slices(streams, choices, places))


def _of_unsorted_slices(streams: list[Stream], offered: list[Choice], places: Places) -> list[Choice]:
    """The series of one contrast together, and each of mixed orientations alone, unless they are offered so already."""
    names = [name for name in DESCRIPTORS if name not in _OF_ORIENTATION]
    scans = [stream for stream in streams if _is_scan(Choice("", Rank.ASIDE, [places.of(stream)]))]
    groups = grouped(scans, lambda stream: tuple(map(stream[0].tags.get, names)))
    groups += [[each] for group in groups if len(group) > 1 for each in group if _is_mixed(each)]
    known = {frozenset(choice.slices) for choice in offered if choice.as_slices}
    return [
        Choice(f"{_name(group)}, as unsorted slices", Rank.ASIDE, [places.of(slices)], as_slices=True)
        for group in groups
        if frozenset(slices := _joined(group)) not in known and _could_be_fitted(slices, len(group), places)
    ]


def _is_mixed(slices: Stream) -> bool:
    normals = np.array([image.grid.axes[:, 2] for image in slices])
    return bool(np.abs(normals @ normals[0]).min() < 0.995)


def _could_be_fitted(slices: Stream, series: int, places: Places) -> bool:
    """Whether the slices came one at a time over several breaths. Without a clock, only one mixed series is likely."""
    if len(slices) < _FEWEST_MOMENTS or len(places.of(slices)) < _FEWEST_IN_STACK:
        return False
    if (clock := clock_of(slices)) is None:
        return series == 1 and _is_mixed(slices)
    return bool(len(set(clock)) >= max(_FEWEST_MOMENTS, len(slices) / 2) and np.ptp(clock) >= _SHORTEST_FIT)


def _streams(slices: Sequence[Slice], places: Places) -> list[Stream]:
    """Each series, split by whatever describes its images and differs between two at one position."""
    streams = []
    for series in grouped(slices, lambda image: image.tags.get("SeriesInstanceUID")):
        described = {image: tuple(map(image.tags.get, DESCRIPTORS)) for image in series}
        kinds = {frozenset(map(described.__getitem__, place)) for place in places.of(series)}
        varying = [n for n in range(len(DESCRIPTORS)) if any(len({kind[n] for kind in each}) > 1 for each in kinds)]
        for contrast in grouped(series, lambda image, by=varying, of=described: tuple(of[image][n] for n in by)):  # type: ignore[misc]
            for kind in grouped(contrast, lambda image: (_is_localiser(image), image.tags.get("SOPClassUID") in SCANS)):
                at_each = places.of(kind)
                streams += unnamed_parts(at_each) if len(at_each) < len(kind) else [kind]
    return sorted(streams, key=lambda stream: (stream[0].number("SeriesNumber") or 0, _described(stream[0])))


def _described(image: Slice) -> tuple[str, ...]:
    return tuple(image.tags.get(name, "") for name in DESCRIPTORS)


def _likeness(places: Places) -> Callable[[Stream], Hashable]:
    """What all series of one scan share."""
    return lambda stream: (_described(stream[0]), places.shape(stream[0]), stream[0].tags.get("SOPClassUID"))


def _is_localiser(image: Slice) -> bool:
    return "LOCALIZER" in image.tags.get("ImageType", "")


def _is_scan(choice: Choice) -> bool:
    """Not localisers, screen captures, or the pages of a dose report, which CT scanners store at one position."""
    image = next(choice.slices)
    is_page = "SECONDARY" in image.tags.get("ImageType", "") and image.tags.get("Modality") != "MR"
    return (
        image.tags.get("SOPClassUID") in SCANS
        and not _is_localiser(image)
        and not (is_page and len(choice.parts[0]) == 1)
    )


def _no_scan(choice: Choice, *, has_scans: bool) -> Choice:
    """Captures that are alone, fill a volume or have an acquisition clock may be a scan that was relabelled."""
    slices = list(choice.slices)
    is_likely = len(choice.parts[0]) > 1 or (len(slices) > 9 and clock_of(slices) is not None)
    if is_likely and not has_scans and not _is_localiser(slices[0]):
        return choice
    return replace(choice, label=f"{choice.label}; a localiser, a report or a screen capture", rank=Rank.ASIDE)


def _name(streams: Sequence[Stream]) -> str:
    tags = streams[0][0].tags
    modality, number, words = (tags.get(name, "") for name in ("Modality", "SeriesNumber", "SeriesDescription"))
    return f"{len(streams)} series like " * (len(streams) > 1) + f"{modality} series {number} '{words}'"


def _joined(streams: Sequence[Stream]) -> list[Slice]:
    return [image for stream in streams for image in stream]


def _of_volumes(streams: list[Stream], places: Places) -> list[Choice]:
    """Scans with a series for each frame, the volumes that are left, and those volumes as the frames of one series."""
    choices, alone = [], []
    for alike in grouped(streams, _likeness(places)):
        scans, rest = scans_among(alike)
        choices += [Choice(_name(scan), Rank.OVER_TIME, [places.of(_joined(scan))]) for scan in scans]
        alone += rest
    for stream in alone:
        rank = Rank.VOLUME if len(stream) > 1 else Rank.SLICE
        choices.append(
            Choice(f"{_name([stream])}, one {'volume' if len(stream) > 1 else 'slice'}", rank, [places.of(stream)])
        )
    choices.sort(key=lambda choice: next(choice.slices).number("SeriesNumber") or 0)
    volumes = sorted((each for each in alone if len(each) > 1), key=lambda each: each[0].number("SeriesNumber") or 0)
    for related in grouped(volumes, lambda each: tuple(map(each[0].tags.get, ("Modality", "FrameOfReferenceUID")))):
        if len(related) > 1:
            numbers = ", ".join(stream[0].tags.get("SeriesNumber", "") for stream in related)
            label = (
                f"{related[0][0].tags.get('Modality')} series {numbers} as frames, though nothing says that they are"
            )
            choices.append(Choice(label, Rank.ASIDE, [places.of(stream) for stream in related]))
    return choices


def _of_single_positions(streams: list[Stream], places: Places) -> list[Choice]:
    """Alike series of one position each: cines of their own, the slices of one stack, or the frames of one cine."""
    positions = places.of(_joined(streams))
    if len(positions) == 1 and all(len(stream) == 1 for stream in streams):
        scans, rest = scans_among(streams)
        return [each for scan in [*scans, *([stream] for stream in rest)] for each in _over_time(scan, places)]
    choices = []
    for together in [streams] if _is_stack(streams, positions) else grouped(streams, _moments):
        is_stack = _is_stack(together, places.of(_joined(together)))
        choices += _over_time(together, places) if is_stack else []
        if not is_stack or len(together) < _FEWEST_IN_STACK:
            singles = (each for stream in together for each in _over_time([stream], places))
            choices += [replace(each, rank=Rank.ASIDE) if is_stack else each for each in singles]
    return choices


def _moments(stream: Stream) -> Hashable:
    """Its times or phases, by the first evidence of any."""
    return next((values for _, key in timed_keys(stream) if len(values := frozenset(map(key, stream))) > 1), id(stream))


def _is_stack(streams: list[Stream], positions: list[list[Slice]]) -> bool:
    if len(positions) == 1 or (len(positions) < len(streams) and any(len(stream) > 1 for stream in streams)):
        return False
    if len(set(map(_moments, streams))) == 1:
        return True
    try:
        stack([position[0].grid for position in positions])
    except RespMotionError:  # a missing position is then named, where the series have one name
        return (
            len(positions) >= _FEWEST_IN_STACK and len({each[0].tags.get("SeriesDescription") for each in streams}) == 1
        )
    return len(positions) >= _FEWEST_IN_STACK or _overlap_in_time(streams)


def _spans(groups: Sequence[Sequence[Slice]]) -> list[tuple[float, float]] | None:
    """When each group began and ended, in order."""
    times = clock_of([image for group in groups for image in group])
    if times is None:
        return None
    return sorted((part.min(), part.max()) for part in np.split(times, np.cumsum([*map(len, groups)])[:-1]))


def _overlap_in_time(streams: list[Stream]) -> bool:
    spans = _spans(streams)
    return spans is not None and spans[-1][0] < min(end for _, end in spans)


def _over_time(streams: Sequence[Stream], places: Places) -> list[Choice]:
    """The ways to read images that repeat their positions, the likeliest first."""
    slices, name = _joined(streams), _name(streams)
    stacks = grouped(
        slices, lambda image: (places.shape(image), image.tags.get("StackID") if len(streams) == 1 else "")
    )
    positions = places.of(slices)
    if len(positions) == len(slices):
        return [Choice(name, Rank.VOLUME if len(slices) > 1 else Rank.SLICE, [positions])]
    if len(stacks) > 1:
        interleaved = len(stacks) == len(positions)
        planes = [
            replace(
                first,
                label=f"{name}, {each[0].grid.plane_name} stack {number} alone",
                rank=Rank.ASIDE if interleaved else first.rank,
            )
            for number, each in enumerate(stacks, start=1)
            for first in _over_time([each], places)[:1]
        ]
        together = Choice(f"{name}, {len(stacks)} interleaved planes", Rank.OVER_TIME, [positions], as_slices=True)
        return [together, *planes] if interleaved else planes
    if len(positions) == 1:
        return [Choice(f"{name}, a cine", Rank.OVER_TIME, [positions])]
    phased = any(len({key(image) for image in positions[0]}) > 1 for key in PHASE_KEYS.values())
    even = len(set(map(len, positions))) == 1
    unsorted = _one_position_after_another(positions) and not (phased and even)
    ranks = (Rank.ASIDE, Rank.OVER_TIME) if unsorted else (Rank.OVER_TIME, Rank.ASIDE)
    return [
        Choice(f"{name}, as volumes", ranks[0], [positions]),
        Choice(f"{name}, as unsorted slices", ranks[1], [positions], as_slices=True),
    ]


def _one_position_after_another(positions: list[list[Slice]]) -> bool:
    """Whether some positions were finished before others began. Without times, only unequal counts show that."""
    spans = _spans(positions)
    if spans is None:
        return len(set(map(len, positions))) > 2
    starts, ends = np.transpose(spans)
    return bool(np.all(starts < ends) and np.any(np.maximum.accumulate(ends)[:-1] < starts[1:]))


def _with_labels_that_differ(choices: list[Choice]) -> list[Choice]:
    """Labels that are equal, or of one series number, also get what tells their images apart, or else a number."""
    labels = {id(choice): choice.label for choice in choices}
    for rivals in grouped(choices, lambda choice: next(choice.slices).tags.get("SeriesDescription")):
        tags = [next(choice.slices).tags for choice in rivals]
        names = [name for name in DESCRIPTORS if len({each.get(name) for each in tags}) > 1 and "UID" not in name]
        for choice, each in zip(rivals, tags, strict=True):
            labels[id(choice)] += "".join(f", {name} {each[name]}" for name in names if name in each)
    for twins in grouped(choices, lambda choice: labels[id(choice)]):
        for number, choice in enumerate(twins if len(twins) > 1 else (), start=1):
            labels[id(choice)] += f" (set {number} of {len(twins)})"
    return [replace(choice, label=labels[id(choice)]) for choice in choices]
