"""What the sections of the panel share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
import slicer

from ...breathing.trace import Trace
from ...errors import Cancelled
from ...mrml.nodes import PREFIX, Node, linked
from ...mrml.sequences import browser_of
from ...mrml.stage import Stage, play, show_volume
from ...mrml.tables import columns_of
from ..background import BackgroundLogic

if TYPE_CHECKING:
    from ..panel import Panel


class Section:
    """Each public method has the name of its control. It reads the settings, calls the logic, and shows the result."""

    def __init__(self, panel: "Panel") -> None:
        self._panel, self._settings, self._scene = panel, panel.settings, panel.scene
        self._logic = BackgroundLogic(panel.scene, panel.keep_alive)
        self._stage = Stage(panel.settings.node)

    def _registered(self) -> Node:
        """A new registration, unless the chosen motion is another tool's fields for these volumes."""
        motion = self._settings["motion"]
        if motion and motion.GetAttribute(PREFIX + "Loaded") and linked(motion, "volumes") is self._settings["volumes"]:
            return motion
        reference = self._settings["reference"]
        return self._logic.register(
            self._settings["volumes"], None if reference < 0 else reference, region=self._settings["region"]
        )

    def _use_motion(self, motion: Node) -> None:
        self._settings["motion"] = motion
        play(motion, beside=linked(motion, "volumes"))

    def _trace(self) -> Trace | None:
        if self._settings["trace"] is None:
            return None
        columns = columns_of(self._settings["trace"])
        return Trace(columns["time"] + self._settings["trace_start"], columns["signal"])

    def _options(self, *names: str) -> dict[str, Any]:
        return {name: self._settings[name] for name in names}

    def _report_folder(self) -> str | None:
        if not self._settings["reports"]:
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


def show_chart(chart: Node) -> None:
    slicer.modules.plots.logic().ShowChartInLayout(chart)


def start_playing(sequence: Node) -> None:
    slicer.modules.sequences.showSequenceBrowser(browser_of(sequence))
    browser_of(sequence).SetPlaybackActive(True)
