"""How every job runs."""

from collections.abc import Callable
from typing import TypeVar

from ..core.progress import Progress
from .nodes import Node, all_or_nothing

T = TypeVar("T")


class Jobs:
    """The base of each group of jobs.

    Each job reads its nodes, computes without touching the scene, and then adds its result. One that fails or is
    cancelled leaves the scene as it was. Results are in world coordinates.
    """

    def __init__(self, scene: Node) -> None:
        self.scene = scene

    def compute(self, work: Callable[[Progress | None], T], progress: Progress | None) -> T:
        """Run the part of a job that makes no MRML call. The panel overrides this to run it on another thread."""
        return work(progress)

    def _job(self, work: Callable[[Progress | None], T], add: Callable[[T], Node], progress: Progress | None) -> Node:
        result = self.compute(work, progress)
        with all_or_nothing(self.scene):
            return add(result)
