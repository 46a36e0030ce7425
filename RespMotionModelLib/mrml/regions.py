"""Segments, ROIs and markups points, as masks and points in world coordinates."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from ..core.targets import Target, distinct
from ..errors import RespMotionError
from .nodes import FLIP, Node, require, to_array
from .volumes import image_of, voxels_and_grid

Region = Node | tuple[Node, str]
"""A markups ROI, a label map, a whole segmentation, or a segmentation with one segment's ID."""


def mask_of(region: Region) -> sitk.Image:
    node, segment = region if isinstance(region, tuple) else (region, None)
    require(node, "vtkMRMLNode", "an ROI, a label map or a segmentation")
    if node.IsA("vtkMRMLMarkupsROINode"):
        box, data = vtk.vtkMatrix4x4(), vtk.vtkImageData()
        box.DeepCopy(node.GetObjectToWorldMatrix())
        size = np.clip(np.ceil(np.divide(node.GetSize(), 2.0)), 4, 256).astype(int)
        if min(node.GetSize()) <= 0:
            raise RespMotionError("The ROI has no size. Place it in a view, or leave it out.")
        to_box = np.diag([*np.divide(node.GetSize(), size), 1.0])
        to_box[:3, 3] = -np.diag(to_box)[:3] * (size - 1) / 2
        data.SetDimensions(*size.tolist())
        data.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
        voxels, grid = voxels_and_grid(data, to_array(box) @ to_box)
        return grid.image(np.ones_like(voxels))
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
    if segmentation.GetParentTransformNode():
        slicer.vtkSlicerSegmentationsModuleLogic.ApplyParentTransformToOrientedImageData(segmentation, labels)
    labels.GetImageToWorldMatrix(to_ras)
    voxels, grid = voxels_and_grid(labels, to_array(to_ras))
    return grid.image((voxels != 0).astype(np.uint8))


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
    points = [node.GetNthControlPointPositionWorld(index) for index in range(node.GetNumberOfControlPoints())]
    return np.reshape([tuple(point) for point in points], (-1, 3)) * FLIP[:3]
