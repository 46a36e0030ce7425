"""Sequence nodes: their items, their times, and the browsers that play them."""

from collections.abc import Iterable

from ..errors import RespMotionError
from .nodes import PREFIX, Node, add_node, file_nodes, nodes_of, require

Index = tuple[str, str, list[str]]
"""The name, unit and values of a sequence's index."""

_FRAMES_A_SECOND = 5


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
    store = sequence.GetSequenceScene()
    store.StartState(store.BatchProcessState)  # or each item costs more than the last
    try:
        for item, value in zip(items, values, strict=True):
            sequence.SetDataNodeAtValue(item, value)
    finally:
        store.EndState(store.BatchProcessState)
    return sequence


def fill_like(sequence: Node, items: Iterable[Node], partner: Node) -> Node:
    """Fill with the partner's index, so that one browser can play both."""
    sequence.SetIndexType(partner.GetIndexType())
    return fill(sequence, items, index_of(partner))


def browser_of(sequence: Node) -> Node:
    """The first browser that plays a sequence, or None."""
    scene = sequence.GetScene()
    browsers = [] if scene is None else nodes_of(scene, "vtkMRMLSequenceBrowserNode")
    return next((browser for browser in browsers if browser.IsSynchronizedSequenceNode(sequence, True)), None)


def proxy_of(sequence: Node) -> Node:
    """The node that shows a sequence's current item, or None."""
    browser = browser_of(sequence)
    return browser and browser.GetProxyNode(sequence)


def play(sequence: Node, *, beside: Node = None) -> Node:
    """Have a browser hold a sequence, that of `beside` if given, and return the node that shows its current item."""
    master = beside or sequence
    if (browser := browser_of(master)) is None:
        browser = add_node(sequence.GetScene(), "vtkMRMLSequenceBrowserNode", f"{master.GetName()} browser")
        browser.SetAndObserveMasterSequenceNodeID(master.GetID())
        browser.SetPlaybackRateFps(_FRAMES_A_SECOND)
    if not browser.IsSynchronizedSequenceNode(sequence, True):
        browser.AddSynchronizedSequenceNode(sequence)
    proxy = browser.GetProxyNode(sequence)
    if sequence.GetAttribute(PREFIX + "Filed"):
        proxy.SetName(sequence.GetName())
        file_nodes([browser.GetProxyNode(sequence)])
    return proxy
