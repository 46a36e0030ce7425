"""Sequence nodes: their items, their times, and the browsers that play them."""

from collections.abc import Iterable

from ..errors import RespMotionError
from .nodes import Node, require

Index = tuple[str, str, list[str]]
"""The name, unit and values of a sequence's index."""


def items_of(sequence: Node, class_name: str, what: str) -> list[Node]:
    require(sequence, "vtkMRMLSequenceNode", f"a sequence of {what}")
    if sequence.GetNumberOfDataNodes() == 0:
        raise RespMotionError(f"The sequence is empty. Expected a sequence of {what}.")
    items = map(sequence.GetNthDataNode, range(sequence.GetNumberOfDataNodes()))
    return [require(item, class_name, f"{what} in the sequence") for item in items]


def index_of(sequence: Node) -> Index:
    values = [sequence.GetNthIndexValue(item) for item in range(sequence.GetNumberOfDataNodes())]
    return sequence.GetIndexName(), sequence.GetIndexUnit(), values


def fill(sequence: Node, items: Iterable[Node], index: Index) -> Node:
    """Store a copy of each item."""
    name, unit, values = index
    sequence.SetIndexName(name)
    sequence.SetIndexUnit(unit)
    for item, value in zip(items, values, strict=True):
        sequence.SetDataNodeAtValue(item, value)
    return sequence


def fill_like(sequence: Node, items: Iterable[Node], partner: Node) -> Node:
    """Fill with the partner's index, so that one browser can play both."""
    sequence.SetIndexType(partner.GetIndexType())
    return fill(sequence, items, index_of(partner))


def browser_of(sequence: Node) -> Node:
    """The first browser that plays a sequence, or None."""
    scene = sequence.GetScene()
    browsers = [] if scene is None else [node for node in scene.GetNodes() if node.IsA("vtkMRMLSequenceBrowserNode")]
    return next((browser for browser in browsers if browser.IsSynchronizedSequenceNode(sequence, True)), None)


def proxy_of(sequence: Node) -> Node:
    """The node that shows a sequence's current item, or None."""
    browser = browser_of(sequence)
    return browser and browser.GetProxyNode(sequence)
