"""Derived image series, in the study of the images that they came from."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
import SimpleITK as sitk

from ...core.grid import Array, Grid
from ...core.images import checked_view
from ...core.kinds import KINDS, kind_of
from ...core.progress import Progress, reporting
from ...core.series import Series
from ...errors import RespMotionError
from ..atomic import PathLike, whole_files
from .inventory import take_inventory
from .slices import Slice
from .study import Study, decimals, save

_IMAGE_CLASSES = {"CT": pydicom.uid.CTImageStorage, "MR": pydicom.uid.MRImageStorage}
_OF_MODALITY: dict[str, dict[str, str | None]] = {
    "CT": {"PatientPosition": None, "KVP": None, "AcquisitionNumber": None},
    "MR": {
        "PatientPosition": None, "ScanningSequence": "RM", "SequenceVariant": "NONE", "ScanOptions": None,
        "MRAcquisitionType": None, "RepetitionTime": None, "EchoTime": None, "EchoTrainLength": None,
    },
}  # fmt: skip
_FIRST_PHASE, _FIRST_KIND = 9000, 8900  # series numbers
_LONGEST_BREATH = 12.0  # seconds; frames over a longer time are no phases


class Scale(NamedTuple):
    """How values go into 16 bits."""

    slope: float
    is_signed: bool

    @staticmethod
    def for_all(images: Iterable[sitk.Image]) -> "Scale":
        """Whole numbers that fit are kept exactly."""
        ranges = [
            (each.min(), each.max(), each.dtype.kind == "f" and any(np.any(plane != np.rint(plane)) for plane in each))
            for each in map(checked_view, images)
        ]
        (least, _, _), (_, most, has_fractions) = np.min(ranges, axis=0).tolist(), np.max(ranges, axis=0).tolist()
        largest = max(most, -least)
        limit = 2 ** (15 if least < 0 else 16) - 1
        fits = largest <= limit and not has_fractions
        return Scale(1.0 if fits else float(decimals(largest / (limit - 1))[0]), bool(least < 0))


def write_dicom_series(
    series: Series, folder: PathLike, *, like: PathLike, name: str | None = None, progress: Progress | None = None
) -> None:
    """Write a derived CT or MR series for each frame, in the study of the source images.

    Args:
        series: Frames on one grid, such as the phases of one breath, or a single image. Their times are kept.
        folder: Where to write. Each frame gets a folder of its own, from `phase00` on. An earlier export of
            this kind there is replaced.
        like: A DICOM file or folder of the source images, for the patient, study, modality and frame of reference.
        name: What the images are, for their description. None takes what an image of ours says that it is.
        progress: Called with the fraction done and a message. Return False to cancel.

    Raises:
        RespMotionError: If `like` is not CT or MR in exactly one frame of reference, a frame is not finite or is on
            another grid, or the folder cannot be written to.
        Cancelled: If `progress` returns False.
    """
    study, count = Study.of(like), len(series)
    scale = Scale.for_all(map(series.checked, range(count)))
    with whole_files(folder, inputs=[like]) as scratch:
        if count == 1:
            write_volume(series[0], scratch / "phase00", study, name)
            return
        for index in reporting(range(count), count, progress, "Writing DICOM"):
            is_phase = series.times is None or np.ptp(series.times) <= _LONGEST_BREATH
            which = f"T={100 * index / count:.3g}%" if is_phase else f"frame {index}"
            description = f"{(name or 'Synthetic')[:32]}, research only, {which}"
            dataset = _derived_series(study, description, _FIRST_PHASE + index)
            dataset.update(dict(_timing(series, index, study)))
            write_slices(dataset, series[index], scale, scratch / f"phase{index:02d}")


def write_volume(image: sitk.Image, folder: Path, study: Study, name: str | None = None) -> list[Slice]:
    """Write one image as a series that says what it is, and return its slices."""
    kind = kind_of(image)
    number = _FIRST_KIND + (KINDS.index(kind) + 1 if kind else 0)
    dataset = _derived_series(study, f"{(name or kind or 'Derived image')[:48]}, research only", number)
    return take_inventory(write_slices(dataset, image, Scale.for_all([image]), folder)).slices


def require_writable(study: Study) -> str:
    """The study's modality, if images of it can be written."""
    if (modality := study.source.get("Modality")) not in _IMAGE_CLASSES:
        raise RespMotionError(f"The source images are {modality}. Only CT and MR can be written as DICOM.")
    return modality


def _derived_series(study: Study, description: str, number: int) -> Any:
    modality = require_writable(study)
    dataset = study.new_series(_IMAGE_CLASSES[modality], modality, description, number)
    for name, default in _OF_MODALITY[modality].items():
        setattr(dataset, name, study.source.get(name, default))
    dataset.ImageType = ["DERIVED", "SECONDARY", "AXIAL" if modality == "CT" else "OTHER"]
    dataset.DerivationDescription = "Computed by RespMotionModel; not acquired"
    return dataset


def _timing(series: Series, index: int, study: Study) -> Iterator[tuple[str, Any]]:
    """A frame's place in time. Its time of day is stated only if that is known."""
    yield from (("TemporalPositionIdentifier", index + 1), ("NumberOfTemporalPositions", len(series)))
    if series.times is None:
        return
    if series.start is None or np.isnan(series.start):
        yield "TemporalPositionTimeOffset", float(series.times[index] - series.times[0])
        return
    day = study.source.get("AcquisitionDate") or study.source.get("StudyDate")
    then = datetime.strptime(day or "20000101", "%Y%m%d") + timedelta(seconds=series.start + series.times[index])
    yield "AcquisitionTime", f"{then:%H%M%S.%f}"
    if day:
        yield "AcquisitionDate", f"{then:%Y%m%d}"


def write_slices(dataset: Any, image: sitk.Image, scale: Scale, folder: Path) -> list[Path]:
    """Write a file for each slice of an image, with the attributes of `dataset`."""
    grid = Grid.of(image)
    axis = 2 if grid.plane_axis is None else grid.plane_axis
    grid, voxels = grid.with_last_axis(axis), np.moveaxis(checked_view(image), 2 - axis, 0)
    thickness = grid.spacing[2] * abs(np.linalg.det(grid.axes))  # less than the step, if the gantry was tilted
    dataset.PixelSpacing, dataset.SliceThickness = decimals(grid.spacing[1::-1]), decimals(thickness)[0]
    dataset.ImageOrientationPatient, (dataset.Columns, dataset.Rows) = decimals(grid.axes.T[:2]), grid.size[:2]
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation, dataset.Laterality = 1, "MONOCHROME2", None
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 16, 16, 15
    dataset.PixelRepresentation = int(scale.is_signed)
    if scale.slope != 1 or dataset.Modality != "MR":
        dataset.RescaleSlope, dataset.RescaleIntercept = decimals(scale.slope)[0], 0
    paths = [folder / f"{k:04d}.dcm" for k in range(len(voxels))]
    for k, (plane, path) in enumerate(zip(voxels, paths, strict=True)):
        dataset.ImagePositionPatient = decimals(grid.points_at([0, 0, k]))
        dataset.add_new("PixelData", "OW", _stored(plane, scale).tobytes())
        save(dataset, k + 1, path)
    return paths


def _stored(values: Array, scale: Scale) -> Array:
    return np.rint(values / scale.slope).astype("<i2" if scale.is_signed else "<u2")
