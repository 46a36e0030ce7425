"""Where a node lies in the world.

Our own transforms only show motion. So a node that rides on one is read in its reference state, or it would move twice.
"""

import slicer
import vtk

from .nodes import PREFIX, Node


def carrier_of(node: Node) -> Node:
    """The nearest of our own transforms above a node, or None."""
    parent = node.GetParentTransformNode()
    while parent is not None and not _is_ours(parent):
        parent = parent.GetParentTransformNode()
    return parent


def placement_of(node: Node) -> vtk.vtkGeneralTransform:
    """From a node's own coordinates to RAS, through each parent transform below our own."""
    transform = vtk.vtkGeneralTransform()
    if node is not None:
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(node.GetParentTransformNode(), carrier_of(node), transform)
    return transform


def _is_ours(transform: Node) -> bool:
    """Scenes of format 1 do not mark transforms, and a proxy may lack its item's mark, so their links count too."""
    if transform.GetAttribute(PREFIX + "Kind"):
        return True
    for node in transform.GetScene().GetNodes():
        if transform in (node.GetNodeReference("breathing"), node.GetNodeReference(PREFIX + "field")):
            return True
        if node.IsA("vtkMRMLSequenceBrowserNode") and (sequence := node.GetSequenceNode(transform)) is not None:
            return bool(sequence.GetAttribute(PREFIX + "Kind")) or sequence.GetName().startswith("Tracked motion")
    return False
