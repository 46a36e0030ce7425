"""Showing a live run as a track is shown, with points at the target and where it is predicted to be."""

from collections import deque
from typing import Any

import numpy as np
import qt

from ..errors import RespMotionError
from ..jobs.live import LiveUpdate
from ..mrml import RespMotionLogic
from ..mrml.contents import contents_of
from ..mrml.nodes import FLIP, remove_nodes
from ..options import LiveOptions
from .context import Context
from .display.props import prop
from .display.screen import Screen
from .display.tracking import TrackingDisplay
from .settings import name_of

_SETTINGS = ("model", "live", "target", *map(name_of, LiveOptions.declared()))
_SHOWN = 30.0  # seconds in the chart


class Follower:
    """One run, with the settings of its start."""

    def __init__(self, context: Context, screen: Screen, aim: dict[str, Any]) -> None:
        self._settings, self._screen, self._aim = context.settings, screen, aim
        self._using = [self._settings[name] for name in _SETTINGS]
        model, self._volume, self._target = self._using[:3]
        options = self._settings.options(LiveOptions) | aim
        self.run = RespMotionLogic(context.scene).track_live(model, self._volume, target=self._target, **options)
        self.run.on_slice = self._show
        self._display, self._rows = TrackingDisplay(screen, model), deque[dict[str, Any]]()
        self._outlined = contents_of(self._target)
        self._watch = qt.QTimer()
        self._watch.connect("timeout()", self._look_for_a_pause)
        self._watch.start(100)
        screen.light("Waiting for the first slice.")

    def is_current(self) -> bool:
        return self._using == [self._settings[name] for name in _SETTINGS]

    def stop(self) -> None:
        self._watch.stop()
        self.run.stop()
        self._screen.light()
        if not self._rows and not self._screen.owner.GetScene().IsBatchProcessing():
            remove_nodes([self.run.table])

    def _look_for_a_pause(self) -> None:
        if self.run.session.became_stale():
            self._screen.light(
                "Stale: no new slice has come." + " Beam off." * (self.run.session.options.margin is not None)
            )

    def _show(self, update: LiveUpdate | RespMotionError) -> None:
        if isinstance(update, RespMotionError):
            self._screen.light(f"Alarm: {update}")
            return
        self._rows.append(update.row)
        while self._rows[0]["time"] < update.row["time"] - _SHOWN:
            self._rows.popleft()
        if update.row["frame"] == 0:
            self._display.arrange(
                self._volume, self.run.table, self._target, self._aim, self.run.session.options.margin
            )
        elif contents_of(self._target) != self._outlined:
            self._display.outline(self._target, self._aim, self.run.session.options.margin)
        self._outlined, on_show = contents_of(self._target), self._screen.views.subject is self.run.table
        estimate = update.estimate  # the outline adds the target's own shift to the model's field
        deformation = self.run.session.model.deformation(estimate.weights, estimate.drift)
        self._display.move(deformation, update.row | {"reason": estimate.reason}, self._volume if on_show else None)
        self._mark(update)
        if on_show:
            self._display.chart({name: np.array([row[name] for row in self._rows]) for name in update.row}, span=_SHOWN)

    def _mark(self, update: LiveUpdate) -> None:
        points = prop(self._screen.owner, "live_target", "vtkMRMLMarkupsFiducialNode", "Live target")
        held = points.StartModify()
        points.SetLocked(True)
        while points.GetNumberOfControlPoints() < 2:
            points.AddControlPoint([0, 0, 0], "Predicted" * points.GetNumberOfControlPoints())
        for number, position in enumerate((update.position, update.predicted)):
            points.SetNthControlPointVisibility(number, position is not None)
            if position is not None:
                points.SetNthControlPointPosition(number, *position * FLIP[:3])
        points.EndModify(held)
        if update.row["frame"] == 0:
            self._screen.views.reveal(points).SetPointLabelsVisibility(False)
