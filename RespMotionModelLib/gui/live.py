"""Following a volume node that keeps changing, such as one that OpenIGTLinkIF feeds."""

import time
from typing import TYPE_CHECKING

from ..core.grid import Grid
from ..core.targets import target_points
from ..errors import RespMotionError
from ..mrml.models import model_of
from ..mrml.nodes import FLIP, Node, add_node
from ..mrml.plots import add_chart
from ..mrml.regions import target_of
from ..mrml.stage import Stage
from ..mrml.tables import add_table
from ..mrml.transforms import set_deformation
from ..mrml.volumes import image_of
from ..tracking.track import track_table
from .actions.section import show_chart

if TYPE_CHECKING:
    from .panel import Panel

_ROWS = 500  # that the plot keeps
_SETTINGS = ("model", "target", "rule", "tolerance", "drift")


class Follower:
    """Moves the anatomy, a point at the target and a plot for each new image. It takes up a new model as it goes."""

    def __init__(self, panel: "Panel") -> None:
        self._panel, self._settings, self._stage = panel, panel.settings, Stage(panel.settings.node)
        self._using: list[object] = []
        self._start = time.monotonic()
        self._point: Node = None
        self.table = add_table(panel.scene, {"time": [], "weight_1": [], "uncertainty": []}, "Live track")
        show_chart(add_chart(self.table, "time", ["weight_1", "uncertainty"], "Live track", "mm"))

    def follow(self, volume: Node) -> None:
        now = time.monotonic() - self._start
        try:
            if self._using != [self._settings[name] for name in _SETTINGS]:
                self._prepare()
            estimate = self._tracker.update(image_of(volume), now)
        except RespMotionError as error:
            self._panel.light(f"Not applicable. {error}", good=False)
            return
        set_deformation(self._stage.transform, estimate.deformation)
        row = track_table([estimate], self._target)
        if self._target is not None and self._point is not None:
            self._point.SetNthControlPointPosition(0, *[row[f"target_{axis}"][0] for axis in "lps"] * FLIP[:3])
        table = self.table.GetTable()
        for name in ("time", "weight_1", "uncertainty"):
            table.GetColumnByName(name).InsertNextValue(row[name][0])
        if table.GetNumberOfRows() > _ROWS:
            table.RemoveRow(0)
        table.Modified()
        self._panel.light(
            f"{'Applicable' if estimate.applicable else 'Not applicable'}: {estimate.uncertainty:.1f} mm",
            good=estimate.applicable,
        )

    def _prepare(self) -> None:
        model, target = model_of(self._settings["model"]), self._settings["target"]
        self._target = target and target_points(target_of(target), Grid.of(model.reference))
        self._tracker = model.tracker(target=self._target, **{name: self._settings[name] for name in _SETTINGS[2:]})
        self._stage.show_model(self._settings["model"])
        if target is not None and self._point is None:
            self._point = add_node(self._panel.scene, "vtkMRMLMarkupsFiducialNode", "Live target")
            self._point.AddControlPoint(0, 0, 0)
        self._using = [self._settings[name] for name in _SETTINGS]
