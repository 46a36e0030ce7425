"""Results for planning."""

import textwrap
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...applications.targets import Trajectory
from ...core.grid import AXIS_NAMES
from ...io.dicom.export import UndecidedError
from ...mrml.nodes import PREFIX, Node, linked
from ...mrml.sequences import play
from ...mrml.volumes import series_of
from ...validation.checks import summary
from .. import dialogs
from .steps import Steps

_AROUND_TARGET = 200.0  # mm in the views
_MOVES = "{} moves {:.1f} mm head-foot, {:.1f} front-back and {:.1f} left-right."


class PlanningActions(Steps):
    def plan_export(self) -> None:
        self._context.require("matplotlib")
        self._plan_export(Path(dialogs.folder("The planning system's export")), Path(dialogs.empty_folder()))

    def plan_sample_export(self) -> None:
        self._context.require("matplotlib")
        folder = Path(dialogs.empty_folder())
        self._logic.write_sample_export(folder / "export")
        self._plan_export(folder / "export", folder / "plan")

    def load_structures(self) -> None:
        path = dialogs.file_to_open("An RT structure set")
        names = self._logic.list_structures(path)
        name = names[dialogs.one_of("Which ROI is the target?", names)] if len(names) > 1 else None
        self._settings["target"] = target = self._logic.load_structures(path, label=name)
        self._views.reveal(target).SetVisibility2DFill(False)
        self._say(f"The target is now '{target.GetName()}'. Set Drawn on to its frame. Next: Follow the target.")

    def plan(self) -> None:
        volumes, target = self._settings["volumes"], self._settings["target"]
        aim = self._workspace.aim(registration=self._registration(), one=False)
        solid = not target.IsA("vtkMRMLMarkupsFiducialNode")
        with self._replacing("plan", volumes, target, aim["label"]):
            motion = self._motion()
            with self._logic.as_one_job() as results:
                table = self._logic.trajectory(motion, target, **aim)
                contours = self._logic.carry_contours(motion, target, **aim) if solid else None
                itv = self._logic.itv(motion, target, **aim) if solid else None
            table.SetNodeReferenceID(PREFIX + "target", target.GetID())
        paths, *made = results
        name, path = next(iter(paths.items()))
        self._show_target(volumes, (table, contours, itv), name, path)
        texts = [
            _MOVES.format(f"'{key}'" if solid else "The target", *each.amplitude[::-1]) for key, each in paths.items()
        ]
        if solid:
            texts.append(
                f"Its contour plays inside the ITV, of {' and '.join(map(_millilitres, made[-1].values()))} ml."
            )
        self._say(" ".join(texts))

    def mid_position(self) -> None:
        volumes = self._settings["volumes"]
        with self._replacing("mid-position", volumes):
            middle = self._logic.mid_position(self._motion())
        self._show_pair({"Frames": play(volumes), "Mid-position": middle})
        self._screen.browse(volumes, playing=True)
        self._say("The mid-position has all tissue at its mean place over the frames, and stays sharp.")

    def combine_frames(self) -> None:
        volumes = self._settings["volumes"]
        with self._replacing("combine", volumes):
            pair = {title: self._logic.combine_frames(volumes, title.lower()) for title in ("Average", "MIP")}
        self._show_pair(pair)
        self._say("The average blurs what moves. The MIP has each voxel's brightest value in any frame.")

    def _plan_export(self, folder: Path, output: Path) -> None:
        """Whatever the export leaves open is asked, and the job is started again with the answer."""
        settings, answers = (
            self._settings,
            {"stiffness": self._settings["stiffness"], "finest": self._settings["finest"]},
        )
        while True:
            try:
                with self._replacing("plan export", folder) as results:
                    itv = self._logic.plan(folder, output, **answers)
                    volumes, settings["target"] = linked(itv, "volumes"), None
                    settings["volumes"] = volumes
                    settings["motion"] = linked(itv, "transforms")
                break
            except UndecidedError as doubt:
                answers[doubt.option] = [*doubt.answers.values()][
                    dialogs.one_of(textwrap.fill(doubt.question, 90), [*doubt.answers])
                ]
        target, review, cautions = results[0].target, results[0].review, results[0].cautions
        nodes = linked(itv, "trajectory"), linked(itv, "contours"), itv
        self._show_target(volumes, nodes, target.name, target.trajectory)
        moves = _MOVES.format(f"'{target.name}', drawn on phase {target.drawn_on},", *target.trajectory.amplitude[::-1])
        found = f"Its ITV has {target.itv_volume:.1f} ml. Review: {summary(review.checks)}"
        self._say(" ".join([moves, found, *cautions, f"The DICOM files and report.html are in {output}."]))

    def _show_target(self, volumes: Node, nodes: tuple[Node, Node, Node], name: str, path: Trajectory) -> None:
        """Play the contours inside the ITV, and chart the path. Points have only the first of `nodes`, the table."""
        table, contours, itv = nodes
        shown = contours and play(contours, beside=volumes)
        labels = shown if shown and shown.IsA("vtkMRMLLabelMapVolumeNode") else None
        self._show_series(volumes, path.positions.mean(axis=0), chart=True, labels=labels, width=_AROUND_TARGET)
        self._views.subject = table
        for segmentation in (each for each in (itv, shown) if each is not None and each is not labels):
            display = self._views.reveal(segmentation)
            display.SetVisibility2DFill(False)
            display.SetSliceIntersectionThickness(2)
        if itv is not None and itv.GetSegmentation().GetNumberOfSegments() == 1:
            itv.GetSegmentation().GetNthSegment(0).SetColor(1.0, 0.45, 0.1)
        away = path.positions - path.positions.mean(axis=0)
        lines = {title: away[:, axis] for axis, title in AXIS_NAMES.items()}
        self._screen.chart.draw(
            (f"The path of {name}", "Frame", "mm from its mean"), range(len(away)), lines, cursor="Now"
        )
        self._screen.browse(volumes, self._screen.chart.move_cursor, playing=True)

    def _show_pair(self, pair: dict[str, Node]) -> None:
        grid = series_of(self._settings["volumes"]).grid
        self._views.show_pair(pair, grid, self._focus(grid))


def _millilitres(mask: sitk.Image) -> str:
    return f"{np.count_nonzero(sitk.GetArrayViewFromImage(mask)) * np.prod(mask.GetSpacing()) / 1000:.1f}"
