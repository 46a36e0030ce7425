"""Ending on SIGTERM and SIGHUP as on Ctrl+C, so that every block on the way out cleans up."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator


class Terminated(KeyboardInterrupt):
    """The process was told to end. `number` is the signal's."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


@contextlib.contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """In this block those signals raise `Terminated`, unless they are ignored, as under `nohup`, or have a handler."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    with contextlib.ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, _terminate))
        yield


def _terminate(number: int, _frame: object) -> None:
    error = sys.exception()
    while error is not None and not isinstance(error, Terminated):
        error = error.__context__
    if error is None:  # a closing terminal sends two, and the second must not cut the cleaning short
        raise Terminated(number)
