"""Small DICOM files as scanners write them."""

import shutil
import subprocess

import numpy as np
import pytest
from pydicom.dataset import Dataset, FileDataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from support import array

EXPECTED = [[10 * t + k for k in range(4)] for t in range(3)]
"""The `values` of a `scan`."""


def item(**tags):
    dataset = Dataset()
    for name, value in tags.items():
        setattr(dataset, name, value)
    return dataset


def clock(seconds):
    return f"{int(seconds // 3600 % 24):02d}{int(seconds // 60 % 60):02d}{seconds % 60:09.6f}"


def write_slice(folder, value, height=0, series=1, shape=(6, 8), private=None, **tags):
    """A file under a random name, whose pixels all hold `value`, or a frame for each of several, or are an array."""
    defaults = {
        "SOPClassUID": CTImageStorage,
        "SOPInstanceUID": generate_uid(),
        "Modality": "CT",
        "PatientName": "Doe^Jane",
        "StudyInstanceUID": "1.2.3",
        "FrameOfReferenceUID": "1.2.4",
        "SeriesInstanceUID": f"1.2.5.{series}",
        "SeriesNumber": series,
        "ImagePositionPatient": [-5, -6, 2.5 * height],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [2, 3],
        "Rows": shape[0],
        "Columns": shape[1],
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "SliceThickness": 2.5,
    }
    dataset, meta = item(**defaults | tags), FileMetaDataset()
    for tag, element in (private or {}).items():
        dataset.add_new(tag, *element)
    pixels = value if np.ndim(value) > 1 else np.repeat(value, np.prod(shape))
    dataset.add_new("PixelData", "OW", pixels.astype("<u2").tobytes())
    meta.TransferSyntaxUID, meta.MediaStorageSOPClassUID = ExplicitVRLittleEndian, dataset.SOPClassUID
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / dataset.SOPInstanceUID[-12:]
    FileDataset(path, dataset, b"\0" * 128, meta, is_implicit_VR=False, is_little_endian=True).save_as(path)
    return path


def scan(folder, tags):
    """Three frames of four slices. `tags(t, k)` gives each file's own."""
    return [write_slice(folder / str(t), 10 * t + k, k, **tags(t, k)) for t in range(3) for k in range(4)]


def values(series):
    return [array(frame)[:, 0, 0].tolist() for frame in series]


def assert_valid(path):
    if shutil.which("dciodvfy") is None:
        pytest.skip("dciodvfy, from dicom3tools, is not installed")
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace", check=False).stderr
    assert report
    assert "Error" not in report, report
