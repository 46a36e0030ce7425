"""From classic and enhanced DICOM files to slices: where each lies, what could tell it apart, and its pixels."""

import contextlib
import functools
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.errors import InvalidDicomError

from ...core.clock import DAY
from ...core.grid import Array, Grid
from ...errors import RespMotionError
from ..images import MOST_COMPRESSION, itk_errors

_TEXTS = (
    "SeriesInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID", "SeriesNumber", "SeriesDescription", "ImageComments",
    "ImageType", "Modality", "ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness",
    "RescaleSlope", "RescaleIntercept", "NumberOfFrames", "InstanceNumber", "TemporalPositionIdentifier",
    "TriggerTime", "EchoTime", "EchoNumbers", "AcquisitionDate", "AcquisitionTime", "AcquisitionDateTime",
    "FrameReferenceTime", "ActualFrameDuration", "SeriesTime",
)  # fmt: skip
_SHORTS = ("Rows", "Columns", "BitsAllocated", "BitsStored", "PixelRepresentation", "SamplesPerPixel")
_OTHERS = ("NominalPercentageOfRespiratoryPhase", "DiffusionBValue")
_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")

# Enhanced files' names for what classic ones hold.
_ALIASES = {
    "TemporalPositionIndex": "TemporalPositionIdentifier",
    "FrameAcquisitionDateTime": "AcquisitionDateTime",
    "EffectiveEchoTime": "EchoTime",
    "NominalCardiacTriggerDelayTime": "TriggerTime",
    "FrameType": "ImageType",
    "StackID": "StackID",
    **{name: name for name in (*_TEXTS, *_OTHERS) if not name.startswith(("SOP", "Series"))},
}
_TAGS: dict[str, Any] = {name: pydicom.tag.Tag(name) for name in (*_TEXTS, *_SHORTS, *_OTHERS, *_GROUPS, "PixelData")}
_PLAIN_SYNTAXES = (pydicom.uid.ImplicitVRLittleEndian, pydicom.uid.ExplicitVRLittleEndian)


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of a file. `tags` holds text by keyword, and `offset` is where its pixels start, if uncompressed."""

    path: Path
    frame: int
    tags: dict[str, str]
    offset: int | None

    def number(self, keyword: str) -> float | None:
        try:
            return float(self.tags[keyword].split("\\")[0])
        except (KeyError, ValueError):
            return None

    @functools.cached_property
    def grid(self) -> Grid:
        try:
            keys = ("Columns", "Rows", "PixelSpacing", "ImageOrientationPatient", "ImagePositionPatient")
            return _grid(*(self.tags[key] for key in keys), abs(self.number("SliceThickness") or 1.0))
        except (KeyError, ValueError) as error:
            raise RespMotionError(
                f"{self.path} has no usable position, orientation or pixel spacing ({error})."
            ) from error

    @functools.cached_property
    def clock(self) -> float | None:
        """Seconds since some midnight."""
        stamp = self.tags.get("AcquisitionDateTime", "").replace("-", "+").split("+")[0]
        day, time = (
            (stamp[:8], stamp[8:])
            if len(stamp) > 8
            else (self.tags.get("AcquisitionDate", ""), self.tags.get("AcquisitionTime", ""))
        )
        if (seconds := time_of_day(time)) is not None:
            with contextlib.suppress(ValueError):
                seconds += DAY * (date.fromisoformat(day) - date(2020, 1, 1)).days
        return seconds

    def pixels(self) -> Array:
        """[row, column], rescaled. Whole numbers stay whole unless a slope or PET calls for floats."""
        rows, columns, bits, stored, signed = (int(self.tags[name]) for name in _SHORTS[:5])
        slope, intercept = self.number("RescaleSlope") or 1.0, self.number("RescaleIntercept") or 0.0
        if self.offset is None:
            values = _decoded(self.path, self.path.stat().st_mtime_ns).reshape(-1, rows, columns)[self.frame]
        else:
            count = rows * columns
            values = np.fromfile(
                self.path, f"<{'ui'[signed]}{bits // 8}", count, offset=self.offset + self.frame * count * bits // 8
            )
            values = (values.reshape(rows, columns) << (bits - stored)) >> (bits - stored)
        if self.offset is not None and (slope != 1 or intercept % 1):
            return values * np.float32(slope) + np.float32(intercept)
        if self.offset is not None and intercept:
            values = values.astype(np.int32) + int(intercept)
        return values.astype(np.float32) if self.tags.get("Modality") == "PT" else values


def time_of_day(text: str) -> float | None:
    """The seconds since midnight of a DICOM time, HHMMSS.FFFFFF."""
    digits = text.replace(":", "")
    try:
        return 3600 * int(digits[:2]) + 60 * int(digits[2:4] or 0) + float(digits[4:] or 0)
    except ValueError:
        return None


@functools.lru_cache(maxsize=4096)
def _grid(columns: str, rows: str, spacing: str, orientation: str, position: str, thickness: float) -> Grid:
    across, down = np.array(orientation.split("\\"), float).reshape(2, 3)
    between_rows, between_columns = map(float, spacing.split("\\"))
    axes = np.c_[across, down, np.cross(across, down)]
    return Grid(
        (int(columns), int(rows), 1),
        (between_columns, between_rows, thickness),
        tuple(map(float, position.split("\\"))),
        tuple(axes.ravel()),
    )


@functools.lru_cache(maxsize=4)
def _decoded(path: Path, _modified: int) -> Array:
    """Compressed pixels, which ITK decodes and rescales."""
    with itk_errors(f"decode {path}", "Export it uncompressed."):
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))


def read_slices(path: Path) -> list[Slice]:
    """The slices in a file; none if it is not DICOM, or is DICOM that holds no grey image with a position."""
    try:
        dataset = pydicom.dcmread(path, defer_size=1024, specific_tags=list(_TAGS.values()))
        return _slices(path, dataset)
    except InvalidDicomError:
        return []
    except (
        OSError,
        EOFError,
        struct.error,
        KeyError,
        ValueError,
        AttributeError,
        NotImplementedError,
        pydicom.errors.BytesLengthException,
    ) as error:
        raise RespMotionError(f"{path} is truncated or damaged ({error}). Copy or export it again.") from error


def _slices(path: Path, dataset: Any) -> list[Slice]:
    raw = dict(dataset.items())  # as bytes, since pydicom's conversions take longer than all the rest
    if _TAGS["PixelData"] not in raw:
        if "Image Storage" in dataset.file_meta.MediaStorageSOPClassUID.name:
            raise ValueError("an image without pixels")
        return []
    tags = {
        name: value.decode("latin-1").strip(" \0")
        for name in _TEXTS
        if _TAGS[name] in raw and (value := raw[_TAGS[name]].value)
    }
    order: Any = "little" if raw[_TAGS["Rows"]].is_little_endian else "big"
    tags |= {name: str(int.from_bytes(raw[_TAGS[name]].value, order)) for name in _SHORTS}
    tags |= {name: str(dataset[name].value) for name in _OTHERS if _TAGS[name] in raw}
    count, plain = int(tags.get("NumberOfFrames") or 1), dataset.file_meta.TransferSyntaxUID in _PLAIN_SYNTAXES
    offset, size = raw[_TAGS["PixelData"]].value_tell, path.stat().st_size
    if count * int(tags["Rows"]) * int(tags["Columns"]) * int(tags["BitsAllocated"]) // 8 > (
        size - offset if plain else MOST_COMPRESSION * size
    ):
        raise ValueError("it claims more pixels than it holds")
    first = Slice(path, 0, tags, offset if plain else None)
    if tags["SamplesPerPixel"] != "1":
        return []
    if _TAGS[_GROUPS[1]] not in raw:
        if count > 1:
            raise ValueError("many frames, but no position for each")
        return [first] if "ImagePositionPatient" in tags else []
    shared = tags | dict(_flattened(dataset.get(_GROUPS[0], [])))
    return [
        replace(first, frame=frame, tags=shared | dict(_flattened([item])))
        for frame, item in enumerate(dataset[_GROUPS[1]].value[:count])
    ]


def _flattened(items: Any) -> Iterator[tuple[str, str]]:
    """The attributes of functional groups, under their classic names."""
    for item in items:
        for element in item:
            if element.VR == "SQ" and not element.is_private:
                yield from _flattened(element.value)
            elif element.keyword in _ALIASES and element.VM:
                yield (
                    _ALIASES[element.keyword],
                    "\\".join(map(str, element.value if element.VM > 1 else [element.value])),
                )
