"""Results for planning."""

import numpy as np
import SimpleITK as sitk

from ...core.grid import AXIS_NAMES
from ...mrml.nodes import PREFIX, Node
from ...mrml.sequences import play
from ...mrml.volumes import series_of
from .steps import Steps

_AROUND_TARGET = 200.0  # mm in the views


class PlanningActions(Steps):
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
        sentence = "{} moves {:.1f} mm head-foot, {:.1f} front-back and {:.1f} left-right."
        texts = [
            sentence.format(f"'{key}'" if solid else "The target", *each.amplitude[::-1]) for key, each in paths.items()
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

    def _show_pair(self, pair: dict[str, Node]) -> None:
        grid = series_of(self._settings["volumes"]).grid
        self._views.show_pair(pair, grid, self._focus(grid))


def _millilitres(mask: sitk.Image) -> str:
    return f"{np.count_nonzero(sitk.GetArrayViewFromImage(mask)) * np.prod(mask.GetSpacing()) / 1000:.1f}"
