"""The Data section."""

import numpy as np
import qt

from ...breathing.trace_files import read_trace
from ...errors import RespMotionError
from ...mrml.nodes import PREFIX, linked
from ...mrml.plots import add_chart
from ...mrml.tables import add_table
from ...mrml.volumes import series_of
from .section import Section, chosen, show_chart


class DataActions(Section):
    def load_sample(self) -> None:
        volumes = self._logic.load_sample()
        self._settings["volumes"], self._settings["slices"] = volumes, linked(volumes, "slices")
        self._show(volumes)
        self._panel.say("The phantom is loaded. Next: Build model.")

    def load_file(self) -> None:
        self._load(qt.QFileDialog.getOpenFileName(None, "Load a series", "", "All files (*)"))

    def load_folder(self) -> None:
        self._load(qt.QFileDialog.getExistingDirectory(None, "Load a folder of frames"))

    def _load(self, path: str) -> None:
        sequence = self._logic.load_series(chosen(path), choose=self._settings["choice"] or None)
        series = series_of(sequence)
        is_slices = min(series.grid.size) == 1
        if is_slices:
            self._settings["slices"] = sequence
        if not is_slices or self._settings["volumes"] is None:
            self._settings["volumes"] = sequence
        self._show(sequence)
        self._panel.say(f"Loaded {len(series)} frames of {series.grid}.")

    def load_trace(self) -> None:
        trace = read_trace(
            chosen(qt.QFileDialog.getOpenFileName(None, "Load a trace", "", "Traces (*.vxp *.csv *.txt)"))
        )
        self._settings["trace"] = add_table(
            self._scene, {"time": trace.times - trace.times[0], "signal": trace.values}, "Trace", "Trace"
        )
        show_chart(add_chart(self._settings["trace"], "time", ["signal"], "Breathing trace", "signal"))
        self._panel.say(f"Loaded {np.ptp(trace.times):.0f} s of breathing. Set when it starts on the images' clock.")

    def load_fields(self) -> None:
        if self._settings["reference"] < 0:
            raise RespMotionError(
                "Field files do not say which frame is their reference. Set it under Model, Advanced."
            )
        folder = chosen(qt.QFileDialog.getExistingDirectory(None, "A folder of fields"))
        self._use_motion(
            self._logic.load_fields(
                folder, self._settings["volumes"], self._settings["reference"], maps=self._settings["maps"]
            )
        )
        self._settings["motion"].SetAttribute(PREFIX + "Loaded", "1")
        self._panel.say("These fields stand in for the registration while they are the chosen motion.")
