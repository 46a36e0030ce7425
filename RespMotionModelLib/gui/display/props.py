"""Nodes that exist only to show results. The parameter node refers to each, so a saved scene brings them back."""

from ...mrml.nodes import Node, add_node, file_nodes

SHOWN = "shown."
"""Starts the role of a reference that only says what the views show."""


def prop(owner: Node, role: str, class_name: str, name: str, *, hidden: bool = False) -> Node:
    """The node of this role, which is made at the first call."""
    if (node := owner.GetNodeReference(role)) is None:
        node = add_node(owner.GetScene(), class_name, name, "Display", hidden=hidden)
        owner.SetNodeReferenceID(role, node.GetID())
        file_nodes([node], "Views")
    return node
