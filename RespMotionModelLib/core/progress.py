"""Progress reports, which are also the way to cancel."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ..errors import Cancelled

T = TypeVar("T")

Progress = Callable[[float, str], object]
"""Called as `progress(fraction, message)` on the caller's thread. Return False, or raise, to cancel."""


def report(progress: Progress | None, fraction: float, message: str) -> None:
    """Tell `progress` how far the job is, and raise `Cancelled` if it answers False."""
    if progress is not None and progress(fraction, message) is False:
        raise Cancelled(f"Cancelled: {message}")


def portion(progress: Progress | None, start: float, stop: float) -> Progress | None:
    """A callback for one step of a job, which covers `start` to `stop` of the whole."""
    if progress is None:
        return None
    return lambda fraction, message: progress(start + fraction * (stop - start), message)


def reporting(items: Iterable[T], count: int, progress: Progress | None, message: str) -> Iterator[T]:
    """Yield `items`, of which there are `count`, with a report before the first and after each."""
    report(progress, 0.0, message)
    for done, item in enumerate(items, start=1):
        yield item
        report(progress, done / count, message)
