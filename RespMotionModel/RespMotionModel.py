"""The module's entry in 3D Slicer. Slicer runs this file at every start, so it loads the library only on use."""

import sys
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# Installed, the library and the resources lie beside this file. In a checkout they lie one folder up.
_HERE = Path(__file__).resolve().parent
ROOT = _HERE if (_HERE / "RespMotionModelLib").is_dir() else _HERE.parent
if str(ROOT) not in sys.path:
    sys.path.append(str(ROOT))
_ICON = str(ROOT / "Resources" / "Icons" / "RespMotionModel.png")


class RespMotionModel(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "RespMotionModel"
        parent.categories = ["Registration"]
        parent.dependencies = ["Markups", "Plots", "SampleData", "Segmentations", "Sequences", "Tables"]
        parent.contributors = ["The RespMotionModel contributors"]
        parent.icon = qt.QIcon(_ICON)
        parent.helpText = (
            "Learns how a breathing patient moves, recovers the 3-D motion from one slice, and makes clean synthetic "
            "4D-MRI. To try it, choose a tab, click <b>Load sample</b>, and then its large button. "
            "For research; it is not a medical device."
        )
        parent.acknowledgementText = "The navigator model follows King et al. (2012)."
        slicer.app.connect("startupCompleted()", _start)


def _start() -> None:
    from RespMotionModelLib.gui.startup import start

    start(_ICON)


class RespMotionModelWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from RespMotionModelLib.gui.panel import Panel

        super().setup()
        self.panel = Panel(slicer.mrmlScene, ROOT / "Resources")
        self.logic = self.panel.console_logic
        self.layout.addWidget(self.panel.widget, 1)

    def exit(self) -> None:
        self.panel.leave()

    def cleanup(self) -> None:
        self.panel.close()


class RespMotionModelTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:  # noqa: N802
        from RespMotionModelLib.gui.self_test import WORKFLOWS

        for workflow in WORKFLOWS:
            slicer.mrmlScene.Clear(0)
            workflow(slicer.util.getModuleWidget("RespMotionModel").panel)
            self.delayDisplay(f"Passed: {workflow.__doc__}")
