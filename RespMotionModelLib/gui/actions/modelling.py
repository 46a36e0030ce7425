"""Registration and the model."""

import numpy as np

from ...core.grid import Array
from ...mrml.models import model_of
from ...mrml.nodes import Node
from ...mrml.tables import columns_of
from ...mrml.transforms import motion_of
from ...options import ModelOptions, PlaneOptions
from .. import dialogs
from ..display.registration import show_registration
from ..display.views import well_inside
from .steps import Steps


class ModelActions(Steps):
    def register(self) -> None:
        self._motion(again=True)
        self.show_registration()

    def show_registration(self) -> None:
        motion = motion_of(self._settings["motion"])
        frame, travel = show_registration(self._screen, self._settings["motion"], motion)
        self._say(
            f"Frame {frame} (magenta) moves most from the reference, frame {motion.reference_index} (green): "
            f"up to about {travel:.0f} mm. Where they agree, the overlay is grey. The toolbar shows other frames."
        )

    def build_model(self) -> None:
        self._show_model(self._model(again=True))

    def update_model(self) -> None:
        inputs = self._settings["model"], self._settings["more_volumes"]
        with self._replacing("update", *inputs):
            self._choose_model(self._logic.update_model(*inputs, **self._options(ModelOptions)))
        self._show_model(self._settings["model"])

    def open_model(self) -> None:
        self._choose_model(self._logic.load_model(dialogs.file_to_open("Open a model", "Motion models (*.npz)")))
        self._settings["drawn_on"] = None  # it counted the frames of another model
        self._show_model(self._settings["model"])

    def save_model(self) -> None:
        path = dialogs.file_to_save("Save the model", "model.npz")
        self._logic.save_model(self._settings["model"], path)
        self._say(f"The model is saved as {path}.")

    def find_plane(self) -> None:
        node, target = (
            self._settings["model"],
            None if self._settings["criterion"] == "motion" else self._settings["target"],
        )
        aim = self._workspace.aim(model=node) if target else {}
        with self._replacing("plane", self._settings["volumes"] or node) as results:
            scores = columns_of(self._logic.best_plane(node, target=target, **aim, **self._options(PlaneOptions)))
        plane = results[0]
        self._stage_model(node, plane.grid.centre, chart=True)
        titles = "How much a navigator slice would show", f"{plane.name.capitalize()} position (LPS mm)", "Score"
        best = "Best", [plane.position], [plane.scores.max()]
        self._screen.chart.draw(titles, scores["position_lps_mm"], {"Score": scores["score"]}, best)
        self._say(
            f"The best {plane.name} navigator is at {plane.position:.1f} mm (LPS). The {plane.name} view is there."
        )

    def weight(self) -> None:
        node, stage = self._settings["model"], self._screen.stage
        model = model_of(node)
        self._views.pause()
        self._screen.light()
        stage.use(node, lambda: model.reference)
        if not self._views.planes_showing(stage.anatomy):
            self._stage_model(node)
        chosen = np.arange(model.mode_count) == min(self._settings["mode"], model.mode_count) - 1
        stage.move(model.deformation(self._context.ui["weight"].value / 10 * np.sqrt(model.variances) * chosen))

    def _show_model(self, node: Node) -> None:
        model = model_of(node)
        self._stage_model(node, chart=True)
        shares = 100 * np.cumsum(np.r_[0, model.explained_variance])
        self._screen.chart.draw(
            ("The motion that the modes explain", "Modes", "%"), range(len(shares)), {"Share": shares}
        )
        self._say(
            f"{model.mode_count} modes explain {shares[-1]:.1f}% of the motion in {len(model.weights)} frames. "
            "Drag Weight to see one."
        )

    def _stage_model(self, node: Node, through: Array | None = None, *, chart: bool = False) -> None:
        model, stage = model_of(node), self._screen.stage
        stage.use(node, lambda: model.reference)
        through = well_inside(stage.grid, model.basis.busiest_point) if through is None else through
        self._views.show_planes(stage.anatomy, stage.grid, through, chart=chart)
        stage.move(model.deformation(np.zeros(model.mode_count)))
