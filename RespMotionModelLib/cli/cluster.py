"""Running a batch's subjects on a Dask cluster, which may lose its workers or its scheduler at any time."""

import contextlib
import logging
import time
from argparse import Namespace
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from typing import Any

from ..errors import RespMotionError
from .main import Figures, tell
from .receipts import failure, run_subject

CONNECTION_SECONDS, WORKER_SECONDS = 15.0, 30.0
_POLL_SECONDS = 0.2
_RESUME = "Run the batch again to resume."


def run_on_cluster(commands: Mapping[str, Namespace], redo: bool, address: str) -> Iterator[tuple[str, Figures]]:
    """Each subject's name and result, as it ends. If the cluster fails, so do the subjects that are left."""
    try:
        from distributed import Client
    except ImportError as error:
        raise RespMotionError("--scheduler needs Dask. Install the package 'distributed'.") from error
    logging.getLogger("distributed.client").addFilter(_has_no_traceback)  # it logs one for a lost scheduler
    try:
        client = Client(address, timeout=CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RespMotionError(f"Found no Dask scheduler at {address} ({error}). Check its address.") from error
    left = dict.fromkeys(commands)
    with contextlib.closing(client):
        try:
            futures = {name: client.submit(run_subject, each, redo, pure=False) for name, each in commands.items()}
            for name in _as_they_end(client, futures):
                result = _result(futures[name])
                del left[name]
                yield name, result
        except RespMotionError as error:
            reason = str(error)
        except (OSError, CancelledError, RuntimeError):
            reason = f"The scheduler at {address} was lost. {_RESUME}"
        if left:
            tell("batch", reason)
            yield from ((name, failure(reason)) for name in left)


def _has_no_traceback(entry: logging.LogRecord) -> bool:
    return not entry.exc_info


def _as_they_end(client: Any, futures: Mapping[str, Any]) -> Iterator[str]:
    waiting, deadline = dict(futures), None
    while waiting:
        if ended := [name for name, future in waiting.items() if future.done()]:
            yield from ended
            waiting = {name: future for name, future in waiting.items() if name not in ended}
            continue
        if client.nthreads(callback_timeout=CONNECTION_SECONDS):
            deadline = None
        elif deadline is None:
            tell("batch", f"The scheduler has no workers. Waiting {WORKER_SECONDS:g} s for one.")
            deadline = time.monotonic() + WORKER_SECONDS
        elif time.monotonic() > deadline:
            raise RespMotionError(f"The scheduler has no workers. Start some with 'dask worker'. {_RESUME}")
        time.sleep(_POLL_SECONDS)


def _result(future: Any) -> Figures:
    from distributed import KilledWorker

    if future.status != "error":
        return future.result(timeout=CONNECTION_SECONDS)
    if isinstance(error := future.exception(), KilledWorker):
        return failure("It killed several workers, and may need more memory. See the workers' --memory-limit.")
    return failure(f"A worker could not run it ({error!r}). Install this version of RespMotionModel on each.")
