"""From a folder of DICOM files to one series of frames."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ...core.clock import Timing
from ...core.grid import Grid
from ...core.series import Series
from ...core.stacks import stack
from ...errors import RespMotionError
from ..images import MOST_VOXELS
from .choices import Choice, Rank, choices_among
from .clocks import clock_of, frame_timing
from .decay import pet_factors
from .inventory import Inventory, names_of
from .ordering import are_phases, by_number, ordered
from .pixels import pixels_of
from .slices import Slice


class Scan(NamedTuple):
    """The slices of each frame from the first along k, each frame's grid, their timing, and how they were found."""

    frames: list[Sequence[Slice]]
    grids: list[Grid]
    timing: Timing
    notes: dict[str, object]


def likeliest(choices: Sequence[Choice]) -> list[int]:
    """The numbers, from 1, of the choices that outrank the others."""
    top = max((choice.rank for choice in choices), default=Rank.ASIDE)
    return [number for number, choice in enumerate(choices, start=1) if choice.rank == top]


def chosen_scan(inventory: Inventory, choose: int | None) -> Scan:
    """The one series over time among some slices, or the one numbered `choose`."""
    choices = choices_among(inventory.slices)
    best, listing = likeliest(choices), [f"{number}: {each.label}" for number, each in enumerate(choices, start=1)]
    in_doubt = len(best) > 1 or choices[best[0] - 1].rank == Rank.ASIDE
    if (choose is None and in_doubt) or (choose is not None and not 1 <= choose <= len(choices)):
        raise RespMotionError("Pick one of these with --choose N or choose=N:\n  " + "\n  ".join(listing))
    number = choose or best[0]
    choice = choices[number - 1]
    _require_whole(choice, inventory)
    scan = scan_of(choice)
    scan.notes.update(
        found=listing.pop(number - 1),
        other_choices=listing,
        files_without_an_image=sum(map(len, inventory.left_out.values())),
        left_out=inventory.reasons(),
    )
    return scan


def scan_of(choice: Choice) -> Scan:
    return _single_slices(choice) if choice.as_slices else _volumes(choice.parts)


def series_of_scan(scan: Scan) -> Series:
    factors, notes = np.ones(len(scan.frames)), dict(scan.notes)
    if (tags := scan.frames[0][0].tags).get("Modality") == "PT":
        factors, words = pet_factors(scan.frames, scan.timing)
        notes |= {name: text for name, text in (("units", tags.get("Units")), ("rescaled", words)) if text}
    series = Series.on_demand(
        lambda index: _image(scan.frames[index], scan.grids[index], factors[index]), len(scan.frames), *scan.timing
    )
    series.notes |= notes
    return series


def _require_whole(choice: Choice, inventory: Inventory) -> None:
    """Refuse a damaged image, and a gap in the images' numbers that an unreadable file beside them would fill."""
    slices = list(choice.slices)
    if damaged := next((image for image in slices if image.damage), None):
        raise RespMotionError(f"{damaged.path} is truncated or damaged ({damaged.damage}). Copy or export it again.")
    folders = {image.path.parent for image in slices} if inventory.unreadable else set[Path]()
    if beside := [path for path in inventory.unreadable if path.parent in folders]:
        series = {image.tags.get("SeriesInstanceUID") for image in slices}
        for each in series:
            members = (image for image in inventory.slices if image.tags.get("SeriesInstanceUID") == each)
            steps = np.diff(np.unique([image.number("InstanceNumber") or 0 for image in members]))
            if len(steps) and 0 < np.count_nonzero(steps > steps.min()) <= len(beside):
                raise RespMotionError(
                    f"An image is missing from the series, and {names_of(beside)} in {beside[0].parent} is "
                    "empty, truncated or damaged. Copy or export the series again."
                )
        logging.getLogger(__name__).warning("Left out %s: empty, truncated or damaged.", names_of(beside))


def _volumes(parts: Sequence[list[list[Slice]]]) -> Scan:
    frames, grids, key = list[Sequence[Slice]](), list[Grid](), "SeriesNumber"
    for places in parts:
        grid, layers = stack([place[0].grid for place in places])
        counts = list(map(len, places))
        if min(counts) < max(counts) or grid.size[2] < len(places):
            short = places[int(np.argmin(counts))][0].grid.origin
            raise RespMotionError(
                f"Most positions have {max(counts)} images, but that at {short} has {min(counts)}. "
                "A slice is missing: export the series again."
            )
        if grid.count > MOST_VOXELS:
            raise RespMotionError(f"A frame has {grid}, and the limit is {MOST_VOXELS:,} voxels.")
        columns = [places[n] for n in np.argsort(layers)]
        if counts[0] > 1:
            columns, key = ordered(columns)
        frames, grids = frames + list(zip(*columns, strict=True)), grids + [grid] * counts[0]
    timing = frame_timing(frames, are_phases=are_phases([frame[0] for frame in frames]))
    return Scan(frames, grids, timing, {"ordered_by": key} if len(frames) > 1 else {})


def _single_slices(choice: Choice) -> Scan:
    slices = list(choice.slices)
    clock, key = clock_of(slices), "AcquisitionTime"
    if clock is None:
        (slices,), key = ordered([slices])
    else:  # the slices of a slab share their time
        order = np.lexsort(np.array([[by_number(image) or 0 for image in slices], clock]))
        slices, clock = [slices[n] for n in order], clock[order]
    timing = Timing() if clock is None else Timing(clock - clock.min(), None, clock.min())
    return Scan([[image] for image in slices], [image.grid for image in slices], timing, {"ordered_by": key})


def _image(slices: Sequence[Slice], grid: Grid, factor: float) -> sitk.Image:
    voxels = np.stack([pixels_of(image) for image in slices])
    if voxels.dtype == np.int32 and -(2**15) <= voxels.min() <= voxels.max() < 2**15:
        voxels = voxels.astype(np.int16)
    return grid.image((voxels * factor).astype(np.float32) if voxels.dtype == np.float64 or factor != 1 else voxels)
