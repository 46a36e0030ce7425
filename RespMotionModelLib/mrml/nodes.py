"""What all conversions share: RAS and LPS, checks on nodes, and adding them to a scene."""

from typing import Any

import numpy as np
import vtk

from ..core.grid import Array
from ..errors import RespMotionError

Node = Any
"""An MRML node or scene. VTK's wrappers carry no types."""

FLIP = np.array([-1.0, -1.0, 1.0, 1.0])
"""Times a homogeneous point, turns RAS into LPS and back."""

PREFIX = "RespMotionModel."
"""Of our attributes and node references."""


def require(node: Node, class_name: str, what: str) -> Node:
    """The node, if it is of this class. `what` says in plain words what was expected."""
    if not isinstance(node, vtk.vtkObject) or not node.IsA(class_name):
        raise RespMotionError(f"Expected {what}, and found {'nothing' if node is None else type(node).__name__}.")
    return node


def linked(node: Node, role: str) -> Node:
    """The node that this one was made from."""
    source = node.GetNodeReference(PREFIX + role)
    if source is None:
        raise RespMotionError(
            f"This node has no link to the {role} that it was made from. Make it again, and keep both."
        )
    return source


def add_node(scene: Node, class_name: str, name: str, kind: str | None = None, **links: Node) -> Node:
    """A new node under an unused name. `kind` tags it as ours, and `links` name the nodes that it was made from."""
    node = scene.CreateNodeByClass(class_name)
    node.UnRegister(None)
    node.SetName(scene.GenerateUniqueName(name))
    if kind:
        node.SetAttribute(PREFIX + "Kind", kind)
    scene.AddNode(node)
    for role, source in links.items():
        node.SetNodeReferenceID(PREFIX + role, source and source.GetID())
    return node


def remove_nodes(nodes: list[Node]) -> None:
    for node in reversed(nodes):
        if node.GetScene() is not None and node.GetSingletonTag() is None and node.GetScene().IsNodePresent(node):
            node.GetScene().RemoveNode(node)


def to_array(matrix: vtk.vtkMatrix4x4) -> Array:
    return np.array(matrix.GetData()).reshape(4, 4)


def to_matrix(array: Array) -> vtk.vtkMatrix4x4:
    matrix = vtk.vtkMatrix4x4()
    matrix.DeepCopy(array.ravel().tolist())
    return matrix
