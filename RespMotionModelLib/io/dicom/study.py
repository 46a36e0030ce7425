"""What every DICOM file that we write shares: the source's patient and study, and how it is saved."""

import copy
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileDataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, generate_uid

from ... import __version__
from ...errors import RespMotionError
from ..atomic import PathLike
from ..listing import files_under
from .inventory import take_inventory
from .places import grouped
from .slices import Slice

# Attributes that must be present, and are empty where the source has none; and those that are kept if it has them.
_REQUIRED = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
    "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator", "StudyInstanceUID",
    "FrameOfReferenceUID",
)  # fmt: skip
_OPTIONAL = (
    "IssuerOfPatientID", "IssuerOfPatientIDQualifiersSequence", "IssuerOfAccessionNumberSequence", "StudyDescription",
    "PatientAge", "PatientSize", "PatientWeight", "TimezoneOffsetFromUTC",
)  # fmt: skip


class Study:
    """The study of some source images, which must share one frame of reference. `source` has the first one's tags."""

    def __init__(self, slices: Sequence[Slice], where: PathLike = "the images") -> None:
        if len(frames := {image.tags.get("FrameOfReferenceUID") for image in slices}) != 1 or None in frames:
            raise RespMotionError(
                f"Found {len(frames - {None})} frames of reference in {where}. "
                "Name one DICOM file of the source images."
            )
        self.slices, self._now = slices, datetime.now()
        with pydicom.config.disable_value_validation():  # its warnings would log values, such as a name
            self.source: Any = pydicom.dcmread(slices[0].path, stop_before_pixels=True, force=True)
            self.source.decode()

    @staticmethod
    def of(like: PathLike) -> "Study":
        """That of a file, or of the images in a folder."""
        return Study(take_inventory(files_under(Path(like))).slices, like)

    def new_series(self, sop_class: str, modality: str, description: str, number: int) -> Any:
        dataset = item(
            SpecificCharacterSet="ISO_IR 192",
            SOPClassUID=sop_class,
            Modality=modality,
            SeriesInstanceUID=generate_uid(None),
            SeriesNumber=number,
            SeriesDescription=as_label(description),
            Manufacturer="RespMotionModel",
            ManufacturerModelName="RespMotionModel",
            DeviceSerialNumber="0",
            SoftwareVersions=__version__,
            InstanceCreationDate=f"{self._now:%Y%m%d}",
            InstanceCreationTime=f"{self._now:%H%M%S}",
            **dict.fromkeys(_REQUIRED),
        )
        self.copy((*_REQUIRED, *_OPTIONAL), dataset)
        return dataset

    def copy(self, keywords: Iterable[str], dataset: Any) -> None:
        """Those of these attributes that the source has."""
        for name in keywords:
            if name in self.source:
                dataset.add(copy.deepcopy(self.source[name]))


def item(**attributes: Any) -> Any:
    dataset = Dataset()
    for name, value in attributes.items():
        setattr(dataset, name, value)
    return dataset


def as_label(text: str, length: int = 64) -> str:
    """One value of a short string: a backslash would begin a second one."""
    return (
        "".join(each if each.isprintable() and each != "\\" else " " for each in text)
        .encode()[:length]
        .decode(errors="ignore")
    )


def decimals(values: Any) -> list[str]:
    return [f"{value:.9g}" for value in np.ravel(values)]


def references(slices: Iterable[Slice]) -> list[Any]:
    """An item for each file of these slices, with their frames' numbers where it has several."""
    items = []
    for frames in grouped(slices, lambda image: image.path):
        tags = frames[0].tags
        items.append(item(ReferencedSOPClassUID=tags["SOPClassUID"], ReferencedSOPInstanceUID=tags["SOPInstanceUID"]))
        if int(tags.get("NumberOfFrames") or 1) > len(frames):
            items[-1].ReferencedFrameNumber = [image.frame + 1 for image in frames]
    return items


def save(dataset: Any, number: int, path: Path, *, implicit: bool = False) -> None:
    """Write it as a new instance, with explicit VRs or else `implicit` ones."""
    dataset.SOPInstanceUID, dataset.InstanceNumber = generate_uid(None), number
    meta = FileMetaDataset()
    meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID = dataset.SOPClassUID, dataset.SOPInstanceUID
    meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
    meta.ImplementationClassUID = pydicom.uid.PYDICOM_IMPLEMENTATION_UID
    meta.FileMetaInformationGroupLength, meta.FileMetaInformationVersion = 0, b"\0\1"
    path.parent.mkdir(parents=True, exist_ok=True)
    FileDataset(path, dataset, b"\0" * 128, meta, is_implicit_VR=implicit, is_little_endian=True).save_as(path)
