"""What each button and slider does: read the settings, call the logic, and show the result."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import qt
import slicer

from ..core.errors import Cancelled
from ..core.grid import Grid
from ..core.series import checked_frame
from ..core.trace import Trace
from ..mrml.models import model_of
from ..mrml.nodes import PREFIX, Node, add_node, linked
from ..mrml.plots import add_chart
from ..mrml.sequences import browser_of, items_of
from ..mrml.stage import Stage, play, show_plane, show_volume
from ..mrml.tables import add_table, columns_of
from ..mrml.volumes import series_of
from .background import BackgroundLogic

if TYPE_CHECKING:
    from .panel import Panel

_MODEL_FILES = "Motion models (*.npz)"


class Actions:
    """Each public method has the name of its control."""

    def __init__(self, panel: "Panel") -> None:
        self._panel, self._set, self._scene = panel, panel.settings, panel.scene
        self._logic, self._stage = BackgroundLogic(panel.scene, panel.keep_alive), Stage(panel.settings.node)

    # Data

    def load_sample(self) -> None:
        volumes = self._logic.load_sample()
        self._set["volumes"], self._set["slices"] = volumes, linked(volumes, "slices")
        self._show(volumes)
        self._panel.say("The phantom is loaded. Next: Build model.")

    def load_file(self) -> None:
        self._load(qt.QFileDialog.getOpenFileName(None, "Load a series", "", "All files (*)"))

    def load_folder(self) -> None:
        self._load(qt.QFileDialog.getExistingDirectory(None, "Load a folder of frames"))

    def _load(self, path: str) -> None:
        sequence = self._logic.load_series(chosen(path), choose=self._set["choice"] or None)
        series = series_of(sequence)
        is_slices = min(series.grid.size) == 1
        if is_slices:
            self._set["slices"] = sequence
        if not is_slices or self._set["volumes"] is None:
            self._set["volumes"] = sequence
        self._show(sequence)
        self._panel.say(f"Loaded {len(series)} frames of {series.grid}.")

    # Model

    def register(self) -> None:
        self._use_motion(self._registered())
        self._panel.say("The motion plays beside the volumes. Put anything of the reference under its transform.")

    def build_model(self) -> None:
        with self._logic.as_one_job():
            motion = self._registered()
            model = self._logic.build_model(motion, self._set["modes"] or None)
            scores = self._plane_scores(model)
        self._use_motion(motion)
        self._use_model(model)
        self._show_plane(scores)

    def update_model(self) -> None:
        self._use_model(self._logic.update_model(self._set["model"], self._set["volumes"]))

    def open_model(self) -> None:
        self._use_model(
            self._logic.load_model(chosen(qt.QFileDialog.getOpenFileName(None, "Open a model", "", _MODEL_FILES)))
        )

    def save_model(self) -> None:
        self._logic.save_model(
            self._set["model"],
            chosen(qt.QFileDialog.getSaveFileName(None, "Save the model", "model.npz", _MODEL_FILES)),
        )
        self._panel.say("The model is saved.")

    def find_plane(self) -> None:
        self._show_plane(self._plane_scores(self._set["model"]))
        self._panel.say("The views are at the best navigator position.")

    def weight(self) -> None:
        self._stage.show_model(self._set["model"])
        self._stage.move_to_mode(self._set["model"], self._set["mode"] - 1, self._panel.ui["weight"].value / 10)

    def _registered(self) -> Node:
        """A new registration, unless the chosen motion is another tool's fields for these volumes."""
        motion = self._set["motion"]
        if motion and motion.GetAttribute(PREFIX + "Loaded") and linked(motion, "volumes") is self._set["volumes"]:
            return motion
        reference = self._set["reference"]
        return self._logic.register(
            self._set["volumes"], None if reference < 0 else reference, region=self._set["region"]
        )

    def _use_motion(self, motion: Node) -> None:
        self._set["motion"] = motion
        play(motion, beside=linked(motion, "volumes"))

    def _use_model(self, node: Node) -> None:
        model, self._set["model"] = model_of(node), node
        shares = {"mode": np.arange(model.mode_count) + 1, "variance": 100 * model.explained_variance}
        show_chart(
            add_chart(add_table(self._scene, shares, "Variance"), "mode", ["variance"], "Explained variance", "%")
        )
        self._stage.show_model(node)
        self._panel.say(
            f"{model.mode_count} modes explain {model.explained_variance.sum():.1%} of the motion. Next: Track."
        )

    def _plane_scores(self, model: Node) -> Node:
        grid, criterion = Grid.of(model_of(model).reference), self._set["criterion"]
        plane = self._set["plane"] if grid.plane_axis is None else grid.plane_name
        return self._logic.best_plane(
            model, plane, criterion=criterion, target=None if criterion == "motion" else self._set["target"]
        )

    def _show_plane(self, scores: Node) -> None:
        show_chart(add_chart(scores, "position_lps_mm", ["score"], "Navigator position", "score"))
        centre = [float(value) for value in scores.GetAttribute(PREFIX + "Centre").split()]
        show_plane(self._scene, scores.GetAttribute(PREFIX + "Plane"), centre)

    # Track

    def run_track(self) -> None:
        model, slices = self._set["model"], self._set["slices"]
        track = self._logic.track(model, slices, **self._options("target", "rule", "tolerance", "drift"))
        columns = columns_of(track)
        alarms = {
            "frame": columns["frame"][columns["applicable"] == 0],
            "alarm": columns["ncc"][columns["applicable"] == 0],
        }
        add_chart(
            track, "frame", ["ncc"], "Similarity", "NCC", marks=(add_table(self._scene, alarms, "Alarms"), "alarm")
        )
        shown = [name for name in columns if name.startswith("target_")] or [
            name for name in columns if name.startswith("weight_")
        ][:3]
        show_chart(add_chart(track, "frame", shown, "Tracked motion", "mm"))
        play(slices)
        track.SetNodeReferenceID(PREFIX + "browser", browser_of(slices).GetID())
        self._set["track"] = track
        self._stage.show_model(model)
        self.follow_track()
        _start(slices)
        self._panel.say(f"Tracked {len(columns['frame'])} slices. The alarm sounded for {len(alarms['frame'])}.")

    def follow_track(self) -> None:
        track = self._set["track"]
        if self._stage.holds(linked(track, "model")):
            self._stage.move_to_row(track, linked(track, "browser").GetSelectedItemNumber())

    def export_track(self) -> None:
        track = self._set["track"]
        play(self._logic.track_transforms(track), beside=linked(track, "slices"))
        self._panel.say("The transforms play beside the slices.")

    # Synthetic 4D

    def sort_slices(self) -> None:
        peaks, slices = self._set["peaks"], self._set["slices"]
        own = peaks is not None and peaks.GetNodeReference(PREFIX + "slices") is slices
        phases = self._logic.sort_slices(
            slices,
            peaks=columns_of(peaks)["time"] if own else None,
            surrogate=self._trace() or self._set["surrogate"],
            **self._options("phases", "bins"),
        )
        self._set["volumes"], self._set["peaks"] = phases, linked(phases, "peaks")
        show_chart(
            add_chart(
                linked(phases, "signal"),
                "time",
                ["signal"],
                "Sorting signal",
                "signal",
                marks=(self._set["peaks"], "signal"),
            )
        )
        self._show(phases)
        empty = len(phases.GetAttribute(PREFIX + "EmptyBins").split())
        self._panel.say(
            f"End-inhale is phase 0, end-exhale {phases.GetAttribute(PREFIX + 'EndExhale')}. {empty} bins were empty."
        )

    def synthesize(self) -> None:
        report = self._report_folder()
        with self._logic.as_one_job():
            motion = self._registered()
            clean = self._logic.remodel(motion, self._set["method"])
            shown = synthetic = self._logic.synthesize(clean, jacobian=self._set["jacobian"])
            if self._set["other_scan"] is not None:
                shown = self._logic.synthesize(clean, image=self._set["other_scan"], jacobian=self._set["jacobian"])
            review = self._logic.review_synthesis(
                motion, synthetic, report=report and f"{report}/synthesis.html", **self._options("target", "cine")
            )
        self._use_motion(motion)
        self._set["clean_motion"] = clean
        if (paths := review.GetNodeReference(PREFIX + "trajectories")) is not None:
            show_chart(
                add_chart(
                    paths, "phase", [name for name in columns_of(paths) if name.endswith("SI")], "Trajectories", "mm"
                )
            )
        self._show(shown)
        _start(shown)
        self._panel.say("The artefact score went from {:.1f} to {:.1f}.".format(*columns_of(review)["value"][:2]))

    def phase(self) -> None:
        clean = self._set["clean_motion"]
        if not self._stage.holds(clean):
            self._stage.set_anatomy(series_of(linked(clean, "volumes"))[_reference_of(clean)], clean)
        show_volume(self._set.node.GetNodeReference("anatomy"))
        self._stage.move_to_phase(clean, self._panel.ui["phase"].value / 100)

    # Validate

    def segment_lungs(self) -> None:
        motion, frame = self._set["motion"], self._set["frame"]
        volumes = linked(motion, "volumes")
        with self._logic.as_one_job():
            found = [self._logic.segment_lungs(volumes, index) for index in (_reference_of(motion), frame)]
        self._set["reference_lungs"], self._set["frame_lungs"] = found
        found[0].GetDisplayNode().SetVisibility(False)
        image, editor = self._show(volumes), self._panel.ui["editor"]
        browser_of(volumes).SetSelectedItemNumber(frame)
        if self._set.node.GetNodeReference("editor") is None:
            self._set.node.SetNodeReferenceID(
                "editor", add_node(self._scene, "vtkMRMLSegmentEditorNode", "Lung editor").GetID()
            )
        editor.setMRMLScene(self._scene)
        editor.setMRMLSegmentEditorNode(self._set.node.GetNodeReference("editor"))
        editor.setSegmentationNode(found[1])
        editor.setSourceVolumeNode(image)
        self._panel.ui["editor_section"].collapsed = False
        self._panel.say(
            f"Correct the lungs of frame {frame} and of the reference, frame {_reference_of(motion)}. Then compare."
        )

    def compare_lungs(self) -> None:
        transforms = items_of(self._set["motion"], "vtkMRMLTransformNode", "transforms")
        transform = transforms[checked_frame(self._lungs_frame(), len(transforms), "frame")]
        table = self._logic.compare_segments(self._set["reference_lungs"], self._set["frame_lungs"], transform)
        self._panel.say(
            "Dice {dice[0]:.3f}. Distance {surface_mean_mm[0]:.2f} mm, 95% within {surface_p95_mm[0]:.2f} mm.".format(
                **columns_of(table)
            )
        )

    def validate(self) -> None:
        motion = self._set["motion"]
        lungs = {_reference_of(motion): self._set["reference_lungs"], self._lungs_frame(): self._set["frame_lungs"]}
        masks = {
            frame: node
            for frame, node in lungs.items()
            if node is not None and node.GetNodeReference(PREFIX + "volumes") in (None, linked(motion, "volumes"))
        }
        table = self._logic.validate(
            motion, masks=masks, surrogate=self._trace(), report=self._report_folder(), modes=self._set["modes"] or None
        )
        errors = columns_of(table)["field_error_mm"]
        self._panel.say(
            f"Image-driven PCA leaves {errors[-1]:.2f} of {errors[0]:.2f} mm. See the table '{table.GetName()}'."
        )

    def _lungs_frame(self) -> int:
        """The frame that the chosen lungs were found in, whatever the spin box has been set to since."""
        lungs = self._set["frame_lungs"]
        return int((lungs and lungs.GetAttribute(PREFIX + "Frame")) or self._set["frame"])

    # Apply

    def attach(self) -> None:
        node, moving = self._set["passenger"], self._stage.transform
        while node.GetParentTransformNode() not in (None, moving):  # its own transforms come first
            node = node.GetParentTransformNode()
        node.SetAndObserveTransformNodeID(moving.GetID())
        self._panel.say("It now moves with the sliders and the track.")

    def correct_pet(self) -> None:
        frames, track, offset = self._set["pet"], self._set["track"], self._set["offset"]
        with self._logic.as_one_job():
            corrected = self._logic.correct_pet(frames, track, offset=offset)
            if self._set["attenuation"] is not None:
                self._logic.move_attenuation(self._set["attenuation"], frames, track, offset=offset)
        show_volume(corrected)
        self._panel.say(
            f"PET is corrected. {len(corrected.GetAttribute(PREFIX + 'LeftOut').split())} alarmed frames were left out."
        )

    def _trace(self) -> Trace | None:
        if self._set["trace"] is None:
            return None
        columns = columns_of(self._set["trace"])
        return Trace(columns["time"] + self._set["trace_start"], columns["signal"])

    def _options(self, *names: str) -> dict[str, Any]:
        return {name: self._set[name] for name in names}

    def _report_folder(self) -> str | None:
        if not self._set["reports"]:
            return None
        self._panel.require("matplotlib")
        folder = chosen(qt.QFileDialog.getExistingDirectory(None, "A folder for the report"))
        if any(Path(folder).glob("*.html")) and not slicer.util.confirmOkCancelDisplay(
            "A report in this folder may be replaced."
        ):
            raise Cancelled("Cancelled.")
        return folder

    def _show(self, sequence: Node) -> Node:
        proxy = play(sequence)
        show_volume(proxy)
        slicer.util.resetSliceViews()
        slicer.modules.sequences.showSequenceBrowser(browser_of(sequence))
        return proxy


def chosen(path: str) -> str:
    if not path:
        raise Cancelled("Nothing was chosen.")
    return path


def _reference_of(motion: Node) -> int:
    return int(motion.GetAttribute(PREFIX + "Reference"))


def show_chart(chart: Node) -> None:
    slicer.modules.plots.logic().ShowChartInLayout(chart)


def _start(sequence: Node) -> None:
    slicer.modules.sequences.showSequenceBrowser(browser_of(sequence))
    browser_of(sequence).SetPlaybackActive(True)
