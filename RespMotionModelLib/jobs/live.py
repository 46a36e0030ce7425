"""Live tracking: from the newest slice at a server to the target's position, with a record of the run."""

import csv
import threading
import time
from typing import IO, Any

import numpy as np

from ..core.body import busiest_point
from ..core.grid import Array, Grid
from ..errors import RespMotionError
from ..io.igtl import Frame, Server
from ..model.motion_model import MotionModel
from ..tracking.prediction import Predictor
from ..tracking.state import State
from ..tracking.track import track_table

_POLL = 0.1  # seconds


class LiveRun:
    """`point` is the place in the reference to report, by default where it moves most. `options` go to the tracker."""

    def __init__(
        self, model: MotionModel, point: Array | None, *, horizon: float = 0.0, stale: float = 1.0, **options: Any
    ) -> None:
        if not stale > 0:
            raise RespMotionError(f"An estimate cannot be stale after {stale} s. Expected a positive time.")
        if point is None:
            point = busiest_point(np.linalg.norm(model.basis.modes[0], axis=-1) * model.body, model.grid)
        self._model, self._target, self._stale = model, point.reshape(1, 3), stale
        self._tracker, self._predictor = model.tracker(**options), Predictor(horizon)
        self.counts = {"tracked": 0, "not_applicable": 0, "unusable": 0, "times_stale": 0}
        plane = model.best_plane(Grid.of(model.reference).plane_name)
        model.tracker().update(plane.cut(model.reference)).move_points(point)  # compiles, before any slice waits

    def serve(self, server: Server, stop: threading.Event, record: IO[str] | None = None) -> None:
        """Answer slices until `stop` is set. When they cease, say so once; no estimate is ever sent twice.

        `record` takes a row of the track table for each slice as it comes, so a crash loses none.
        """
        last = None
        while not stop.is_set():
            if (frame := server.newest(_POLL)) is not None:
                try:
                    self._answer(frame, server, record)
                    last = time.monotonic()
                except RespMotionError as error:
                    self.counts["unusable"] += 1
                    server.send_status(f"unusable: {error}")
            if last is not None and time.monotonic() - last > self._stale:
                last = None
                self.counts["times_stale"] += 1
                server.send_status("stale")

    def _answer(self, frame: Frame, server: Server, record: IO[str] | None) -> None:
        (image, space), stamp = frame.unpacked(), frame.header["timestamp"]
        estimate = self._tracker.update(image, stamp)
        row = {name: column[0] for name, column in track_table([estimate], self._target).items()}
        metadata = {
            "weights": " ".join(f"{weight:.4f}" for weight in estimate.weights),
            "uncertainty": f"{estimate.uncertainty:.3f}",
            "applicable": str(int(estimate.applicable)),
            "dropped": str(server.dropped),
        }
        server.send_position("Target", np.array([row[f"target_{axis}"] for axis in "lps"]), space, stamp, metadata)
        if self._predictor.horizon and estimate.applicable:
            ahead = State(self._predictor.update(stamp, estimate.weights), estimate.drift)
            server.send_position(
                "Predicted",
                self._model.basis.move_points(ahead, self._target)[0],
                space,
                stamp + self._predictor.horizon,
                metadata,
            )

        row |= {"frame": self.counts["tracked"], "applicable": int(estimate.applicable)}
        if record is not None:
            csv.writer(record).writerows([row.values()] if self.counts["tracked"] else [row, row.values()])
            record.flush()
        self.counts["tracked"] += 1
        self.counts["not_applicable"] += not estimate.applicable
