"""Derived image series and deformable registration objects, in the study of the images that they came from."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileDataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from ... import __version__
from ...core.grid import Array
from ...core.images import voxels_of
from ...core.motion import Motion
from ...core.progress import Progress, reporting
from ...core.series import Series
from ...errors import RespMotionError
from ..atomic import PathLike, whole_files
from ..listing import files_under
from .inventory import take_inventory

_IMAGE_CLASSES = {"CT": pydicom.uid.CTImageStorage, "MR": pydicom.uid.MRImageStorage}
_REGISTRATION = "1.2.840.10008.5.1.4.1.1.66.3"

# Attributes that must be present, and are empty where the source has none.
_STUDY = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
    "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator",
)  # fmt: skip
_OF_MODALITY: dict[str, dict[str, str | None]] = {
    "CT": {"PatientPosition": None, "KVP": None, "AcquisitionNumber": None},
    "MR": {
        "PatientPosition": None, "ScanningSequence": "RM", "SequenceVariant": "NONE", "ScanOptions": None,
        "MRAcquisitionType": None, "RepetitionTime": None, "EchoTime": None, "EchoTrainLength": None,
    },
}  # fmt: skip


def _source(like: PathLike) -> Any:
    """The tags of an image in a file or a folder, all of whose images must share a study and a frame of reference."""
    images = take_inventory(files_under(Path(like))).slices
    if len(frames := {image.tags.get("FrameOfReferenceUID") for image in images}) != 1 or None in frames:
        raise RespMotionError(
            f"Found {len(frames - {None})} frames of reference in {like}. Name one DICOM file of the source images."
        )
    return pydicom.dcmread(images[0].path, stop_before_pixels=True)


def _new_series(source: Any, sop_class: str, modality: str, description: str, number: int) -> Any:
    dataset, now = Dataset(), datetime.now()
    dataset.SpecificCharacterSet = "ISO_IR 192"
    for name in (*_STUDY, "StudyInstanceUID", "FrameOfReferenceUID"):
        setattr(dataset, name, str(source.get(name) or ""))
    dataset.SOPClassUID, dataset.Modality, dataset.Laterality = sop_class, modality, None
    dataset.SeriesInstanceUID, dataset.SeriesNumber, dataset.SeriesDescription = generate_uid(None), number, description
    dataset.ContentDate, dataset.ContentTime = now.strftime("%Y%m%d"), now.strftime("%H%M%S")
    dataset.Manufacturer = dataset.ManufacturerModelName = "RespMotionModel"
    dataset.DeviceSerialNumber, dataset.SoftwareVersions = "0", __version__
    return dataset


def _save(dataset: Any, number: int, path: Path) -> None:
    dataset.SOPInstanceUID = generate_uid(None)
    dataset.InstanceNumber = number
    meta = FileMetaDataset()
    meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID = dataset.SOPClassUID, dataset.SOPInstanceUID
    meta.TransferSyntaxUID, meta.ImplementationClassUID = ExplicitVRLittleEndian, pydicom.uid.PYDICOM_IMPLEMENTATION_UID
    meta.FileMetaInformationGroupLength, meta.FileMetaInformationVersion = 0, b"\0\1"
    path.parent.mkdir(exist_ok=True)
    FileDataset(path, dataset, b"\0" * 128, meta, is_implicit_VR=False, is_little_endian=True).save_as(path)


def _decimals(values: Any) -> list[str]:
    return [f"{value:.9g}" for value in np.ravel(values)]


def write_dicom_series(series: Series, folder: PathLike, *, like: PathLike, progress: Progress | None = None) -> None:
    """Write a derived CT or MR series for each phase, in the study of the source images.

    Args:
        series: The phases of one breath, on one grid.
        folder: Where to write. Each phase gets a folder of its own, from `phase00` on.
        like: A DICOM file or folder of the source images, for the patient, study, modality and frame of reference.
        progress: Called with the fraction done and a message. Return False to cancel.

    Raises:
        RespMotionError: If `like` is not CT or MR in exactly one frame of reference, a phase is not finite or is on
            another grid, or the folder cannot be written to.
        Cancelled: If `progress` returns False.
    """
    source, grid = _source(like), series.grid
    if source.Modality not in _IMAGE_CLASSES:
        raise RespMotionError(f"The source images are {source.Modality}. Only CT and MR can be written as DICOM.")
    with whole_files(folder) as scratch:
        for phase in reporting(range(len(series)), len(series), progress, "Writing DICOM"):
            percent = 100 * phase / len(series)
            dataset = _new_series(
                source,
                _IMAGE_CLASSES[source.Modality],
                source.Modality,
                f"Synthetic, research only, T={percent:.3g}%",
                9000 + phase,
            )
            for name, default in _OF_MODALITY[source.Modality].items():
                setattr(dataset, name, source.get(name, default))
            dataset.ImageType = ["DERIVED", "SECONDARY", "AXIAL" if source.Modality == "CT" else "OTHER"]
            dataset.DerivationDescription = "Computed by RespMotionModel; not acquired"
            dataset.PixelSpacing, dataset.SliceThickness = _decimals(grid.spacing[1::-1]), _decimals(grid.spacing[2])[0]
            dataset.ImageOrientationPatient, (dataset.Columns, dataset.Rows) = _decimals(grid.axes.T[:2]), grid.size[:2]
            dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
            dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 16, 16, 15
            for k, plane in enumerate(_stored(dataset, series.checked(phase))):
                dataset.ImagePositionPatient = _decimals(grid.points_at([0, 0, k]))
                dataset.add_new("PixelData", "OW", plane.tobytes())
                _save(dataset, k + 1, scratch / f"phase{phase:02d}" / f"{k:04d}.dcm")


def _stored(dataset: Any, image: sitk.Image) -> Array:
    """The voxels in 16 bits, with the tags that restore them. Whole numbers that fit are kept exactly."""
    voxels = voxels_of(image)
    signed, largest = bool(voxels.min() < 0), np.abs(voxels).max()
    limit = 2 ** (16 - signed) - 1
    slope = 1.0 if largest <= limit and not np.any(voxels % 1) else float(_decimals(largest / (limit - 1))[0])
    dataset.PixelRepresentation = int(signed)
    if slope != 1 or dataset.Modality == "CT":
        dataset.RescaleSlope, dataset.RescaleIntercept = _decimals(slope)[0], 0
    return np.rint(voxels / slope).astype("<i2" if signed else "<u2")


def write_dicom_registrations(motion: Motion, folder: PathLike, *, like: PathLike) -> None:
    """Write a Deformable Spatial Registration object for each frame.

    The registered space is the reference's and the source is the frame's, so the vectors, in LPS mm, lead to the frame.

    Args:
        motion: The motion of the frames.
        folder: Where to write the files, from `registration000.dcm` on.
        like: A DICOM file or folder of the source images, for the patient, study and frame of reference.

    Raises:
        RespMotionError: If `like` does not hold images of exactly one frame of reference, or the folder cannot be
            written to.
    """
    source, grid = _source(like), motion.grid
    step = 1 if np.linalg.det(grid.axes) > 0 else -1  # DICOM's third axis is the cross product of the other two
    with whole_files(folder) as scratch:
        for frame, field in enumerate(motion.fields):
            label = f"Frame {motion.reference_index} to frame {frame}"
            dataset = _new_series(source, _REGISTRATION, "REG", label, 9500 + frame)
            item = Dataset()
            lattice = Dataset()
            dataset.ContentLabel, dataset.ContentDescription, dataset.ContentCreatorName = f"FRAME{frame}", label, None
            lattice.ImagePositionPatient = _decimals(grid.points_at([0, 0, 0 if step > 0 else grid.size[2] - 1]))
            lattice.ImageOrientationPatient = _decimals(grid.axes.T[:2])
            lattice.GridDimensions, lattice.GridResolution = list(grid.size), list(grid.spacing)
            lattice.VectorGridData = field[::step].astype("<f4").tobytes()
            item.SourceFrameOfReferenceUID, item.RegistrationTypeCodeSequence = source.FrameOfReferenceUID, []
            item.DeformableRegistrationGridSequence = [lattice]
            dataset.DeformableRegistrationSequence = [item]
            _save(dataset, 1, scratch / f"registration{frame:03d}.dcm")
