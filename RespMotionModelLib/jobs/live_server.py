"""A live session behind an OpenIGTLink server."""

import threading
from typing import IO

from ..errors import RespMotionError
from ..io.igtl import Frame, Server
from ..io.tables import record_row
from .live import LiveSession, LiveUpdate

_POLL = 0.1  # seconds


def serve(session: LiveSession, server: Server, stop: threading.Event, record: IO[str] | None = None) -> None:
    """Answer slices until `stop` is set. When they cease, say so once; no estimate is ever sent twice.

    `record` takes a row of the track table for each slice as it comes, so a crash loses none.
    """
    beam_on = False
    while not stop.is_set():
        if (frame := server.newest(_POLL)) is not None:
            try:
                row = _answer(session, frame, server).row
            except RespMotionError as error:
                server.send_status(f"unusable: {error}")
            else:
                if record is not None:
                    record_row(record, row, first=row["frame"] == 0)
        if session.became_stale():
            server.send_status("stale")
        if session.options.margin is not None and (frame is not None or beam_on != session.beam_on):
            beam_on = session.beam_on
            server.send_status("on" if beam_on else "off", "Beam")


def _answer(session: LiveSession, frame: Frame, server: Server) -> LiveUpdate:
    try:
        (image, space), stamp = frame.unpacked(), frame.header["timestamp"]
    except RespMotionError:
        session.refuse()
        raise
    update = session.update(image, stamp)
    metadata = {
        "weights": " ".join(f"{weight:.4f}" for weight in update.estimate.weights),
        "uncertainty": f"{update.estimate.uncertainty:.3f}",
        "applicable": str(int(update.estimate.applicable)),
        "dropped": str(server.dropped),
        "seen": str(int(update.estimate.seen)),
    }
    if update.beam_on is not None:
        metadata["beam_on"] = str(int(update.beam_on))
    server.send_position("Target", update.position, space, stamp, metadata)
    if update.predicted is not None:
        server.send_position("Predicted", update.predicted, space, stamp + session.predictor.horizon, metadata)
    return update
