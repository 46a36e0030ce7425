"""How every job runs."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar, cast

from ..core.progress import Progress
from .nodes import Node, file_nodes, remove_nodes

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Block(list[Any]):
    """The typed result of each job in a block, and the `nodes` that those jobs added."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []


class Jobs:
    """The base of each group of jobs.

    Each job reads its nodes, calls the library's job through `_run`, and then adds its result. One that fails or is
    cancelled leaves the scene as it was. Results are in world coordinates, in one folder of the subject hierarchy.
    """

    def __init__(self, scene: Node) -> None:
        self.scene = scene
        self._not_ours: set[str] = set()
        self._blocks: list[Block] = []

    def compute(self, work: Callable[[Progress | None], T], progress: Progress | None) -> T:
        """Run the part of a job that makes no MRML call. The panel overrides this to run it on another thread."""
        return work(progress)

    @contextlib.contextmanager
    def as_one_job(self) -> Iterator[Block]:
        """If the block fails, remove the results of all its jobs, but no node that the user added meanwhile.

        It yields a list, which takes the typed result of each job in the block, as the Python call returns it.
        """
        self._blocks.append(block := Block())
        try:
            yield block
        except BaseException:
            remove_nodes(block.nodes)
            raise
        finally:
            self._blocks.pop()
        if not self._blocks:
            file_nodes(block.nodes)

    def _run(self, function: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        def work(report: Progress | None) -> T:
            if "progress" in keywords:
                keywords["progress"] = report
            return function(*arguments, **keywords)

        try:
            result = self.compute(work, keywords.get("progress"))  # type: ignore[arg-type]
        finally:
            self._note_nodes()  # the user may have added some meanwhile
        for block in self._blocks if result is not None else ():
            block.append(result)
        return result

    def _note_nodes(self) -> None:
        self._not_ours = {node.GetID() for node in self.scene.GetNodes()}


def job(method: F) -> F:
    """Make a method all or nothing, by itself and within `as_one_job`."""

    @functools.wraps(method)
    def whole(self: Jobs, *arguments: Any, **keywords: Any) -> Any:
        with self.as_one_job():
            self._note_nodes()
            try:
                return method(self, *arguments, **keywords)
            finally:
                new = [node for node in self.scene.GetNodes() if node.GetID() not in self._not_ours]
                for block in self._blocks:
                    block.nodes.extend(new)

    return cast("F", whole)
