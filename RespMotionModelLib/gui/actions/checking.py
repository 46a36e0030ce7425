"""Validation."""

from typing import Any

import numpy as np

from ...core.series import checked_frame
from ...mrml.nodes import PREFIX, Node, linked, nodes_of
from ...mrml.sequences import browser_of, items_of, play
from ...mrml.transforms import reference_of
from ...mrml.volumes import series_of
from ...options import ValidateOptions
from ...validation.checks import summary
from ...validation.leave_one_out import MEASURES
from .steps import Steps

_TECHNIQUES = {
    "uncorrected": "Uncorrected",
    "cycle-surrogate": "Average cycle, by signal",
    "cycle-image": "Average cycle, by slice",
    "pca-surrogate": "PCA, by signal",
    "pca-image": "PCA, by slice",
}


class CheckingActions(Steps):
    def segment_lungs(self) -> None:
        self._find_lungs(again=True)
        self.edit_lungs("frame")

    def edit_lungs(self, which: str) -> None:
        volumes, lungs = self._settings["volumes"], self._settings[f"{which}_lungs"]
        frame = self._lungs_frame() if which == "frame" else reference_of(self._motion())
        self._show_lungs(lungs, frame)
        self._workspace.editor.edit(self._settings.node, lungs, play(volumes))
        self._say(f"These are the lungs of frame {frame}. Correct them below if need be, then click Compare.")

    def compare_lungs(self) -> None:
        settings = self._settings
        with self._replacing("compare", settings["volumes"]) as results:
            self._find_lungs()
            transforms, frame = items_of(self._motion(), "vtkMRMLTransformNode", "transforms"), self._lungs_frame()
            first, second = [
                self._segment_of(settings[f"{name}_lungs"], f"Which segment of the {name}?")
                for name in ("reference", "frame")
            ]
            table = self._logic.compare_segments(first, second, transforms[frame] if settings["registered"] else None)
        dice, (mean, rms, p95) = results[-1].dice, results[-1].distance
        self._workspace.editor.put_away()
        self._views.arrange("AV/TT")
        self._views.show("A", f"Frame {frame}", play(settings["volumes"]))
        grid = series_of(settings["volumes"]).grid
        self._views.aim("A", grid, "coronal" if grid.plane_axis is None else grid.plane_name, grid.centre)
        browser_of(settings["volumes"]).SetSelectedItemNumber(frame)
        self._views.reveal(settings["frame_lungs"])
        self._views.show_surface(linked(table, "surface"), "mm")
        names = ["Dice", *(f"Surface distance, {name} (mm)" for name in ("mean", "RMS", "95%"))]
        self._views.show_figures(
            {"Measure": names, "Value": [f"{dice:.3f}", *(f"{each:.2f}" for each in (mean, rms, p95))]}
        )
        self._say(
            f"{'Carried to' if settings['registered'] else 'Without registration, in'} frame {frame}, the reference's "
            f"surface is {mean:.2f} mm from the frame's own on average, with a Dice of {dice:.3f}. Yellow is farthest."
        )

    def review(self) -> None:
        settings, volumes, folder = self._settings, self._settings["volumes"], self._report_folder()
        with self._replacing("review", volumes) as results:
            self._logic.review_registration(
                self._motion(),
                masks=self._lung_masks(),
                landmarks=settings["landmarks"],
                target=settings["target"],
                report=folder and f"{folder}/review.html",
            )
        review = results[-1]
        frames, checks = review.table(), review.checks
        self._workspace.editor.put_away()
        self._views.arrange("P/T")
        lines = {"Registered": frames["feature_error_mm"], "Uncorrected": frames["uncorrected_feature_error_mm"]}
        self._screen.chart.draw(("Distance from independently matched features", "Frame", "mm"), frames["frame"], lines)
        self._views.show_figures(
            {
                "Check": [check.name for check in checks],
                "Verdict": [check.verdict for check in checks],
                "Found": [f"{check.found:.2f}".replace("nan", "") for check in checks],
                "Limit": [check.limit for check in checks],
                "Note": [check.reason for check in checks],
            }
        )
        place = ", ".join(f"{each:.0f}" for each in review.worst.point)
        self._say(f"{summary(checks)} The worst case is in frame {review.worst.frame}, at ({place}) in LPS mm.")

    def validate(self) -> None:
        settings, volumes, report = self._settings, self._settings["volumes"], self._report_folder()
        options: dict[str, Any] = (
            self._options(ValidateOptions) | self._trace() | {"landmarks": settings["landmarks"], "report": report}
        )
        with self._replacing("validate", volumes) as results:
            self._logic.validate(self._motion(), masks=self._lung_masks(), **options)
        validation = results[-1]
        means, frames = validation.means(), np.unique(validation.table["frame"])
        self._workspace.editor.put_away()
        self._views.arrange("P/T")
        lines = {_TECHNIQUES[name]: validation.values(name, "field_error_mm") for name in validation.compared[::-1]}
        self._screen.chart.draw(("Distance from the registration", "The frame that was left out", "mm"), frames, lines)
        taken = [key for key in MEASURES if np.isfinite(validation.table[key]).any()]
        figures = {
            _TECHNIQUES[name]: [f"{row[key]:.{2 if key.endswith('mm') else 3}f}".replace("nan", "") for key in taken]
            for name, row in means.items()
        }
        self._views.show_figures({"Measure": [MEASURES[key] for key in taken], **figures})
        (_, before), *_, (name, after) = ((name, row["field_error_mm"]) for name, row in means.items())
        self._say(
            f"{summary(validation.checks)} On {len(frames)} frames that it had not learned from, "
            f"'{_TECHNIQUES[name]}' was {after:.2f} mm from the registration, against {before:.2f} mm uncorrected."
        )

    def _find_lungs(self, *, again: bool = False) -> None:
        settings, volumes = self._settings, self._settings["volumes"]
        with self._replacing("both lungs", volumes):
            for name, frame in (("reference_lungs", reference_of(self._motion())), ("frame_lungs", settings["frame"])):
                lungs = settings[name]
                if again or lungs is None or lungs.GetAttribute(PREFIX + "Frame") not in (None, str(frame)):
                    with self._replacing("lungs", volumes, frame):
                        settings[name] = self._logic.segment_lungs(volumes, frame)
                        settings[name].GetDisplayNode().SetVisibility(False)

    def _show_lungs(self, lungs: Node, frame: int) -> None:
        self._show_series(self._settings["volumes"])
        browser_of(self._settings["volumes"]).SetSelectedItemNumber(frame)
        self._views.reveal(lungs)

    def _lung_masks(self) -> dict[int, Node]:
        """The lungs of every frame that has been segmented. Those chosen in the panel count before others."""
        settings, volumes = self._settings, self._settings["volumes"]
        found = nodes_of(self._context.scene, "vtkMRMLSegmentationNode")
        ours = (node for node in found if node.GetNodeReference(PREFIX + "volumes") is volumes)
        masks = {int(text): node for node in ours if (text := node.GetAttribute(PREFIX + "Frame"))}
        for name, frame in (("reference_lungs", reference_of(self._motion())), ("frame_lungs", settings["frame"])):
            if (lungs := settings[name]) is not None:
                masks[int(lungs.GetAttribute(PREFIX + "Frame") or frame)] = lungs
        return masks

    def _lungs_frame(self) -> int:
        """The frame that the chosen lungs were found in, whatever the spin box has been set to since."""
        frame = int(self._settings["frame_lungs"].GetAttribute(PREFIX + "Frame") or self._settings["frame"])
        return checked_frame(frame, self._settings["volumes"].GetNumberOfDataNodes(), "frame")
