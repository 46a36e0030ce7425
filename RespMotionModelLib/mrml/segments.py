"""Masks as segments, written through the Segment Editor's logic."""

import numpy as np
import SimpleITK as sitk
import slicer
from vtk.util.numpy_support import numpy_to_vtk

from ..core.grid import Grid
from .nodes import FLIP, Node, add_node, to_matrix


def add_segmentation(scene: Node, mask: sitk.Image, name: str, **links: Node) -> Node:
    """A new segmentation on the mask's grid, with one segment of this name."""
    grid, labels = Grid.of(mask), slicer.vtkOrientedImageData()
    labels.SetDimensions(*grid.size)
    labels.SetImageToWorldMatrix(to_matrix(FLIP[:, None] * grid.index_to_point))
    labels.GetPointData().SetScalars(numpy_to_vtk((sitk.GetArrayViewFromImage(mask) != 0).astype(np.uint8).ravel()))
    node = add_node(scene, "vtkMRMLSegmentationNode", name, **links)
    node.CreateDefaultDisplayNodes()
    converter = slicer.vtkSegmentationConverter
    node.GetSegmentation().SetConversionParameter(
        converter.GetReferenceImageGeometryParameterName(), converter.SerializeImageGeometry(labels)
    )
    segment = node.GetSegmentation().AddEmptySegment(name, name)

    settings = add_node(scene, "vtkMRMLSegmentEditorNode", "Editor")
    editor = slicer.vtkSlicerSegmentEditorLogic()
    try:
        editor.SetMRMLScene(scene)
        editor.SetSegmentEditorNode(settings)
        editor.SetSegmentationNode(node)
        editor.ModifySegmentByLabelmap(
            node, segment, labels, editor.ModificationModeSet, [0, -1, 0, -1, 0, -1], False, True
        )
    finally:
        editor.SetSegmentEditorNode(None)
        editor.SetMRMLScene(None)
        scene.RemoveNode(settings)
    return node
