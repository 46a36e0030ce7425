"""RT structure sets as other programs write them, made without the code under test."""

import numpy as np
import pydicom
from dicom_files import item
from pydicom.dataset import FileDataset, FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage, generate_uid


def circle(radius, height, centre=(0, 0), corners=72):
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return np.c_[centre[0] + radius * np.cos(angles), centre[1] + radius * np.sin(angles), np.full(corners, height)]


def sphere(radius, centre, heights):
    near = [height for height in heights if abs(height - centre[2]) < radius]
    return [circle(np.sqrt(radius**2 - (height - centre[2]) ** 2), height, centre) for height in near]


def write_structures(path, rois, images=(), kind="CLOSED_PLANAR", frame="1.2.4", **tags):
    """`rois` holds contours by name. The set refers to the files `images`, and takes their frame of reference."""
    headers = [pydicom.dcmread(image, stop_before_pixels=True) for image in images]
    frame = headers[0].FrameOfReferenceUID if headers else frame
    dataset = item(SOPClassUID=RTStructureSetStorage, SOPInstanceUID=generate_uid(), Modality="RTSTRUCT", **tags)
    if headers:
        named = [item(ReferencedSOPInstanceUID=each.SOPInstanceUID) for each in headers]
        series = item(SeriesInstanceUID=headers[0].SeriesInstanceUID, ContourImageSequence=named)
        studies = [item(RTReferencedSeriesSequence=[series])]
        dataset.ReferencedFrameOfReferenceSequence = [
            item(FrameOfReferenceUID=frame, RTReferencedStudySequence=studies)
        ]
    dataset.StructureSetROISequence = [
        item(ROINumber=7 + n, ROIName=name, ReferencedFrameOfReferenceUID=frame) for n, name in enumerate(rois)
    ]
    dataset.ROIContourSequence = [
        item(ReferencedROINumber=7 + n, ContourSequence=[_contour(points, kind) for points in contours])
        for n, contours in enumerate(rois.values())
    ][::-1]
    meta = FileMetaDataset()
    meta.TransferSyntaxUID, meta.MediaStorageSOPClassUID = ImplicitVRLittleEndian, RTStructureSetStorage
    FileDataset(path, dataset, b"\0" * 128, meta, is_implicit_VR=True, is_little_endian=True).save_as(path)
    return path


def _contour(points, kind):
    values = [f"{value:.4f}" for value in np.ravel(points)]
    kind = kind if len(points) > 1 else "POINT"
    return item(ContourGeometricType=kind, NumberOfContourPoints=len(points), ContourData=values)


def contours_in(path):
    """The first ROI's name and its contours."""
    dataset = pydicom.dcmread(path)
    contours = dataset.ROIContourSequence[0].ContourSequence
    return dataset.StructureSetROISequence[0].ROIName, [np.reshape(each.ContourData, (-1, 3)) for each in contours]
