"""Progress reports, which are also the way to cancel."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from ..errors import Cancelled

T = TypeVar("T")
R = TypeVar("R")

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


def for_each(
    items: Mapping[str, T], work: Callable[[T, Progress | None], R], progress: Progress | None = None
) -> dict[str, R]:
    """`work(item, its share of the progress)` for each item, by the same names."""
    shares = (portion(progress, done / len(items), (done + 1) / len(items)) for done in range(len(items)))
    return {name: work(item, share) for (name, item), share in zip(items.items(), shares, strict=True)}
