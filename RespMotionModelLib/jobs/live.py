"""Tracking slices as they arrive, from a socket or from a node."""

import time as clock
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..core.clock import UNKNOWN, whole_days
from ..core.grid import Array
from ..core.targets import Target
from ..errors import RespMotionError
from ..model.motion_model import MotionModel
from ..options import LiveOptions
from ..tracking.estimate import Estimate
from ..tracking.prediction import Predictor
from ..tracking.state import State
from ..tracking.track import Track, vector_columns
from .tracking import tracker_for


@dataclass(frozen=True, eq=False)
class LiveUpdate:
    """What one slice gave.

    Attributes:
        estimate: The motion that the slice shows.
        position: The target's centre now, as (3,) in LPS mm.
        predicted: The same `predict_ms` ahead. None without prediction, and while the model does not apply.
        row: A row for the run's track table, by column name.
    """

    estimate: Estimate
    position: Array
    predicted: Array | None
    row: dict[str, Any]


class LiveSession:
    """A live run: it tracks slices as they arrive, and reports where a target is.

    Args:
        model: The patient's motion model.
        target: A point or (n, 3) points in LPS mm, or labels. Without one, it reports the place that moves most.
        start: The clock of the slices' times, as for a `Series`.
        **options: `drawn_on` and `label`, as for `MotionModel.target_points`; `drift`, `rule` and `tolerance`, as for
            `MotionModel.tracker`; `predict_ms`, how many ms ahead to predict the position too; and `stale`, the seconds
            without a slice after which `became_stale` says so.

    Attributes:
        model: As given.
        options: The checked options, as `LiveOptions`.
        predictor: The `Predictor` of the weights.
        counts: How the run has gone: the slices "tracked", "not_applicable" and "unusable", and "times_stale".

    Raises:
        RespMotionError: If `MotionModel.target_points` refuses the target, `drawn_on` or `label` comes without one, or
            an option is out of range.
    """

    def __init__(
        self, model: MotionModel, target: Target | None = None, *, start: float | None = None, **options: Any
    ) -> None:
        self.model, self.options, self._start = model, LiveOptions(**options), start
        self.predictor = Predictor(self.options.predict_ms / 1000)
        self.retarget(target)
        self.counts = {"tracked": 0, "not_applicable": 0, "unusable": 0, "times_stale": 0}
        self._arrival: float | None = None
        self._days: float | None = None

    def retarget(self, target: Target | None) -> None:
        """Follow another target from the next slice on. The counts and the prediction carry on.

        Args:
            target: As for the session itself, and on the same frame.

        Raises:
            RespMotionError: If `MotionModel.target_points` refuses the target. The old one then stays.
        """
        self._tracker, points = tracker_for(self.model, target, self.options)
        self._points = self.model.basis.busiest_point[None] if points is None else points

    def update(self, image: sitk.Image, time: float) -> LiveUpdate:
        """Track one slice.

        Args:
            image: The slice, at its true place and thickness.
            time: When it was acquired, in seconds. A time stamp that holds a date is recorded from its midnight, on a
                clock of its own.

        Returns:
            The estimate, and the target's position now and ahead.

        Raises:
            RespMotionError: If `Tracker.update` refuses the slice. It is counted as "unusable", and the run can go on.
        """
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
