"""A live session behind an OpenIGTLink server."""

import threading
from typing import IO

from ..errors import RespMotionError
from ..io.igtl import UNUSABLE, Frame, Server
from ..io.tables import record_row
from .live import LiveSession, LiveUpdate
from .relayed import RelayedSlices, turned

_POLL = 0.1  # seconds


def serve(session: LiveSession, server: Server, stop: threading.Event, record: IO[str] | None = None) -> None:
    """Answer slices until `stop` is set. When they cease, say so once; no estimate is ever sent twice.

    `record` takes a row of the track table for each slice as it comes, so a crash loses none.
    """
    beam_on, connection, relayed = False, 0, RelayedSlices(session.model)
    while not stop.is_set():
        if (frame := server.newest(_POLL)) is not None:
            if frame.connection != connection:
                connection, relayed = frame.connection, RelayedSlices(session.model)
            try:
                row = _answer(session, frame, server, relayed).row
            except RespMotionError as error:
                server.send_status(f"{UNUSABLE}{error}")
            else:
                if record is not None:
                    record_row(record, row, first=row["frame"] == 0)
        if session.became_stale():
            server.send_status("stale")
        if session.options.margin is not None and (frame is not None or beam_on != session.beam_on):
            beam_on = session.beam_on
            server.send_status("on" if beam_on else "off", "Beam")


def _answer(session: LiveSession, frame: Frame, server: Server, relayed: RelayedSlices) -> LiveUpdate:
    try:
        image, space = frame.unpacked()
    except RespMotionError as error:
        session.refuse(str(error))
        raise
    stamp, version = frame.header["timestamp"] or None, frame.header["header_version"]
    if stamp is None and space == "ras" and relayed.are_turned(image):  # as OpenIGTLinkIF sends every slice
        image, space = turned(image), "lps"
    time = session.time_of(stamp, frame.arrival)
    update = session.update(image, time)
    if version < 2 and not update.estimate.applicable:  # it has no metadata to tell this position from a good one
        server.send_status(f"not applicable: {update.estimate.reason}")
        return update
    metadata = None if version < 2 else _metadata(update, server.dropped)
    server.send_position("Target", update.position, space, time, metadata)
    if update.predicted is not None:
        server.send_position("Predicted", update.predicted, space, time + session.predictor.horizon, metadata)
    return update


def _metadata(update: LiveUpdate, dropped: int) -> dict[str, str]:
    metadata = {
        "weights": " ".join(f"{weight:.4f}" for weight in update.estimate.weights),
        "uncertainty": f"{update.estimate.uncertainty:.3f}",
        "applicable": str(int(update.estimate.applicable)),
        "dropped": str(dropped),
        "seen": str(int(update.estimate.seen)),
    }
    if update.beam_on is not None:
        metadata["beam_on"] = str(int(update.beam_on))
    return metadata
