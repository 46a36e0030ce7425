"""Observers of MRML nodes, each under a name."""

from collections.abc import Callable
from typing import Any


class Observers:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[Any, int]] = {}

    def keep(self, name: str, subject: Any, event: int | str, callback: Callable[[], object]) -> None:
        """Observe `subject`, which may be None, in place of whatever else had this name."""
        if self._kept.get(name, (None,))[0] is not subject:
            self.drop(name)
            if subject is not None:
                self._kept[name] = subject, subject.AddObserver(event, lambda *_: callback())

    def drop(self, *names: str) -> None:
        """Remove these, or all."""
        for name in names or list(self._kept):
            if name in self._kept:
                subject, tag = self._kept.pop(name)
                subject.RemoveObserver(tag)
