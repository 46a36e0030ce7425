"""Showing a live run: the anatomy, a point at the target, a chart and the light."""

import qt

from ..errors import RespMotionError
from ..jobs.live import LiveUpdate
from ..mrml import RespMotionLogic
from ..mrml.nodes import FLIP, add_node
from ..mrml.plots import add_chart
from ..mrml.stage import Stage
from ..mrml.transforms import set_deformation
from ..options import LiveOptions
from .actions.section import show_chart
from .context import Context
from .settings import name_of

_SETTINGS = ("model", "live", "target", *map(name_of, LiveOptions.declared()))
_SHOWN = 30.0  # seconds in the chart


class Follower:
    """One run, with the settings of its start."""

    def __init__(self, context: Context) -> None:
        self._context, settings, self._stage = context, context.settings, Stage(context.settings.node)
        self._using = [settings[name] for name in _SETTINGS]
        model, volume, target = self._using[:3]
        self._run = RespMotionLogic(context.scene).track_live(
            model, volume, target=target, **settings.options(LiveOptions)
        )
        self._run.on_slice = self._show
        self._chart = add_chart(self._run.table, "time", ["weight_1", "uncertainty"], "Live track", "mm")
        self._chart.SetXAxisRangeAuto(False)
        self._point = settings.node.GetNodeReference("live_target")
        if target is not None and self._point is None:
            self._point = add_node(context.scene, "vtkMRMLMarkupsFiducialNode", "Live target")
            self._point.AddControlPoint(0, 0, 0)
            settings.node.SetNodeReferenceID("live_target", self._point.GetID())
        self._stage.show_model(model)
        self._watch = qt.QTimer()
        self._watch.connect("timeout()", self._look_for_a_pause)
        self._watch.start(100)

    def is_current(self) -> bool:
        return self._using == [self._context.settings[name] for name in _SETTINGS]

    def stop(self) -> None:
        self._watch.stop()
        self._run.stop()

    def _look_for_a_pause(self) -> None:
        if self._run.session.became_stale():
            self._context.light("Stale: no new slice has come.", good=False)

    def _show(self, update: LiveUpdate | RespMotionError) -> None:
        if isinstance(update, RespMotionError):
            self._context.light(f"Not applicable. {update}", good=False)
            return
        estimate, now = update.estimate, update.row["time"]
        if update.row["frame"] == 0:
            show_chart(self._chart)
        set_deformation(self._stage.transform, estimate.deformation)
        if self._point is not None:
            self._point.SetNthControlPointPosition(0, *update.position * FLIP[:3])
        self._chart.SetXAxisRange(max(now - _SHOWN, 0), max(now, _SHOWN))
        verdict = "Applicable" if estimate.applicable else "Not applicable"
        self._context.light(f"{verdict}: {estimate.uncertainty:.1f} mm", good=estimate.applicable)
