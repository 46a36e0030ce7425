"""`respmotion live`."""

import contextlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from ..core.progress import Progress
from ..errors import RespMotionError
from ..io.igtl import Server, replay
from ..jobs.live import LiveSession
from ..jobs.live_server import serve
from ..jobs.warm_up import warm_up_tracking
from ..model.storage import load_model
from ..options import LiveOptions
from .arguments import Arguments
from .inputs import series_from, target_from
from .main import Figures


def live(arguments: Arguments, progress: Progress | None) -> Figures:
    slices = series_from(arguments, arguments.take("replay"))() if "replay" in arguments else None
    host, port, stop = arguments.take("host"), arguments.take("port"), threading.Event()
    if "model" not in arguments:
        if slices is None or arguments.output:
            raise RespMotionError("Give a MODEL to serve and to record, or only --replay for a server that is running.")
        arguments.refuse_the_rest()
        positions, unusable, reason = replay(slices, host, port, progress=progress)
        return {"sent": len(slices), "positions_received": positions, "unusable": unusable, **_why(reason)}
    model, target, options = load_model(arguments.take("model")), target_from(arguments), arguments.options(LiveOptions)
    arguments.refuse_the_rest()
    session = LiveSession(model, target, start=None if slices is None else slices.start, **options)
    warm_up_tracking(model)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(contextlib.closing(Server(host, port)))
        record = arguments.output and stack.enter_context(arguments.output.open("w", newline=""))
        print(f"Listening on {host}:{server.port}. Press Ctrl+C to stop.", file=sys.stderr, flush=True)
        with contextlib.suppress(KeyboardInterrupt), ThreadPoolExecutor(1) as pool:
            if slices is None:
                serve(session, server, stop, record)
            else:
                serving = pool.submit(serve, session, server, stop, record)
                try:
                    replay(slices, host, server.port, progress=progress)
                finally:
                    stop.set()
                serving.result()
    gating = {} if session.options.margin is None else {"duty_cycle": session.duty_cycle}
    return {**session.counts, "dropped": server.dropped, **gating, **_why(session.unusable_reason)}


def _why(reason: str | None) -> Figures:
    return {} if reason is None else {"unusable_reason": reason}
