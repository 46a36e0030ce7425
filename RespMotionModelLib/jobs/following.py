"""What is done with each slice, live or not: the fit, the prediction and the gate."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.grid import Array, Grid
from ..core.targets import Target, one_structure
from ..errors import RespMotionError
from ..model.motion_model import MotionModel
from ..options import LiveOptions
from ..tracking.estimate import Estimate
from ..tracking.gating import Gate
from ..tracking.prediction import Predictor
from ..tracking.state import State
from ..tracking.track import Track
from ..tracking.tracker import Tracker


class Following:
    """A tracker for a target. `points` stand for the target in the reference, and are None without one."""

    def __init__(self, model: MotionModel, target: Target | None, options: LiveOptions, predictor: Predictor) -> None:
        options.require_target(target)
        self._options, self._predictor = options, predictor
        self.points = None if target is None else model.target_points(target, options.drawn_on, options.label)
        self.tracker, self.gate = Tracker(model.reference, model.basis, self.points, options), None
        if options.margin is not None:
            if target is None:
                raise RespMotionError("Give a target to gate on, or leave out the margin.")
            structure = one_structure(target, Grid.of(model.reference), options.label)
            self.gate = Gate(
                model.basis,
                structure,
                lambda points: model.points_in_reference(points, options.drawn_on),
                options.margin,
            )

    def require_target_to_predict(self) -> None:
        if self.points is None and self._predictor.horizon:
            raise RespMotionError("Give a target whose position to predict, or leave out the prediction.")

    def gated(self, track: Track, estimates: Iterable[Estimate]) -> Track:
        """The track of these estimates, with the prediction and the gate that were asked for."""
        rows = [self.looking_ahead(estimate, self.points) for estimate in estimates]
        more = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        return replace(track, stale=self._options.stale, **more)  # type: ignore[arg-type]

    def looking_ahead(self, estimate: Estimate, points: Array | None) -> dict[str, Any]:
        """The slice's entries for those of a track's "predicted", "outside" and "beam_on" that were asked for."""
        state, entries = State(estimate.weights, estimate.drift), dict[str, Any]()
        if self._predictor.horizon:
            if estimate.time is None:
                raise RespMotionError("The slices have no times to predict by. Give their --frame-time.")
            if estimate.applicable:
                state = State(self._predictor.update(estimate.time, estimate.weights), estimate.drift)
            if points is not None:
                ahead = replace(estimate, weights=state.weights).move_points(points).mean(axis=0)
                entries["predicted"] = ahead if estimate.applicable else np.full(3, np.nan)
        if self.gate is not None:
            entries["outside"] = 100 * self.gate.share_outside(
                state, np.zeros(3) if estimate.shift is None else estimate.shift
            )
            known = estimate.applicable and self._predictor.is_ready
            entries["beam_on"] = known and entries["outside"] <= self._options.most_outside
        return entries
