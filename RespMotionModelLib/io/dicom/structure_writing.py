"""Writing RT structure sets (PS3.3 A.19), each on the slices of one image."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.grid import Array
from .slices import Slice
from .structures import CONTOUR_DATA, STRUCTURE_SET
from .study import Study, as_label, item, references, save

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # Detached Study Management, by which planning systems refer to a study
_ON_SLICE = 0.05  # mm


class Drawing(NamedTuple):
    """An ROI to write. `contours` are (n, 3) in LPS mm, and `kind` is its RT ROI Interpreted Type, or empty."""

    name: str
    description: str
    kind: str
    colour: tuple[int, int, int]
    contours: Sequence[Array]


def write_structure_set(
    drawings: Sequence[Drawing], slices: Sequence[Slice], study: Study, title: tuple[str, str], number: int, path: Path
) -> None:
    """`title` is its label, of 16 characters, and its description. Contours on none of the slices are left out."""
    label, description = title
    dataset = study.new_series(STRUCTURE_SET, "RTSTRUCT", description, number)
    dataset.StructureSetLabel, dataset.StructureSetName = as_label(label, 16), as_label(description)
    dataset.StructureSetDate, dataset.StructureSetTime = dataset.InstanceCreationDate, dataset.InstanceCreationTime
    dataset.OperatorsName, dataset.ApprovalStatus = None, "UNAPPROVED"
    series = item(SeriesInstanceUID=slices[0].tags["SeriesInstanceUID"], ContourImageSequence=references(slices))
    in_study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    frame = dataset.FrameOfReferenceUID
    dataset.ReferencedFrameOfReferenceSequence = [item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[in_study])]
    numbered = list(enumerate(drawings, start=1))
    dataset.StructureSetROISequence = [
        item(
            ROINumber=n,
            ReferencedFrameOfReferenceUID=frame,
            ROIName=as_label(each.name),
            ROIDescription=as_label(each.description, 1024),
            ROIGenerationAlgorithm="AUTOMATIC",
        )
        for n, each in numbered
    ]
    dataset.ROIContourSequence = [_contours(n, each, slices) for n, each in numbered]
    dataset.RTROIObservationsSequence = [
        item(ObservationNumber=n, ReferencedROINumber=n, RTROIInterpretedType=each.kind, ROIInterpreter=None)
        for n, each in numbered
    ]
    save(dataset, 1, path, implicit=True)  # with explicit VRs, a contour could not be longer than 64 kB


def _contours(number: int, drawing: Drawing, slices: Sequence[Slice]) -> Any:
    normal = slices[0].grid.axes[:, 2]
    heights, result = np.array([each.grid.origin for each in slices]) @ normal, item(ReferencedROINumber=number)
    reach, contours = max(_ON_SLICE, 0.501 * np.abs(np.diff(heights)).min(initial=np.inf)), []
    for points in drawing.contours:
        away = heights - points[0] @ normal
        if abs(away[k := int(np.argmin(np.abs(away)))]) <= reach:
            contour = item(
                ContourImageSequence=references([slices[k]]),
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
            )
            text = "\\".join(map(str, np.round(points + away[k] * normal, 4).ravel().tolist())).encode()
            contour.add_new(CONTOUR_DATA, "OB", text + b" " * (len(text) % 2))  # as bytes: the file names no VR
            contours.append(contour)
    result.ROIDisplayColor = list(drawing.colour)
    if contours:
        result.ContourSequence = contours
    return result
