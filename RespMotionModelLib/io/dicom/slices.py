"""From classic, enhanced and mosaic DICOM images to slices: where each lies, and what could tell it apart."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from ...core.grid import Grid
from ...errors import RespMotionError
from .headers import KEYWORDS, Header, as_text
from .mosaics import mosaic_tiles

# Enhanced files' names for what classic ones hold.
_ALIASES = {
    "TemporalPositionIndex": "TemporalPositionIdentifier",
    "FrameAcquisitionDateTime": "AcquisitionDateTime",
    "FrameAcquisitionDuration": "ActualFrameDuration",
    "FrameAcquisitionNumber": "AcquisitionNumber",
    "FrameComments": "ImageComments",
    "EffectiveEchoTime": "EchoTime",
    "InversionTimes": "InversionTime",
    "NominalCardiacTriggerDelayTime": "TriggerTime",
    "FrameType": "ImageType",
    **{name: name for name in KEYWORDS if not name.startswith(("SOP", "Series"))},
}


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of a file, or one tile of a mosaic. `tags` holds text by keyword.

    `offset` is where the file's pixels start, if they are stored plainly. `tile` is the slice's rows and columns in the
    frame. `damage` says why its pixels cannot be read.
    """

    path: Path
    tags: dict[str, str]
    offset: int | None = None
    frame: int = 0
    tile: tuple[slice, slice] | None = None
    damage: str = ""

    def number(self, keyword: str) -> float | None:
        try:
            return float(self.tags[keyword].split("\\")[0])
        except (KeyError, ValueError):
            return None

    @property
    def geometry(self) -> tuple[Any, ...]:
        """All that `grid` is made from, which is far quicker to compare."""
        tags = self.tags
        size = (
            (tags["Columns"], tags["Rows"])
            if self.tile is None
            else (part.stop - part.start for part in self.tile[::-1])
        )
        place = tags["PixelSpacing"], tags["ImageOrientationPatient"], tags["ImagePositionPatient"]
        return *size, *place, abs(self.number("SliceThickness") or 1.0)

    @property
    def grid(self) -> Grid:
        return _grid(*self.geometry)


@functools.lru_cache(maxsize=8192)
def _grid(columns: str, rows: str, spacing: str, orientation: str, position: str, thickness: float) -> Grid:
    between_rows, between_columns = map(float, spacing.split("\\"))
    origin = tuple(map(float, position.split("\\")))
    return Grid((int(columns), int(rows), 1), (between_columns, between_rows, thickness), origin, _axes(orientation))


@functools.lru_cache(maxsize=64)
def _axes(orientation: str) -> tuple[float, ...]:
    across, down = np.array(orientation.split("\\"), float).reshape(2, 3)
    return tuple(np.c_[across, down, np.cross(across, down)].ravel().tolist())


def slices_in(path: Path, header: Header, offset: int | None, damage: str) -> list[Slice]:
    """Raises RespMotionError with the name of the form, if its slices have no place in the patient."""
    whole, count = Slice(path, header.tags, offset, damage=damage), int(header.tags.get("NumberOfFrames") or 1)
    if header.is_enhanced:
        dataset = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        shared = header.tags | dict(_flattened(dataset.get("SharedFunctionalGroupsSequence", [])))
        if len(groups := dataset.PerFrameFunctionalGroupsSequence) != count:
            raise ValueError(f"it describes {len(groups)} of {count} frames")
        slices = [
            replace(whole, frame=frame, tags=shared | dict(_flattened([each]))) for frame, each in enumerate(groups)
        ]
    elif count > 1:
        raise RespMotionError("has many frames, but no position for each")
    else:
        slices = [whole]
    try:
        grids = [each.grid for each in slices]
    except (KeyError, ValueError) as error:
        raise RespMotionError("has no position, orientation or pixel spacing in the patient") from error
    if "MOSAIC" not in header.tags.get("ImageType", ""):
        return slices
    return [
        replace(whole, tile=tile, tags=header.tags | {"ImagePositionPatient": as_text(position.tolist())})
        for tile, position in mosaic_tiles(path, header.tags, grids[0])
    ]


def _flattened(items: Any) -> Iterator[tuple[str, str]]:
    """The attributes of functional groups, under their classic names."""
    for item in items:
        for element in item:
            if element.VR == "SQ" and not element.is_private:
                yield from _flattened(element.value)
            elif element.keyword in _ALIASES and element.VM:
                yield _ALIASES[element.keyword], as_text(element.value)
