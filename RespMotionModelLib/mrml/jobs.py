"""How every job runs."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar, cast

from ..core.progress import Progress
from .nodes import Node, remove_nodes

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Jobs:
    """The base of each group of jobs.

    Each job reads its nodes, calls the library's job through `_run`, and then adds its result. One that fails or is
    cancelled leaves the scene as it was. Results are in world coordinates.
    """

    def __init__(self, scene: Node) -> None:
        self.scene = scene
        self._not_ours: set[str] = set()
        self._blocks: list[tuple[list[Node], list[Any]]] = []

    def compute(self, work: Callable[[Progress | None], T], progress: Progress | None) -> T:
        """Run the part of a job that makes no MRML call. The panel overrides this to run it on another thread."""
        return work(progress)

    @contextlib.contextmanager
    def as_one_job(self) -> Iterator[list[Any]]:
        """If the block fails, remove the results of all its jobs, but no node that the user added meanwhile.

        It yields a list, which takes the typed result of each job in the block, as the Python call returns it.
        """
        added, results = block = list[Node](), list[Any]()
        self._blocks.append(block)
        try:
            yield results
        except BaseException:
            remove_nodes(added)
            raise
        finally:
            self._blocks.pop()

    def _run(self, function: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        def work(report: Progress | None) -> T:
            if "progress" in keywords:
                keywords["progress"] = report
            return function(*arguments, **keywords)

        try:
            result = self.compute(work, keywords.get("progress"))  # type: ignore[arg-type]
        finally:
            self._note_nodes()  # the user may have added some meanwhile
        for _, results in self._blocks if result is not None else ():
            results.append(result)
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
                for added, _ in self._blocks:
                    added.extend(new)

    return cast("F", whole)
