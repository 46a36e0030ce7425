"""Tracking slices as they arrive, from a socket or from a node."""

import time as clock
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..core.clock import UNKNOWN, whole_days
from ..core.grid import Array, Grid
from ..core.targets import Target
from ..errors import RespMotionError
from ..model.motion_model import MotionModel
from ..options import LiveOptions
from ..tracking.estimate import Estimate
from ..tracking.prediction import Predictor
from ..tracking.state import State
from ..tracking.track import Track, duty_cycle
from .following import Following
from .outlines import Outline


@dataclass(frozen=True, eq=False)
class LiveUpdate:
    """What one slice gave.

    Attributes:
        estimate: The motion that the slice shows.
        position: The target's centre now, as (3,) in LPS mm.
        predicted: The same `predict_ms` ahead. None without prediction, and while the model does not apply.
        row: A row for the run's track table, by column name.
        beam_on: Whether the beam may be on `predict_ms` from now. None without a margin.
    """

    estimate: Estimate
    position: Array
    predicted: Array | None
    row: dict[str, Any]
    beam_on: bool | None = None


class LiveSession:
    """A live run: it tracks slices as they arrive, and reports where a target is.

    Args:
        model: The patient's motion model.
        target: A point or (n, 3) points in LPS mm, or labels. Without one, it reports the place that moves most.
        start: The clock of the slices' times, as for a `Series`.
        **options: `drawn_on` and `label`, as for `MotionModel.target_points`; `drift`, `rule` and `tolerance`, as for
            `MotionModel.tracker`; `predict_ms`, the latency in ms, by which the position is predicted and the beam
            gated; `margin`, the mm around the target as drawn that make the gate; `most_outside`, the per cent of the
            target that may lie outside it; and `stale`, the seconds without a slice after which the beam is off.

    Attributes:
        model: As given.
        options: The checked options, as `LiveOptions`.
        predictor: The `Predictor` of the weights.
        counts: How the run has gone: the slices "tracked", "not_applicable" and "unusable", and "times_stale".
        unusable_reason: Why the last unusable slice was so, or None.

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
        self.unusable_reason: str | None = None
        self._clock_offset: float | None = None
        self._arrival: float | None = None
        self._days: float | None = None
        self._allowed, self._gated = False, list[tuple[float, bool]]()

    def retarget(self, target: Target | None) -> None:
        """Follow another target from the next slice on. The counts and the prediction carry on.

        Args:
            target: As for the session itself, and on the same frame.

        Raises:
            RespMotionError: If `MotionModel.target_points` refuses the target. The old one then stays.
        """
        self._following, self._target = Following(self.model, target, self.options, self.predictor), target
        points = self._following.points
        self._points = self.model.basis.busiest_point[None] if points is None else points
        self._outline: Outline | None = None

    def time_of(self, stamp: float | None, arrival: float) -> float:
        """Find the time to give `update` for a slice that may have no time stamp.

        Args:
            stamp: When it was acquired, in seconds, or None if its sender does not say.
            arrival: When it arrived, in seconds on any steady clock.

        Returns:
            The stamp, or else the arrival in seconds: on the clock of the last stamp, or from the first slice.
        """
        if stamp is not None:
            self._clock_offset = stamp - arrival
            return stamp
        if self._clock_offset is None:
            self._clock_offset, self._start = -arrival, UNKNOWN
        return arrival + self._clock_offset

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
            estimate = self._following.tracker.update(image, time)
        except RespMotionError as error:
            self.refuse(str(error))
            raise
        self._arrival, self._days = clock.monotonic(), whole_days(time) if self._days is None else self._days
        recorded = replace(estimate, time=time - self._days, start=UNKNOWN if self._days else self._start)
        ahead = self._following.looking_ahead(estimate, self._points)
        more: dict[str, Any] = {name: np.array([each]) for name, each in ahead.items()}
        columns = replace(Track.of([recorded], self._points), **more).table()
        predicted = ahead.get("predicted") if estimate.applicable else None
        row = {name: column[0] for name, column in columns.items()} | {"frame": self.counts["tracked"]}
        self.counts["tracked"] += 1
        self.counts["not_applicable"] += not estimate.applicable
        self._allowed = bool(ahead.get("beam_on"))
        self._gated.append((time, self._allowed))
        return LiveUpdate(
            estimate, np.array([row[f"target_{axis}"] for axis in "lps"]), predicted, row, ahead.get("beam_on")
        )

    @property
    def beam_on(self) -> bool:
        """Whether the beam may be on now. Never without a margin, after an unusable slice, or when stale."""
        return self._allowed and self._arrival is not None and clock.monotonic() - self._arrival <= self.options.stale

    @property
    def duty_cycle(self) -> float:
        """The share of the run so far for which the beam was on, from 0 to 1; NaN without gating."""
        if self.options.margin is None or not self._gated:
            return np.nan
        times, beam_on = np.transpose(self._gated)
        return duty_cycle(times, beam_on, self.options.stale)

    def outline(self, update: LiveUpdate, image: sitk.Image) -> sitk.Image:
        """Find the target in a slice.

        Args:
            update: What `update` gave for that slice.
            image: The slice.

        Returns:
            A label image on its grid: 1 where the middle of the slice passes through the target.

        Raises:
            RespMotionError: If the session's target is not a label.
        """
        estimate = update.estimate
        if self._target is None or estimate.shift is None:
            raise RespMotionError("This session has no target to outline. Give it a label image.")
        self._outline = self._outline or Outline(self.model, self._target, self.options)
        return self._outline.in_slice(State(estimate.weights, estimate.drift), estimate.shift, Grid.of(image))

    def refuse(self, reason: str | None = None) -> None:
        """Count a slice that cannot be used, which turns the beam off.

        Args:
            reason: Why, for `unusable_reason`.
        """
        self.unusable_reason = reason
        self.counts["unusable"] += 1
        self._allowed = False

    def became_stale(self) -> bool:
        """Whether usable slices have ceased for longer than `stale` seconds. It says so once for each pause."""
        if self._arrival is None or clock.monotonic() - self._arrival <= self.options.stale:
            return False
        self._arrival = None
        self.counts["times_stale"] += 1
        return True
