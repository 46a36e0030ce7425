"""Small DICOM files as scanners write them."""

import numpy as np
from pydicom.dataset import Dataset, FileDataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid


def item(**tags):
    dataset = Dataset()
    for name, value in tags.items():
        setattr(dataset, name, value)
    return dataset


def clock(seconds):
    return f"{int(seconds // 3600 % 24):02d}{int(seconds // 60 % 60):02d}{seconds % 60:09.6f}"


def write_slice(folder, value, height=0, series=1, shape=(6, 8), **tags):
    """A file under a random name, whose pixels all hold `value`, or a frame for each of several values."""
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
    dataset.add_new("PixelData", "OW", np.repeat(value, np.prod(shape)).astype("<u2").tobytes())
    meta.TransferSyntaxUID, meta.MediaStorageSOPClassUID = ExplicitVRLittleEndian, dataset.SOPClassUID
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / dataset.SOPInstanceUID[-12:]
    FileDataset(path, dataset, b"\0" * 128, meta, is_implicit_VR=False, is_little_endian=True).save_as(path)
    return path
