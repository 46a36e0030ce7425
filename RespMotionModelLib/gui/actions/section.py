"""What the sections of the panel share."""

from pathlib import Path
from typing import Any

import qt
import slicer

from ...errors import Cancelled
from ...mrml.nodes import PREFIX, Node, linked
from ...mrml.sequences import browser_of
from ...mrml.stage import Stage, play, show_volume
from ...options import RegisterOptions
from ..background import BackgroundLogic
from ..context import Context


class Section:
    """Each public method has the name of its control. It reads the settings, calls the logic, and shows the result."""

    def __init__(self, context: Context) -> None:
        self._context, self._settings, self._scene = context, context.settings, context.scene
        self._logic, self._options = BackgroundLogic(context.scene, context.keep_alive), context.settings.options
        self._stage = Stage(context.settings.node)

    def _registered(self) -> Node:
        """A new registration, unless the chosen motion is another tool's fields for these volumes."""
        motion = self._settings["motion"]
        if motion and motion.GetAttribute(PREFIX + "Loaded") and linked(motion, "volumes") is self._settings["volumes"]:
            return motion
        return self._logic.register(
            self._settings["volumes"], region=self._settings["region"], **self._options(RegisterOptions)
        )

    def _use_motion(self, motion: Node) -> None:
        self._settings["motion"] = motion
        play(motion, beside=linked(motion, "volumes"))

    def _trace(self) -> dict[str, Any]:
        """The options that make the chosen trace, if any, a job's surrogate."""
        trace = self._settings["trace"]
        return {"surrogate": trace, "trace_offset": self._settings["trace_offset"]} if trace else {}

    def _report_folder(self) -> str | None:
        if not self._settings["reports"]:
            return None
        self._context.require("matplotlib")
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
