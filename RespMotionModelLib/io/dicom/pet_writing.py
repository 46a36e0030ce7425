"""A corrected PET image as DICOM, with all that its SUV is computed from."""

import copy
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk

from ...core.clock import DAY
from ...core.grid import Grid
from ...core.images import voxels_of
from ...core.progress import Progress, portion, reporting
from ...errors import RespMotionError
from ..atomic import PathLike, whole_files
from ..listing import files_under
from .clocks import moment
from .decay import acquisition_lead, half_life, pet_basis, seconds_after
from .inventory import take_inventory
from .reading import Scan, chosen_scan, series_of_scan
from .slices import Slice
from .study import Study, decimals, save
from .writing import Scale, write_slices

_PET = pydicom.uid.PositronEmissionTomographyImageStorage
_SERIES_NUMBER = 8950
_NEEDED = ("Units", "DecayCorrection", "SeriesDate", "SeriesTime")
# Attributes that must be present, and are empty where the source has none; and those that are kept if it has them.
_REQUIRED = (
    "CorrectedImage", "CollimatorType", "RadiopharmaceuticalInformationSequence", "PatientOrientationCodeSequence",
    "PatientGantryRelationshipCodeSequence",
)  # fmt: skip
_OPTIONAL = (
    "SUVType", "CountsSource", "RandomsCorrectionMethod", "AttenuationCorrectionMethod", "ScatterCorrectionMethod",
    "ReconstructionMethod", "ConvolutionKernel", "DoseCalibrationFactor",
)  # fmt: skip
_PHILIPS, _PHILIPS_SCALES = (0x7053, "Philips PET Private Group"), (0x00, 0x09)  # to SUV, and to Bq/ml
_MOST_UNLIKE = 2.0  # a factor on the mean value


def description(*, passed: bool) -> str:
    return "Motion corrected" if passed else "Motion corrected, FAILED ITS CHECK"


class PetSource:
    """The DICOM frames that an image is made from. Making one raises if no PET DICOM can be derived from them."""

    def __init__(self, scan: Scan) -> None:
        first = scan.frames[0][0]
        if first.tags.get("SOPClassUID") != _PET:
            raise RespMotionError("PET DICOM can be written only from PET Image Storage files, with a slice in each.")
        if missing := [name for name in _NEEDED if not first.tags.get(name)]:
            raise RespMotionError(f"The source PET lacks {', '.join(missing)}, without which its SUV is unknown.")
        self._scan, self._basis, self._study = scan, pet_basis(scan.frames, scan.timing), Study(scan.frames[0])
        if self._basis.corrected_to is not None and np.isnan(self._basis.corrected_to):
            raise RespMotionError("The source PET does not say at what time it began, so its SUV is unknown.")

    @staticmethod
    def at(path: PathLike, choose: int | None = None, progress: Progress | None = None) -> "PetSource | None":
        """None if the file or folder holds no DICOM images."""
        inventory = take_inventory(files_under(Path(path)), progress)
        return PetSource(chosen_scan(inventory, choose)) if inventory.slices else None

    def write(self, image: sitk.Image, folder: Path, name: str, progress: Progress | None = None) -> None:
        grid, frame = self._scan.grids[0], self._scan.frames[0]
        paths = write_slices(self._series(name), image, Scale.for_all([image]), folder)
        for number, path in enumerate(reporting(paths, len(paths), progress, "Writing DICOM"), start=1):
            dataset: Any = pydicom.dcmread(path)
            layer = round(grid.indices_at(np.array(dataset.ImagePositionPatient, float))[2])
            self._add_slice_tags(dataset, frame[int(np.clip(layer, 0, len(frame) - 1))])
            dataset.NumberOfSlices, dataset.ImageIndex = len(paths), number
            save(dataset, number, path)

    def require_derived(self, image: sitk.Image) -> None:
        """The source's tags give a true SUV only for an image of that scan, in its unit."""
        frames, grid = series_of_scan(self._scan), Grid.of(image)
        means = [voxels_of(frames[index]).mean() for index in {0, len(frames) // 2, len(frames) - 1}]
        if not grid.overlaps(frames.grid):
            raise RespMotionError(
                f"The image ({grid}) lies outside the source PET. Name the PET that it was made from."
            )
        if not min(means) / _MOST_UNLIKE <= (mean := voxels_of(image).mean()) <= max(means) * _MOST_UNLIKE:
            raise RespMotionError(
                f"The image's mean is {mean:.3g}, and the source PET's {np.mean(means):.3g}: its SUV would be wrong. "
                "Name the PET that it was made from, and correct that in its own unit."
            )

    def _series(self, name: str) -> Any:
        study, basis = self._study, self._basis
        dataset = study.new_series(_PET, "PT", f"{name[:48]}, research only", _SERIES_NUMBER)
        dataset.update(dict.fromkeys(_REQUIRED) | {"CountsSource": "EMISSION"})
        study.copy((*_NEEDED, *_REQUIRED, *_OPTIONAL), dataset)
        dataset.ImageType, dataset.SeriesType = ["DERIVED", "PRIMARY"], ["STATIC", "IMAGE"]
        dataset.DerivationDescription = "Corrected for respiratory motion by RespMotionModel"
        if basis.are_rates:
            dataset.Units = "CPS"
        if basis.corrected_to is not None:
            corrections = [*filter(None, self._scan.frames[0][0].tags.get("CorrectedImage", "").split("\\")), "DECY"]
            dataset.DecayCorrection, dataset.CorrectedImage = "START", list(dict.fromkeys(corrections))
            start = self._at(basis.corrected_to)
            dataset.SeriesDate, dataset.SeriesTime = f"{start:%Y%m%d}", f"{start:%H%M%S.%f}"
        return dataset

    def _at(self, time_of_day: float) -> datetime:
        """That which is nearest to the start of the source's scan."""
        first = self._scan.frames[0][0]
        stated = (moment(first, "Series") or 0.0) % DAY + acquisition_lead(first)
        midnight = datetime.strptime(first.tags["SeriesDate"].replace(".", ""), "%Y%m%d")
        return midnight + timedelta(seconds=stated + float(seconds_after(time_of_day, stated)))

    def _add_slice_tags(self, dataset: Any, like: Slice) -> None:
        """Those that differ between bed positions. Frames that follow each other become one that spans them all."""
        source, timing = pydicom.dcmread(like.path, stop_before_pixels=True, force=True), self._scan.timing
        for name in ("AcquisitionDate", "AcquisitionTime", "ActualFrameDuration"):
            setattr(dataset, name, source.get(name))
        dataset.FrameReferenceTime = source.get("FrameReferenceTime") or 0
        if dataset.DecayCorrection != "NONE":
            dataset.DecayFactor = source.get("DecayFactor") or 1
        if timing.times is not None and timing.durations is not None:
            span, origin = timing.times[-1] + timing.durations[-1], self._basis.corrected_to
            dataset.ActualFrameDuration = round(1000 * span)
            if origin is not None and timing.start is not None and np.isfinite(timing.start):
                middle = seconds_after(timing.start, origin) + span / 2
                dataset.FrameReferenceTime = decimals(1000 * middle)[0]
                if any(each.get("RadionuclideHalfLife") for each in dataset.RadiopharmaceuticalInformationSequence):
                    dataset.DecayFactor = decimals(2 ** (middle / half_life(like)))[0]
        if _PHILIPS[1] in source.private_creators(_PHILIPS[0]) and not self._basis.are_rates:
            theirs, ours = source.private_block(*_PHILIPS), dataset.private_block(*_PHILIPS, create=True)
            for offset in (each for each in _PHILIPS_SCALES if each in theirs):
                ours.add_new(offset, theirs[offset].VR, copy.copy(theirs[offset].value))


def write_dicom_pet(
    image: sitk.Image,
    folder: PathLike,
    *,
    like: PathLike,
    choose: int | None = None,
    name: str = "Motion corrected",
    progress: Progress | None = None,
) -> None:
    """Write a corrected image as a static PET series, in the study of its source and with the same SUV.

    Args:
        image: Made from the frames or gates that `read_series` gives for `like`, and in their unit.
        folder: Where to write. The files go into `pet` there, and replace an earlier export of this kind.
        like: The DICOM folder of the source PET, with all its frames or gates.
        choose: Which of its series, as for `read_series`.
        name: What the image is, for its description.
        progress: Called with the fraction done and a message. Return False to cancel.

    Raises:
        RespMotionError: If `like` is not PET Image Storage in one frame of reference, or lacks the unit, the decay
            correction or the series' date and time; the image is not finite, or is unlike the source in place or level;
            or the folder cannot be written to.
        Cancelled: If `progress` returns False.
    """
    source = PetSource.at(like, choose, portion(progress, 0, 0.5))
    if source is None:
        raise RespMotionError(f"Found no DICOM images in {like}. Name the folder of the source PET.")
    source.require_derived(image)
    with whole_files(folder, inputs=[like]) as scratch:
        source.write(image, scratch / "pet", name, portion(progress, 0.5, 1))
