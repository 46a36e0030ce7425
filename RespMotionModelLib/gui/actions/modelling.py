"""The Model section."""

import numpy as np
import qt

from ...mrml.models import model_of
from ...mrml.nodes import FLIP, Node
from ...mrml.plots import add_chart
from ...mrml.stage import show_plane
from ...mrml.tables import add_table
from ...options import ModelOptions, PlaneOptions
from ...tracking.planes import Plane
from .section import Section, chosen, show_chart

_MODEL_FILES = "Motion models (*.npz)"


class ModelActions(Section):
    def register(self) -> None:
        self._use_motion(self._registered())
        self._context.say("The motion plays beside the volumes. Put anything of the reference under its transform.")

    def build_model(self) -> None:
        with self._logic.as_one_job():
            motion = self._registered()
            model = self._logic.build_model(motion, **self._options(ModelOptions))
            plane = self._best_plane(model)
        self._use_motion(motion)
        self._use_model(model)
        self._show_plane(*plane)

    def update_model(self) -> None:
        self._use_model(
            self._logic.update_model(self._settings["model"], self._settings["volumes"], **self._options(ModelOptions))
        )

    def open_model(self) -> None:
        self._use_model(
            self._logic.load_model(chosen(qt.QFileDialog.getOpenFileName(None, "Open a model", "", _MODEL_FILES)))
        )

    def save_model(self) -> None:
        self._logic.save_model(
            self._settings["model"],
            chosen(qt.QFileDialog.getSaveFileName(None, "Save the model", "model.npz", _MODEL_FILES)),
        )
        self._context.say("The model is saved.")

    def find_plane(self) -> None:
        self._show_plane(*self._best_plane(self._settings["model"]))
        self._context.say("The views are at the best navigator position.")

    def weight(self) -> None:
        self._stage.show_model(self._settings["model"])
        self._stage.move_to_mode(
            self._settings["model"], self._settings["mode"] - 1, self._context.ui["weight"].value / 10
        )

    def _use_model(self, node: Node) -> None:
        model, self._settings["model"] = model_of(node), node
        shares = {"mode": np.arange(model.mode_count) + 1, "variance": 100 * model.explained_variance}
        show_chart(
            add_chart(add_table(self._scene, shares, "Variance"), "mode", ["variance"], "Explained variance", "%")
        )
        self._stage.show_model(node)
        self._context.say(
            f"{model.mode_count} modes explain {model.explained_variance.sum():.1%} of the motion. Next: Track."
        )

    def _best_plane(self, model: Node) -> tuple[Node, Plane]:
        target = None if self._settings["criterion"] == "motion" else self._settings["target"]
        with self._logic.as_one_job() as results:
            return self._logic.best_plane(model, target=target, **self._options(PlaneOptions)), results[0]

    def _show_plane(self, scores: Node, plane: Plane) -> None:
        show_chart(add_chart(scores, "position_lps_mm", ["score"], "Navigator position", "score"))
        show_plane(self._scene, plane.name, (plane.grid.centre * FLIP[:3]).tolist())
