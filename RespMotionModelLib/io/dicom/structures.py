"""Reading RT structure sets (PS3.3 C.8.8.5 and C.8.8.6)."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk

from ...core.grid import Array
from ...core.shapes import Stack
from ...core.targets import distinct
from ...errors import RespMotionError
from .objects import find_objects, opened

STRUCTURE_SET = pydicom.uid.RTStructureSetStorage
CONTOUR_DATA = 0x30060050

_WHAT = "an RT structure set"
_EXCLUSIVE = "CLOSEDPLANAR_XOR"
_CLOSED = ("CLOSED_PLANAR", _EXCLUSIVE)


@dataclass(frozen=True, eq=False)
class Roi:
    """One region of a structure set that has closed contours, and the UIDs of what it was drawn on."""

    name: str
    path: Path
    set_label: str
    patient: str
    frame_of_reference: str
    series: frozenset[str]
    images: frozenset[str]
    """Those that its contours name, or else those that the whole set names."""
    contours: list[Array]
    exclusive: bool

    def stack(self) -> Stack:
        return Stack(self.contours, f"The ROI '{self.name}'", exclusive=self.exclusive)


def read_rois(path: Path) -> list[Roi]:
    """Points, lines and empty ROIs are left out."""
    with pydicom.config.disable_value_validation(), opened(path, _WHAT) as dataset:
        _require_whole(dataset)
        described = {int(each.ROINumber): each for each in dataset.StructureSetROISequence}
        found = (
            _roi(dataset, described[int(each.ReferencedROINumber)], each, path) for each in dataset.ROIContourSequence
        )
        return [roi for roi in found if roi.contours]


def rois_in(path: Path) -> list[Roi]:
    """As `read_rois`, for a file that may be anything."""
    return read_rois(find_objects(path, [STRUCTURE_SET], _WHAT)[0][0])


def called(label: str | int | None, rois: list[Roi]) -> list[Roi]:
    """Those of this name: as it is written, or else in any letter case. None names all."""
    if label is None:
        return rois
    wanted = str(label).strip()
    return [roi for roi in rois if roi.name == wanted] or [
        roi for roi in rois if roi.name.casefold() == wanted.casefold()
    ]


def names_among(rois: Iterable[Roi]) -> list[str]:
    return list(dict.fromkeys(roi.name for roi in rois))


def structure_masks(path: Path, label: str | int | None) -> dict[str, sitk.Image]:
    """A mask of each ROI in a file, or of the one that `label` names, on a fine grid around its own contours."""
    rois = rois_in(path)
    if not (chosen := called(label, rois)) or (label is not None and len(chosen) > 1):
        wanted = "with closed contours" if label is None else f"called '{label}'"
        raise RespMotionError(
            f"Found {len(chosen)} ROIs {wanted} in {path}. It holds: {', '.join(names_among(rois)) or 'none'}."
        )
    stacks = [roi.stack() for roi in chosen]
    step = min(stack.least_step for stack in stacks)
    if step == np.inf and (step := min(roi.stack().least_step for roi in rois)) == np.inf:
        raise RespMotionError(
            f"Each ROI in {path} lies in one plane, so nothing gives its thickness. Use respmotion plan, which takes "
            "that from the images."
        )
    names = distinct(roi.name for roi in chosen)
    return {name: stack.shape(step)[0].mask() for name, stack in zip(names, stacks, strict=True)}


def _require_whole(dataset: Any) -> None:
    """pydicom reads a file that was cut short as far as it goes, which would leave a part of the target."""
    element = dataset.get_item("ROIContourSequence")
    if element is not None and element.is_raw and len(element.value or b"") < element.length:
        raise ValueError("it ends within its contours")


def _roi(dataset: Any, description: Any, drawing: Any, path: Path) -> Roi:
    frame = str(description.get("ReferencedFrameOfReferenceUID") or "")
    series = [
        each
        for reference in dataset.get("ReferencedFrameOfReferenceSequence") or ()
        if not frame or reference.get("FrameOfReferenceUID") == frame
        for study in reference.get("RTReferencedStudySequence") or ()
        for each in study.get("RTReferencedSeriesSequence") or ()
    ]
    closed = [each for each in drawing.get("ContourSequence") or () if each.ContourGeometricType in _CLOSED]
    return Roi(
        str(description.get("ROIName") or "").strip() or f"ROI {description.ROINumber}",
        path,
        str(dataset.get("StructureSetLabel") or ""),
        str(dataset.get("PatientID") or ""),
        frame,
        frozenset(str(each.SeriesInstanceUID) for each in series if each.get("SeriesInstanceUID")),
        _images_of(closed) or _images_of(series),
        [points for points in map(_points_of, closed) if len(points) > 2],
        any(each.ContourGeometricType == _EXCLUSIVE for each in closed),
    )


def _images_of(items: Iterable[Any]) -> frozenset[str]:
    images = (image for each in items for image in each.get("ContourImageSequence") or ())
    return frozenset(str(name) for image in images if (name := image.get("ReferencedSOPInstanceUID")))


def _points_of(contour: Any) -> Array:
    """From the bytes, since pydicom would make an object of each number."""
    text = (contour.get_item(CONTOUR_DATA).value or b"").strip(b" \0")
    points = np.array(text.split(b"\\") if text else [], float).reshape(-1, 3)
    if len(points) < int(contour.get("NumberOfContourPoints") or 0) or not np.all(np.abs(points) < 1e6):
        raise ValueError("a contour lacks some of its points")
    return points
