"""A sequence whose items are made when they are asked for."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class OnDemand(Sequence[T]):
    def __init__(self, make: Callable[[int], T], count: int) -> None:
        self._make, self._indices = make, range(count)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._indices[index]
        return [self._make(each) for each in chosen] if isinstance(chosen, range) else self._make(chosen)
