"""Threads for kernels that release the GIL: across frames where there are several, else across slabs of one.

Work is split so that no sum crosses a split. Results therefore do not depend on the number of threads.
"""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any, TypeVar

import numba

T = TypeVar("T")
R = TypeVar("R")

_MOST_FRAMES_AT_ONCE = 8  # bounds memory on machines with many cores
_LEAST_VOXELS_A_THREAD = 40_000  # below this, waking a thread costs more than it saves
_this_thread = threading.local()


def thread_count() -> int:
    """The threads to use here: `NUMBA_NUM_THREADS` or else one for each core, and one inside a worker."""
    return 1 if getattr(_this_thread, "is_worker", False) else int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@functools.cache
def _pool(_process: int, threads: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads, "respmotion", initializer=setattr, initargs=(_this_thread, "is_worker", True))


def map_threaded(function: Callable[[T], R], items: Sequence[T]) -> Generator[R, None, None]:
    """Yield `function(item)` in order, working only a few items ahead so that memory stays flat."""
    threads = thread_count()
    if min(threads, len(items)) <= 1:
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(_pool(os.getpid(), threads).submit(function, item))
            if len(pending) >= min(threads + 1, _MOST_FRAMES_AT_ONCE):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def run_in_slabs(kernel: Callable[..., None], count: int, voxels: int, *arguments: Any) -> None:
    """Call `kernel(start, stop, *arguments)` on ranges that together cover `range(count)`.

    `voxels` is the size of the whole job, and decides how many threads are worth waking.
    """
    threads = thread_count()
    slabs = max(1, min(threads, count, voxels // _LEAST_VOXELS_A_THREAD))
    own, *others = pairwise(count * slab // slabs for slab in range(slabs + 1))
    futures = [_pool(os.getpid(), threads).submit(kernel, *slab, *arguments) for slab in others]
    kernel(*own, *arguments)
    for future in futures:
        future.result()
