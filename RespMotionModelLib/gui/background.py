"""Jobs that compute on another thread while the window stays alive."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import qt
from numba.core import event

from ..core.kernels.cache import other_compilers
from ..core.progress import Progress
from ..errors import Cancelled
from ..mrml import RespMotionLogic
from .compiling import is_compiling

T = TypeVar("T")

_POLL = 0.02  # seconds. Slicer holds the GIL in its event loop, so the worker runs only while this thread waits.
_COMPILING = ". Code is being compiled, which is needed only once after installing."

other_compilers.append(is_compiling)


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

        def poll() -> None:
            worker.join(_POLL)
            fraction, message = latest[0]
            compiling = 2 * sum(entry.is_end for _, entry in compilations.buffer) < len(compilations.buffer)
            if not self._keep_alive(fraction, message + _COMPILING * (compiling or is_compiling())) or outcome.done():
                loop.quit()

        # Qt also ends this loop when Slicer quits.
        worker, loop, timer = threading.Thread(target=run, daemon=True), qt.QEventLoop(), qt.QTimer()
        timer.connect("timeout()", poll)
        with event.install_recorder("numba:compile") as compilations:
            worker.start()
            timer.start(0)
            loop.exec_()
            timer.stop()
        if not (outcome.done() and self._keep_alive(*latest[0])):
            stop.set()  # the worker touches no node, so it can be left to reach its next report
            raise Cancelled("Cancelled.")
        return outcome.result()
