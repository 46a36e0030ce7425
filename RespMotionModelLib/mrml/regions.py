"""Segments, ROIs and markups points, as masks and points in world coordinates."""

from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from ..core.grid import Array
from ..core.targets import Target, distinct
from ..errors import RespMotionError
from .nodes import FLIP, Node, require, to_array, to_matrix
from .placement import carrier_of, placement_of
from .volumes import image_of, snapshot

Region = Node | tuple[Node, str]
"""A markups ROI, a label map, a whole segmentation, or a segmentation with one segment's ID."""


def mask_of(region: Region) -> sitk.Image:
    node, segment = region if isinstance(region, tuple) else (region, None)
    require(node, "vtkMRMLNode", "an ROI, a label map or a segmentation")
    if node.IsA("vtkMRMLMarkupsROINode"):
        data = vtk.vtkImageData()
        size = np.clip(np.ceil(np.divide(node.GetSize(), 2.0)), 4, 256).astype(int)
        if min(node.GetSize()) <= 0:
            raise RespMotionError("The ROI has no size. Place it in a view, or leave it out.")
        to_box = np.diag([*np.divide(node.GetSize(), size), 1.0])
        to_box[:3, 3] = -np.diag(to_box)[:3] * (size - 1) / 2
        data.SetDimensions(*size.tolist())
        data.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
        data.GetPointData().GetScalars().Fill(1)
        return _placed(data, to_matrix(to_array(node.GetObjectToNodeMatrix()) @ to_box), node)
    if node.IsA("vtkMRMLSegmentationNode"):
        mask = _segments_mask(node, [segment] if segment else list(node.GetSegmentation().GetSegmentIDs()))
        if not sitk.GetArrayViewFromImage(mask).any():
            raise RespMotionError("The segment is empty. Paint it, or choose another.")
        return mask
    return image_of(node)


def _segments_mask(segmentation: Node, segments: list[str]) -> sitk.Image:
    if not segments or not all(map(segmentation.GetSegmentation().GetSegment, segments)):
        raise RespMotionError("The segmentation has no such segment. Add or choose one.")
    segmentation.CreateBinaryLabelmapRepresentation()
    labels = slicer.vtkOrientedImageData()
    to_ras = vtk.vtkMatrix4x4()
    chosen = vtk.vtkStringArray()
    for segment in segments:
        chosen.InsertNextValue(segment)
    segmentation.GenerateMergedLabelmapForAllSegments(
        labels, slicer.vtkSegmentation.EXTENT_UNION_OF_SEGMENTS_PADDED, None, chosen
    )
    if labels.IsEmpty():
        return sitk.Image([1, 1, 1], sitk.sitkUInt8)
    labels.GetImageToWorldMatrix(to_ras)
    return _placed(labels, to_ras, segmentation)


def _placed(labels: vtk.vtkImageData, index_to_node: vtk.vtkMatrix4x4, node: Node) -> sitk.Image:
    """The mask of labels that are in a node's own coordinates."""
    volume, data = slicer.vtkMRMLLabelMapVolumeNode(), vtk.vtkImageData()
    data.SetExtent(labels.GetExtent())
    data.GetPointData().SetScalars(labels.GetPointData().GetScalars())
    volume.SetIJKToRASMatrix(index_to_node)
    volume.SetAndObserveImageData(data)
    volume.ShiftImageDataExtentToZeroStart()
    return snapshot(volume, placement_of(node))() != 0


def target_of(target: Region) -> Target:
    """A markups node's points in LPS, a segmentation's masks by name, or any other region as a label image."""
    node, segment = target if isinstance(target, tuple) else (target, None)
    require(node, "vtkMRMLNode", "points, an ROI, a label map or a segmentation")
    if node.IsA("vtkMRMLSegmentationNode"):
        segmentation = node.GetSegmentation()
        segments = [segment] if segment else list(segmentation.GetSegmentIDs())
        masks = [_segments_mask(node, [each]) for each in segments]
        return dict(zip(distinct(segmentation.GetSegment(each).GetName() for each in segments), masks, strict=True))
    if not node.IsA("vtkMRMLMarkupsNode") or node.IsA("vtkMRMLMarkupsROINode"):
        return mask_of(node)
    points = points_of(node)
    return points[~np.isnan(points[:, 0])]


def points_of(markups: Node) -> Array:
    """Every control point in LPS, with NaN for those that are not placed."""
    require(markups, "vtkMRMLMarkupsNode", "a list of points")
    points, placement = np.full((markups.GetNumberOfControlPoints(), 3), np.nan), placement_of(markups)
    for index, point in enumerate(points):
        if markups.GetNthControlPointPositionStatus(index) == markups.PositionDefined:
            point[:] = placement.TransformPoint(markups.GetNthControlPointPosition(index))
    return points * FLIP[:3]


def rides(target: Region) -> bool:
    """Whether a target is under one of our transforms, and so lies in the reference."""
    node = target[0] if isinstance(target, tuple) else target
    return isinstance(node, slicer.vtkMRMLTransformableNode) and carrier_of(node) is not None


def aimed_at(target: Region, reference: int, options: dict[str, Any]) -> dict[str, Any]:
    """A job's options with its `target`, and with the frame of one that rides."""
    implied = {"drawn_on": reference} if rides(target) and options.get("drawn_on") is None else {}
    return options | implied | {"target": None if target is None else target_of(target)}
