"""Jobs that compute on another thread while the window stays alive."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from numba.core import event

from ..core.progress import Progress
from ..errors import Cancelled
from ..mrml import RespMotionLogic

T = TypeVar("T")

_POLL = 0.02  # seconds. Slicer holds the GIL in its event loop, so the worker runs only while this thread waits.


class BackgroundLogic(RespMotionLogic):
    """`keep_alive(fraction, message)` is called on the GUI's thread all through a job, and returns False to cancel."""

    def __init__(self, scene: Any, keep_alive: Callable[[float, str], bool]) -> None:
        super().__init__(scene)
        self._keep_alive = keep_alive

    def compute(self, work: Callable[[Progress | None], T], progress: Progress | None) -> T:  # noqa: ARG002
        outcome, stop, latest = Future[T](), threading.Event(), [(0.0, "Working")]

        def note(fraction: float, message: str) -> bool:
            latest[0] = fraction, message
            return not stop.is_set()

        def run() -> None:
            try:
                outcome.set_result(work(note))
            except BaseException as error:
                outcome.set_exception(error)

        worker = threading.Thread(target=run, daemon=True)
        with event.install_recorder("numba:compile") as compiling:
            worker.start()
            while True:
                worker.join(_POLL)
                finished, (fraction, message) = outcome.done(), latest[0]
                events = [entry for _, entry in compiling.buffer]
                if 2 * (compiled := sum(entry.is_end for entry in events)) < len(events):
                    message = f"Compiling, for the first use only ({compiled} done)"
                if not self._keep_alive(fraction, message):
                    stop.set()  # the worker touches no node, so it can be left to reach its next report
                    raise Cancelled("Cancelled.")
                if finished:
                    return outcome.result()
