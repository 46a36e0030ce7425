"""What all conversions share: RAS and LPS, checks on nodes, and adding them to a scene."""

import itertools
from collections.abc import Iterable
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

FOLDER = "RespMotionModel"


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


def add_node(
    scene: Node, class_name: str, name: str, kind: str | None = None, *, hidden: bool = False, **links: Node
) -> Node:
    """A new node under an unused name. `kind` tags it as ours, and `links` name the nodes that it was made from."""
    node = scene.CreateNodeByClass(class_name)
    node.UnRegister(None)
    node.SetName(unused_name(scene, name))
    node.SetAttribute(PREFIX + "Name", None if node.GetName() == name else name)
    if hidden:
        node.HideFromEditorsOn()
    if kind:
        node.SetAttribute(PREFIX + "Kind", kind)
    scene.AddNode(node)
    for role, source in links.items():
        node.SetNodeReferenceID(PREFIX + role, source and source.GetID())
    return node


def unused_name(scene: Node, name: str) -> str:
    """The name, with a number after it only while another node has it."""
    names = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
    return next(each for each in names if scene.GetFirstNodeByName(each) is None)


def nodes_of(scene: Node, class_name: str) -> list[Node]:
    found = scene.GetNodesByClass(class_name)
    found.UnRegister(None)
    return list(found)


def is_present(node: Node) -> bool:
    return node is not None and node.GetScene() is not None and bool(node.GetScene().IsNodePresent(node))


def remove_nodes(nodes: Iterable[Node]) -> None:
    """Remove nodes, with those that only display or store them."""
    for node in reversed(list(nodes)):
        if is_present(node) and node.GetSingletonTag() is None:
            own = [*referenced(node, "display"), *referenced(node, "storage")]
            colours = (each.GetColorNode() for each in own[:] if each.IsA("vtkMRMLTransformDisplayNode"))
            own += [each for each in colours if each and each.GetAttribute("Category") == "Transform display"]
            if node.GetAttribute(PREFIX + "Filed"):  # without the application, nothing else removes its item
                hierarchy = node.GetScene().GetSubjectHierarchyNode()
                if item := hierarchy.GetItemByDataNode(node):
                    hierarchy.RemoveItem(item, False, False)
            node.GetScene().RemoveNode(node)
            remove_nodes(own)


def file_nodes(nodes: Iterable[Node], *subfolders: str) -> None:
    """Put data nodes into our folder of the subject hierarchy."""
    for node in nodes:
        if is_present(node) and node.IsA("vtkMRMLStorableNode") and not node.GetHideFromEditors():
            node.SetAttribute(PREFIX + "Filed", "1")
            hierarchy = node.GetScene().GetSubjectHierarchyNode()
            folder = hierarchy.GetSceneItemID()
            for name in (FOLDER, *subfolders):
                folder = hierarchy.GetItemChildWithName(folder, name) or hierarchy.CreateFolderItem(folder, name)
            if (whole := node.GetNodeReference(PREFIX + "part_of")) is not None:
                folder = hierarchy.GetItemByDataNode(whole) or folder
            hierarchy.SetItemParent(hierarchy.GetItemByDataNode(node) or hierarchy.CreateItem(folder, node), folder)


def to_array(matrix: vtk.vtkMatrix4x4) -> Array:
    return np.array(matrix.GetData()).reshape(4, 4)


def to_matrix(array: Array) -> vtk.vtkMatrix4x4:
    matrix = vtk.vtkMatrix4x4()
    matrix.DeepCopy(array.ravel().tolist())
    return matrix


def referenced(node: Node, role: str) -> list[Node]:
    others = (node.GetNthNodeReference(role, n) for n in range(node.GetNumberOfNodeReferences(role)))
    return [other for other in others if other is not None]
