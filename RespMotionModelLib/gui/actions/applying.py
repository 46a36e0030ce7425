"""The Apply section: PET, results for planning, and export."""

from pathlib import Path

import numpy as np
import qt

from ...errors import RespMotionError
from ...mrml.nodes import PREFIX, linked
from ...mrml.plots import add_chart
from ...mrml.stage import play, show_volume
from ...mrml.tables import columns_of
from .section import Section, chosen, show_chart


class ApplyActions(Section):
    def attach(self) -> None:
        node, moving = self._settings["passenger"], self._stage.transform
        while node.GetParentTransformNode() not in (None, moving):  # its own transforms come first
            node = node.GetParentTransformNode()
        node.SetAndObserveTransformNodeID(moving.GetID())
        self._panel.say("It now moves with the sliders and the track.")

    def correct_pet(self) -> None:
        frames, track, offset = self._settings["pet"], self._settings["track"], self._settings["offset"]
        with self._logic.as_one_job():
            corrected = self._logic.correct_pet(frames, track, offset=offset)
            if self._settings["attenuation"] is not None:
                self._logic.move_attenuation(self._settings["attenuation"], frames, track, offset=offset)
        show_volume(corrected)
        self._panel.say(
            f"PET is corrected. {len(corrected.GetAttribute(PREFIX + 'LeftOut').split())} alarmed frames were left out."
        )

    def carry_contours(self) -> None:
        play(
            self._logic.carry_contours(self._settings["motion"], self._settings["target"]),
            beside=linked(self._settings["motion"], "volumes"),
        )
        self._panel.say("The contours play beside the volumes.")

    def trace_target(self) -> None:
        table = self._logic.trajectory(self._settings["motion"], self._settings["target"])
        show_chart(add_chart(table, "frame", list("lps"), "Trajectory", "mm"))
        amplitudes = (np.ptp(columns_of(table)[axis]) for axis in "lps")
        self._panel.say("Peak to peak: {:.1f} mm left-right, {:.1f} front-back, {:.1f} head-foot.".format(*amplitudes))

    def make_itv(self) -> None:
        self._panel.say(f"Made '{self._logic.itv(self._settings['motion'], self._settings['target']).GetName()}'.")

    def mid_position(self) -> None:
        show_volume(self._logic.mid_position(self._settings["motion"]))
        self._panel.say("The views show the mid-position.")

    def combine_frames(self) -> None:
        with self._logic.as_one_job():
            volumes = [self._logic.combine_frames(self._settings["volumes"], how) for how in ("average", "mip")]
        show_volume(volumes[0])
        self._panel.say("Made the average and the MIP.")

    def export_fields(self) -> None:
        self._logic.export_fields(self._settings["motion"], _empty_folder(), maps=self._settings["maps"])
        self._panel.say("The fields are written.")

    def export_dicom(self) -> None:
        like = chosen(qt.QFileDialog.getOpenFileName(None, "One DICOM file of the source images"))
        self._logic.export_dicom(self._settings["exported"], _empty_folder(), like=like)
        self._panel.say("The DICOM files are written.")


def _empty_folder() -> str:
    folder = chosen(qt.QFileDialog.getExistingDirectory(None, "An empty folder to write to"))
    if any(Path(folder).iterdir()):
        raise RespMotionError(f"{folder} is not empty. Choose an empty folder, so that nothing is overwritten.")
    return folder
