"""The buttons that bring in traces and fields, and that make and export planning results."""

from pathlib import Path

import numpy as np
import qt

from ..core.errors import RespMotionError
from ..io.traces import read_trace
from ..mrml.nodes import PREFIX, linked
from ..mrml.plots import add_chart
from ..mrml.stage import play, show_volume
from ..mrml.tables import add_table, columns_of
from .actions import Actions, chosen, show_chart


class PlanningActions(Actions):
    def load_trace(self) -> None:
        trace = read_trace(
            chosen(qt.QFileDialog.getOpenFileName(None, "Load a trace", "", "Traces (*.vxp *.csv *.txt)"))
        )
        self._set["trace"] = add_table(
            self._scene, {"time": trace.times - trace.times[0], "signal": trace.values}, "Trace", "Trace"
        )
        show_chart(add_chart(self._set["trace"], "time", ["signal"], "Breathing trace", "signal"))
        self._panel.say(f"Loaded {np.ptp(trace.times):.0f} s of breathing. Set when it starts on the images' clock.")

    def load_fields(self) -> None:
        if self._set["reference"] < 0:
            raise RespMotionError(
                "Field files do not say which frame is their reference. Set it under Model, Advanced."
            )
        folder = chosen(qt.QFileDialog.getExistingDirectory(None, "A folder of fields"))
        self._use_motion(
            self._logic.load_fields(folder, self._set["volumes"], self._set["reference"], maps=self._set["maps"])
        )
        self._set["motion"].SetAttribute(PREFIX + "Loaded", "1")
        self._panel.say("These fields stand in for the registration while they are the chosen motion.")

    def carry_contours(self) -> None:
        play(
            self._logic.carry_contours(self._set["motion"], self._set["target"]),
            beside=linked(self._set["motion"], "volumes"),
        )
        self._panel.say("The contours play beside the volumes.")

    def trace_target(self) -> None:
        table = self._logic.trajectory(self._set["motion"], self._set["target"])
        show_chart(add_chart(table, "frame", list("lps"), "Trajectory", "mm"))
        amplitudes = (np.ptp(columns_of(table)[axis]) for axis in "lps")
        self._panel.say("Peak to peak: {:.1f} mm left-right, {:.1f} front-back, {:.1f} head-foot.".format(*amplitudes))

    def make_itv(self) -> None:
        self._panel.say(f"Made '{self._logic.itv(self._set['motion'], self._set['target']).GetName()}'.")

    def mid_position(self) -> None:
        show_volume(self._logic.mid_position(self._set["motion"]))
        self._panel.say("The views show the mid-position.")

    def combine_frames(self) -> None:
        with self._logic.as_one_job():
            volumes = [self._logic.combine_frames(self._set["volumes"], how) for how in ("average", "mip")]
        show_volume(volumes[0])
        self._panel.say("Made the average and the MIP.")

    def export_fields(self) -> None:
        self._logic.export_fields(self._set["motion"], _empty_folder(), maps=self._set["maps"])
        self._panel.say("The fields are written.")

    def export_dicom(self) -> None:
        like = chosen(qt.QFileDialog.getOpenFileName(None, "One DICOM file of the source images"))
        self._logic.export_dicom(self._set["exported"], _empty_folder(), like=like)
        self._panel.say("The DICOM files are written.")


def _empty_folder() -> str:
    folder = chosen(qt.QFileDialog.getExistingDirectory(None, "An empty folder to write to"))
    if any(Path(folder).iterdir()):
        raise RespMotionError(f"{folder} is not empty. Choose an empty folder, so that nothing is overwritten.")
    return folder
