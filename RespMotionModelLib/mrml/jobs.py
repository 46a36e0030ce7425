"""How every job runs."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TypeVar

from ..core.progress import Progress
from .nodes import Node, all_or_nothing, remove_nodes

T = TypeVar("T")


class Jobs:
    """The base of each group of jobs.

    Each job reads its nodes, computes without touching the scene, and then adds its result. One that fails or is
    cancelled leaves the scene as it was. Results are in world coordinates.
    """

    def __init__(self, scene: Node) -> None:
        self.scene = scene
        self._added: list[Node] | None = None

    def compute(self, work: Callable[[Progress | None], T], progress: Progress | None) -> T:
        """Run the part of a job that makes no MRML call. The panel overrides this to run it on another thread."""
        return work(progress)

    def _job(self, work: Callable[[Progress | None], T], add: Callable[[T], Node], progress: Progress | None) -> Node:
        result = self.compute(work, progress)
        with all_or_nothing(self.scene) as added:
            node = add(result)
        if self._added is not None:
            self._added += added
        return node

    @contextlib.contextmanager
    def as_one_job(self) -> Iterator[None]:
        """If the block fails, remove the results of all its jobs, but no node that the user added meanwhile."""
        self._added = added = list[Node]()
        try:
            yield
        except BaseException:
            remove_nodes(added)
            raise
        finally:
            self._added = None
