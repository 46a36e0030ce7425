"""How the panel responds, on the tests' stand-ins."""

import runpy
import time
import types

import numpy as np
import pytest
import scenes
import stand_ins
from common import paper_phantom, timed
from support import ROOT

from RespMotionModelLib.mrml import RespMotionLogic
from RespMotionModelLib.mrml.volumes import add_series


def measure():
    phantom = paper_phantom(["normal"])
    scene = scenes.new_scene()
    desktop = stand_ins.Desktop(pytest.MonkeyPatch())
    series = phantom.series(0.9 * np.arange(20)).loaded()
    logic, volumes = RespMotionLogic(scene), add_series(scene, series, "Volumes")
    model = logic.build_model(logic.register(volumes, 0))

    entry, seconds = timed(runpy.run_path, str(ROOT / "RespMotionModel" / "RespMotionModel.py"))
    yield (
        "The module at Slicer's start",
        f"{1000 * (seconds + timed(entry['RespMotionModel'], types.SimpleNamespace())[1]):.0f} ms",
    )
    widget = entry["RespMotionModelWidget"]()
    widget.setup()
    panel = widget.panel
    panel.settings["model"], panel.settings["volumes"] = model, volumes
    yield (
        "A slider step",
        f"{1000 * np.median([timed(setattr, panel.ui['weight'], 'value', step)[1] for step in range(1, 30)]):.1f} ms",
    )
    click = time.perf_counter() + 1
    desktop.on_events = lambda: time.perf_counter() > click and panel.ui["cancel"].click()
    panel.ui["register"].click()
    yield "From Cancel to a usable panel", f"{1000 * (time.perf_counter() - click):.0f} ms"
    widget.cleanup()
