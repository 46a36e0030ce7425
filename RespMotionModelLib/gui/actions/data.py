"""The Data section."""

import numpy as np
import qt

from ...mrml.nodes import PREFIX, linked
from ...mrml.plots import add_chart
from ...mrml.volumes import series_of
from ...options import ImportOptions, ReadOptions
from .section import Section, chosen, show_chart


class DataActions(Section):
    def load_sample(self) -> None:
        volumes = self._logic.load_sample()
        self._settings["volumes"], self._settings["slices"] = volumes, linked(volumes, "slices")
        self._show(volumes)
        self._context.say("The phantom is loaded. Next: Build model.")

    def load_file(self) -> None:
        self._load(qt.QFileDialog.getOpenFileName(None, "Load a series", "", "All files (*)"))

    def load_folder(self) -> None:
        self._load(qt.QFileDialog.getExistingDirectory(None, "Load a folder of frames"))

    def _load(self, path: str) -> None:
        sequence = self._logic.load_series(chosen(path), **self._options(ReadOptions))
        series = series_of(sequence)
        is_slices = min(series.grid.size) == 1
        if is_slices:
            self._settings["slices"] = sequence
        if not is_slices or self._settings["volumes"] is None:
            self._settings["volumes"] = sequence
        self._show(sequence)
        self._context.say(f"Loaded {len(series)} frames of {series.grid}.")

    def load_trace(self) -> None:
        path = chosen(qt.QFileDialog.getOpenFileName(None, "Load a trace", "", "Traces (*.vxp *.csv *.txt)"))
        with self._logic.as_one_job() as results:
            self._settings["trace"] = self._logic.load_trace(path, column=self._settings["trace_column"])
        show_chart(add_chart(self._settings["trace"], "time", ["signal"], "Breathing trace", "signal"))
        self._context.say(f"Loaded {np.ptp(results[0].times):.0f} s of breathing. Set its offset from the images.")

    def load_fields(self) -> None:
        folder = chosen(qt.QFileDialog.getExistingDirectory(None, "A folder of fields"))
        volumes, reference = self._settings["volumes"], self._settings["reference"]
        self._use_motion(self._logic.load_fields(folder, volumes, reference, **self._options(ImportOptions)))
        self._settings["motion"].SetAttribute(PREFIX + "Loaded", "1")
        self._context.say("These fields stand in for the registration while they are the chosen motion.")
