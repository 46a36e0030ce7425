"""Telling whether the user has changed what a node holds."""

from collections.abc import Hashable

from .nodes import Node
from .regions import target_of
from .tables import columns_of


def contents_of(node: Node) -> Hashable:
    """A cheap value that changes when points are dragged, or voxels, segments or cells are edited."""
    if node is None:
        return None
    if node.IsA("vtkMRMLMarkupsROINode"):
        return tuple(node.GetSize()), tuple(node.GetObjectToNodeMatrix().GetData())
    if node.IsA("vtkMRMLMarkupsNode"):
        return str(target_of(node))
    if node.IsA("vtkMRMLTableNode"):
        return hash(tuple((name, column.tobytes()) for name, column in columns_of(node).items()))
    if node.IsA("vtkMRMLSegmentationNode"):
        segmentation = node.GetSegmentation()
        segments, source = (
            map(segmentation.GetSegment, segmentation.GetSegmentIDs()),
            segmentation.GetSourceRepresentationName(),
        )
        return tuple((each.GetName(), _changed(each.GetRepresentation(source))) for each in segments)
    return _changed(node.GetImageData()) if node.IsA("vtkMRMLVolumeNode") else None


def _changed(data: Node) -> int | None:
    return data and data.GetMTime()
