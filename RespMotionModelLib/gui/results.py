"""Keeping the scene tidy: a job that runs again on the same input replaces its earlier result.

An earlier result stays if the user has renamed or edited it, if anything still needs it, or if it came with a scene.
"""

import contextlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from ..mrml import RespMotionLogic
from ..mrml.contents import contents_of
from ..mrml.jobs import Block
from ..mrml.nodes import PREFIX, Node, is_present, referenced, remove_nodes, unused_name
from ..mrml.sequences import browser_of
from .display.props import SHOWN


@dataclass
class _Run:
    key: Hashable
    nodes: list[Node]
    as_made: Hashable = None

    def state(self) -> Hashable:
        return tuple((node.GetName(), contents_of(node)) for node in self.nodes)


class Results:
    def __init__(self, logic: RespMotionLogic, settings: Node) -> None:
        self._logic, self._settings, self._runs, self._depth = logic, settings, list[_Run](), 0

    @contextlib.contextmanager
    def replacing(self, *key: Hashable) -> Iterator[Block]:
        """Run jobs as one. `key` names them and their inputs. Choose the result in the panel before the block ends."""
        self._depth += 1
        try:
            with self._logic.as_one_job() as block:
                yield block
        finally:
            self._depth -= 1
        of_steps = {node for run in self._runs for node in run.nodes}
        self._runs.append(
            _Run(key, [node for node in block.nodes if node not in of_steps and not _only_displays(node)])
        )
        if self._depth == 0:
            self._tidy()

    def _tidy(self) -> None:
        self._runs = [run for run in self._runs if run.nodes and all(map(is_present, run.nodes))]
        latest = {run.key: run for run in self._runs}
        while stale := next((run for run in self._runs if run is not latest[run.key] and self._is_spare(run)), None):
            self._runs.remove(stale)
            _remove(stale.nodes)
        for run in (run for run in self._runs if run.as_made in (None, run.state())):
            for node in run.nodes:
                if plain := node.GetAttribute(PREFIX + "Name"):
                    _rename(node, plain)
            run.as_made = run.state()

    def _is_spare(self, run: _Run) -> bool:
        if run.state() != run.as_made:
            return False
        own = {*run.nodes, *_players(run.nodes)}
        for node in set(self._settings.GetScene().GetNodes()) - own:
            for role in map(node.GetNthNodeReferenceRole, range(node.GetNumberOfNodeReferenceRoles())):
                chosen = node is self._settings and role != "staged" and not role.startswith(SHOWN)
                if (chosen or role.startswith(PREFIX) or role == "transform") and own.intersection(
                    referenced(node, role)
                ):
                    return False
        return True


def _rename(node: Node, plain: str) -> None:
    """Drop the number from a name, now that the nodes that had it may be gone."""
    if node.GetName() != plain and unused_name(node.GetScene(), plain) == plain:
        for each in (node, *_players([node])[:1]):
            each.SetName(plain)


def _only_displays(node: Node) -> bool:
    return bool(node.IsA("vtkMRMLDisplayNode") or node.IsA("vtkMRMLStorageNode") or node.GetSingletonTag())


def _players(nodes: list[Node]) -> list[Node]:
    """The proxies of the sequences among these nodes, and the browsers that they are the masters of."""
    played = [(node, browser) for node in nodes if node.IsA("vtkMRMLSequenceNode") and (browser := browser_of(node))]
    masters = [browser for node, browser in played if browser.GetMasterSequenceNode() is node]
    return [browser.GetProxyNode(node) for node, browser in played] + masters


def _remove(nodes: list[Node]) -> None:
    players = _players(nodes)
    for node in nodes:
        if node.IsA("vtkMRMLSequenceNode") and (browser := browser_of(node)) and browser not in players:
            browser.RemoveSynchronizedSequenceNode(node.GetID())
    remove_nodes([*nodes, *players])
