"""Masks as segments."""

from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk
import slicer
from vtk.util.numpy_support import numpy_to_vtk

from ..core.grid import Grid
from .nodes import FLIP, Node, add_node, to_matrix


def set_segments(node: Node, masks: Mapping[str, sitk.Image]) -> Node:
    """Add a segment for each mask, under its name. The first mask's grid becomes that of the segmentation."""
    converter, segmentation = slicer.vtkSegmentationConverter, node.GetSegmentation()
    for name, mask in masks.items():
        grid, labels = Grid.of(mask), slicer.vtkOrientedImageData()
        labels.SetDimensions(*grid.size)
        labels.SetImageToWorldMatrix(to_matrix(FLIP[:, None] * grid.index_to_point))
        inside = sitk.GetArrayViewFromImage(mask) != 0
        labels.GetPointData().SetScalars(numpy_to_vtk(inside.view(np.uint8).ravel(), deep=True))
        if segmentation.GetNumberOfSegments() == 0:
            geometry = converter.SerializeImageGeometry(labels)
            segmentation.SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)
        extent, cropped = [0] * 6, slicer.vtkOrientedImageData()
        slicer.vtkOrientedImageDataResample.CalculateEffectiveExtent(labels, extent)
        slicer.vtkOrientedImageDataResample.CopyImage(labels, cropped, extent)
        segment = slicer.vtkSegment()
        segment.SetName(name)
        segment.AddRepresentation(converter.GetBinaryLabelmapRepresentationName(), cropped)
        segmentation.AddSegment(segment, name)
    return node


def add_segmentation(scene: Node, masks: sitk.Image | Mapping[str, sitk.Image], name: str, **links: Node) -> Node:
    """A new segmentation: of masks by name, or of one mask that is named as the node is."""
    node = add_node(scene, "vtkMRMLSegmentationNode", name, **links)
    node.CreateDefaultDisplayNodes()
    return set_segments(node, masks if isinstance(masks, Mapping) else {name: masks})
