"""The Apply section: PET, results for planning, and export."""

from pathlib import Path

import qt

from ...errors import RespMotionError
from ...mrml.nodes import linked
from ...mrml.plots import add_chart
from ...mrml.stage import play, show_volume
from ...options import ExportOptions, PetOptions, TargetOptions
from .section import Section, chosen, show_chart


class ApplyActions(Section):
    def attach(self) -> None:
        node, moving = self._settings["moved"], self._stage.transform
        while node.GetParentTransformNode() not in (None, moving):  # its own transforms come first
            node = node.GetParentTransformNode()
        node.SetAndObserveTransformNodeID(moving.GetID())
        self._context.say("It now moves with the sliders and the track.")

    def correct_pet(self) -> None:
        inputs = self._settings["pet"], self._settings["track"]
        with self._logic.as_one_job() as results:
            show_volume(
                self._logic.correct_pet(*inputs, attenuation=self._settings["attenuation"], **self._options(PetOptions))
            )
        self._context.say(f"PET is corrected. {len(results[0].left_out)} alarmed frames were left out.")

    def carry_contours(self) -> None:
        contours = self._logic.carry_contours(
            self._settings["motion"], self._settings["target"], **self._options(TargetOptions)
        )
        play(contours, beside=linked(self._settings["motion"], "volumes"))
        self._context.say("The contours play beside the volumes.")

    def trace_target(self) -> None:
        with self._logic.as_one_job() as results:
            table = self._logic.trajectory(
                self._settings["motion"], self._settings["target"], **self._options(TargetOptions)
            )
        show_chart(add_chart(table, "frame", list("lps"), "Trajectory", "mm"))
        sentence = "{}, peak to peak: {:.1f} mm left-right, {:.1f} front-back, {:.1f} head-foot."
        self._context.say(" ".join(sentence.format(name, *path.amplitude) for name, path in results[0].items()))

    def make_itv(self) -> None:
        itv = self._logic.itv(self._settings["motion"], self._settings["target"], **self._options(TargetOptions))
        self._context.say(f"Made '{itv.GetName()}'.")

    def mid_position(self) -> None:
        show_volume(self._logic.mid_position(self._settings["motion"]))
        self._context.say("The views show the mid-position.")

    def combine_frames(self) -> None:
        with self._logic.as_one_job():
            volumes = [self._logic.combine_frames(self._settings["volumes"], how) for how in ("average", "mip")]
        show_volume(volumes[0])
        self._context.say("Made the average and the MIP.")

    def export_fields(self) -> None:
        self._logic.export_fields(self._settings["motion"], _empty_folder(), **self._options(ExportOptions))
        self._context.say("The fields are written.")

    def export_dicom(self) -> None:
        like = chosen(qt.QFileDialog.getOpenFileName(None, "One DICOM file of the source images"))
        self._logic.export_dicom(self._settings["exported"], _empty_folder(), like=like)
        self._context.say("The DICOM files are written.")


def _empty_folder() -> str:
    folder = chosen(qt.QFileDialog.getExistingDirectory(None, "An empty folder to write to"))
    if any(Path(folder).iterdir()):
        raise RespMotionError(f"{folder} is not empty. Choose an empty folder, so that nothing is overwritten.")
    return folder
