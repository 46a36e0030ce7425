"""`respmotion live`."""

import contextlib
import sys
import threading
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..core.progress import Progress
from ..errors import RespMotionError
from ..io.igtl import Server, replay
from ..io.series import read_series
from ..jobs.live import LiveRun
from ..model.motion_model import load_model
from .inputs import tracker_options
from .main import Figures


def live(options: Namespace, progress: Progress | None) -> Figures:
    slices = options.replay and read_series(options.replay)
    if options.model is None:
        if slices is None:
            raise RespMotionError("Give a MODEL to serve, or --replay to send slices to a server that is running.")
        return {
            "sent": len(slices),
            "positions_received": replay(slices, options.host, options.port, progress=progress),
        }
    model, stop = load_model(options.model), threading.Event()
    run = LiveRun(
        model,
        options.target and np.array(options.target),
        horizon=options.predict / 1000,
        stale=options.stale,
        **tracker_options(options),
    )
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(contextlib.closing(Server(options.host, options.port)))
        record = options.output and stack.enter_context(options.output.open("w", newline=""))
        print(f"Listening on {options.host}:{server.port}. Press Ctrl+C to stop.", file=sys.stderr, flush=True)
        with contextlib.suppress(KeyboardInterrupt), ThreadPoolExecutor(1) as pool:
            if slices is None:
                run.serve(server, stop, record)
            else:
                serving = pool.submit(run.serve, server, stop, record)
                try:
                    replay(slices, options.host, server.port, progress=progress)
                finally:
                    stop.set()
                serving.result()
    return run.counts | {"dropped": server.dropped}
