"""Tracking slices as they arrive, from a socket or from a node."""

import time as clock
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..core.body import busiest_point
from ..core.clock import UNKNOWN, whole_days
from ..core.grid import Array
from ..core.targets import Target
from ..errors import RespMotionError
from ..model.motion_model import MotionModel
from ..options import LiveOptions
from ..tracking.prediction import Predictor
from ..tracking.state import State
from ..tracking.track import Track, vector_columns
from ..tracking.tracker import Estimate
from .tracking import tracker_for


@dataclass(frozen=True, eq=False)
class LiveUpdate:
    """What one slice gave: the target's position in LPS mm, now and ahead, and a row for the run's track table.

    `predicted` is None without prediction, and while the model does not apply.
    """

    estimate: Estimate
    position: Array
    predicted: Array | None
    row: dict[str, Any]


class LiveSession:
    """A live run. Without a `target`, it reports the place that moves most. `options` are those of `LiveOptions`.

    `start` is that of the slices' clock, as for a `Series`. `counts` says how the run has gone.
    """

    def __init__(
        self, model: MotionModel, target: Target | None = None, *, start: float | None = None, **options: Any
    ) -> None:
        self.model, self.options, self._start = model, LiveOptions(**options), start
        self._tracker, points = tracker_for(model, target, self.options)
        if points is None:
            points = busiest_point(np.linalg.norm(model.basis.modes[0], axis=-1) * model.body, model.grid)[None]
        self._points, self.predictor = points, Predictor(self.options.predict_ms / 1000)
        self.counts = {"tracked": 0, "not_applicable": 0, "unusable": 0, "times_stale": 0}
        self._arrival: float | None = None
        self._days: float | None = None

    def update(self, image: sitk.Image, time: float) -> LiveUpdate:
        """Track one slice. A time stamp that holds a date is recorded from its midnight, on a clock of its own."""
        try:
            estimate = self._tracker.update(image, time)
        except RespMotionError:
            self.counts["unusable"] += 1
            raise
        self._arrival, self._days = clock.monotonic(), whole_days(time) if self._days is None else self._days
        recorded = replace(estimate, time=time - self._days, start=UNKNOWN if self._days else self._start)
        columns, predicted = Track.of([recorded], self._points).table(), None
        if self.predictor.horizon:
            if estimate.applicable:
                ahead = State(self.predictor.update(time, estimate.weights), estimate.drift)
                predicted = self.model.basis.move_points(ahead, self._points).mean(axis=0)
            columns |= vector_columns("predicted", np.full((1, 3), np.nan if predicted is None else predicted))
        row = {name: column[0] for name, column in columns.items()} | {"frame": self.counts["tracked"]}
        self.counts["tracked"] += 1
        self.counts["not_applicable"] += not estimate.applicable
        return LiveUpdate(estimate, np.array([row[f"target_{axis}"] for axis in "lps"]), predicted, row)

    def became_stale(self) -> bool:
        """Whether usable slices have ceased for longer than `stale` seconds. It says so once for each pause."""
        if self._arrival is None or clock.monotonic() - self._arrival <= self.options.stale:
            return False
        self._arrival = None
        self.counts["times_stale"] += 1
        return True
