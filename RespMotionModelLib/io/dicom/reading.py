"""Finding the series of frames in a folder of DICOM files."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import SimpleITK as sitk

from ...core.clock import Timing
from ...core.grid import Grid
from ...core.progress import Progress, reporting
from ...core.series import Series
from ...core.stacks import stack
from ...errors import RespMotionError
from .ordering import PHASE_KEYS, clock_of, frame_timing, ordered
from .slices import Slice, read_slices

T = TypeVar("T")

_NOT_A_PHASE = re.compile(
    r"(?<![a-z])(localizer|scout|mip|min-?ip|max-?ip|t-?maxip|ave-?ip|aip|ave|avg|average|mean)(?![a-z])", re.IGNORECASE
)
_CONTRASTS = ("EchoNumbers", "EchoTime", "DiffusionBValue", "StackID")


@dataclass(frozen=True)
class Choice:
    """One way to read the folder. `rank` is 2 for what changes over time, 1 for one volume, and else 0."""

    label: str
    rank: int
    read: Callable[[], Series]


class Inventory(NamedTuple):
    """The ways to read a folder, the numbers from 1 of the likeliest, and how many of its files hold no image."""

    choices: list[Choice]
    likeliest: list[int]
    files_without_an_image: int


def take_inventory(files: Sequence[Path], progress: Progress | None) -> Inventory:
    found = list(reporting(map(read_slices, files), len(files), progress, "Reading DICOM tags"))
    unique = {
        (image.tags.get("SOPInstanceUID", image.path), image.frame, image.grid): image
        for each in found
        for image in each
    }
    choices = _choices(_grouped(unique.values(), _stream))
    top = max((choice.rank for choice in choices), default=0)
    best = [number for number, choice in enumerate(choices, start=1) if choice.rank == top]
    return Inventory(choices, best, sum(not each for each in found))


def read_dicom(inventory: Inventory, choose: int | None) -> Series:
    """The one series over time in a folder, or the one numbered `choose`."""
    choices, best, others = inventory
    listing = [f"{number}: {choice.label}" for number, choice in enumerate(choices, start=1)]
    if (choose is None and len(best) > 1) or (choose is not None and not 1 <= choose <= len(choices)):
        raise RespMotionError("Pick one of these with --choose N or choose=N:\n  " + "\n  ".join(listing))
    number = choose or best[0]
    series = choices[number - 1].read()
    series.notes |= {
        "found": listing.pop(number - 1),
        "other_choices": listing,
        "files_without_an_image": others,
    }
    return series


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _stream(image: Slice) -> tuple[str | None, ...]:
    """Images of one series and one contrast. Echo and b-value are not time."""
    kind = [
        part
        for part in image.tags.get("ImageType", "").split("\\")[2:]
        if part in ("M", "P", "R", "I", "PHASE", "LOCALIZER")
    ]
    return image.tags.get("SeriesInstanceUID"), *map(image.tags.get, _CONTRASTS[:3]), *kind


def _orientation(image: Slice) -> Hashable:
    return image.grid.size, *(round(value, 3) for value in image.grid.direction)


def _position(image: Slice) -> Hashable:
    return _orientation(image), *(round(value, 1) for value in image.grid.origin)


def _name(stream: Sequence[Slice]) -> str:
    tags = stream[0].tags
    contrast = "".join(f", {name} {tags[name]}" for name in _CONTRASTS[:3] if name in tags)
    modality, number, words = (tags.get(name, "") for name in ("Modality", "SeriesNumber", "SeriesDescription"))
    return f"{modality} series {number} '{words}'{contrast}"


def _choices(streams: list[list[Slice]]) -> list[Choice]:
    streams.sort(key=lambda stream: (stream[0].number("SeriesNumber") or 0, _name(stream)))
    choices, still, cines = [], [], []
    for stream in streams:
        words = " ".join(stream[0].tags.get(name, "") for name in ("SeriesDescription", "ImageType"))
        places = _grouped(stream, _position)
        if len(places) == 1 and len(stream) > 1:
            cines.append(stream)
        elif len(places) < len(stream):
            choices += _over_time(stream, _name(stream))
        elif _NOT_A_PHASE.search(words):
            choices.append(
                Choice(f"{_name(stream)}, left out as no phase", 0, partial(_volumes, [[image] for image in stream]))
            )
        else:
            still.append(stream)
    for alike in _grouped(
        cines,
        lambda stream: (_orientation(stream[0]), stream[0].tags.get("SeriesDescription"), *_stream(stream[0])[1:]),
    ):
        if len({_position(stream[0]) for stream in alike}) == len(alike) > 3:  # a series for each position of one stack
            choices += _over_time(
                [image for stream in alike for image in stream], f"{len(alike)} series like {_name(alike[0])}"
            )
        else:
            choices += [choice for stream in alike for choice in _over_time(stream, _name(stream))]
    for alike in _grouped(still, _acquisition):
        label = _name(alike[0]) if len(alike) == 1 else f"{len(alike)} series like {_name(alike[0])}"
        choices.append(
            Choice(
                label,
                min(len(alike), 2),
                partial(_volumes, _grouped((image for stream in alike for image in stream), _position)),
            )
        )
    return choices


def _acquisition(stream: Sequence[Slice]) -> Hashable:
    """What series that are phases of one scan share: all but the numbers in their names."""
    first = stream[0]
    name = re.sub(r"\d+([.,]\d+)?|\b(in|ex)\w*|\W", "", first.tags.get("SeriesDescription", ""), flags=re.IGNORECASE)
    return name, _orientation(first), first.grid.spacing[:2], first.tags.get("FrameOfReferenceUID"), *_stream(first)[1:]


def _over_time(stream: list[Slice], name: str) -> list[Choice]:
    """The ways to read images that repeat their positions, the likeliest first."""
    stacks = _grouped(stream, lambda image: (_orientation(image), image.tags.get("StackID")))
    places = _grouped(stream, _position)
    as_slices = partial(_single_slices, stream)
    if len(stacks) > 1:
        interleaved = len(stacks) == len(places)
        planes = [
            Choice(
                f"{name}, {each[0].grid.plane_name} stack {number} alone",
                0 if interleaved else 2,
                _over_time(each, name)[0].read,
            )
            for number, each in enumerate(stacks, start=1)
        ]
        return [Choice(f"{name}, {len(stacks)} interleaved planes", 2, as_slices), *planes] if interleaved else planes
    if len(places) == 1:
        return [Choice(f"{name}, a cine", 2, partial(_volumes, places))]
    phased = any(len({key(image) for image in places[0]}) > 1 for key in PHASE_KEYS.values())
    even = len(set(map(len, places))) == 1
    unsorted = _one_position_after_another(stream, places, by_number=not even) and not (phased and even)
    return [
        Choice(f"{name}, as volumes", 0 if unsorted else 2, partial(_volumes, places)),
        Choice(f"{name}, as unsorted slices", 2 if unsorted else 0, as_slices),
    ]


def _one_position_after_another(stream: list[Slice], places: list[list[Slice]], *, by_number: bool) -> bool:
    """Whether each position was finished before the next. Without times, only clearly unequal counts show that."""
    clock = clock_of(stream)
    if clock is None:
        return by_number and len(set(map(len, places))) > 2
    times = dict(zip(stream, clock, strict=True))
    spans = sorted((min(map(times.__getitem__, place)), max(map(times.__getitem__, place))) for place in places)
    return all(start < end for start, end in spans) and all(earlier[1] < later[0] for earlier, later in pairwise(spans))


def _volumes(places: list[list[Slice]]) -> Series:
    grid, layers = stack([place[0].grid for place in places])
    counts = list(map(len, places))
    if min(counts) < max(counts) or grid.size[2] < len(places):
        short = places[int(np.argmin(counts))][0].grid.origin
        raise RespMotionError(
            f"Most positions have {max(counts)} images, but that at {short} has {min(counts)}. "
            "A slice is missing: export the series again."
        )
    columns, tag = ordered([places[n] for n in np.argsort(layers)])
    frames = list(zip(*columns, strict=True))
    series = Series.on_demand(lambda index: _image(frames[index], grid), len(frames), *frame_timing(frames))
    series.notes["ordered_by"] = tag
    return series


def _single_slices(stream: list[Slice]) -> Series:
    (slices,), tag = ordered([stream], clock_first=True)
    clock = clock_of(slices)
    timing = Timing() if clock is None else Timing(clock - clock.min(), None, clock.min())
    series = Series.on_demand(lambda index: _image([slices[index]], slices[index].grid), len(slices), *timing)
    series.notes["ordered_by"] = tag
    return series


def _image(slices: Sequence[Slice], grid: Grid) -> sitk.Image:
    voxels = np.stack([image.pixels() for image in slices])
    if voxels.dtype == np.int32 and -(2**15) <= voxels.min() <= voxels.max() < 2**15:
        voxels = voxels.astype(np.int16)
    return grid.image(voxels.astype(np.float32) if voxels.dtype == np.float64 else voxels)
