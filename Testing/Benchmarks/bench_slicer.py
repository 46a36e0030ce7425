"""The MRML logic and the panel beside the library. It needs the test environment, and uses the tests' stand-ins."""

import runpy
import time
import types

import numpy as np
import pytest
import scenes
import stand_ins
from common import paper_phantom, timed
from support import ROOT

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml import RespMotionLogic
from RespMotionModelLib.mrml.volumes import add_series


def measure():
    phantom = paper_phantom(["normal"])
    scene = scenes.new_scene()
    desktop = stand_ins.Desktop(pytest.MonkeyPatch())
    series = phantom.series(0.9 * np.arange(20)).loaded()
    slices = phantom.series(np.arange(30, 60, 0.2), grid=phantom.plane(), contrast="navigator").loaded()
    logic = RespMotionLogic(scene)
    volumes = add_series(scene, series, "Volumes")
    cine = add_series(scene, slices, "Slices")
    rmm.build_model(rmm.register(series[:3], 0)).tracker().update(slices[0])

    motion, transforms = timed(rmm.register, series, 0), timed(logic.register, volumes, 0)
    model, node = timed(rmm.build_model, motion[0]), timed(logic.build_model, transforms[0])
    track, table = timed(lambda: model[0].tracker().track(slices)), timed(logic.track, node[0], cine)
    for name, (_, library), (_, mrml) in (
        ("register", motion, transforms),
        ("build_model", model, node),
        ("track", track, table),
    ):
        yield f"{name} through MRML", f"{mrml:.2f} s: {mrml / library:.2f}x the library"

    entry, seconds = timed(runpy.run_path, str(ROOT / "RespMotionModel" / "RespMotionModel.py"))
    yield (
        "The module at Slicer's start",
        f"{1000 * (seconds + timed(entry['RespMotionModel'], types.SimpleNamespace())[1]):.0f} ms",
    )
    widget = entry["RespMotionModelWidget"]()
    widget.setup()
    panel = widget.panel
    panel.settings["model"], panel.settings["volumes"] = node[0], volumes
    yield (
        "A slider step",
        f"{1000 * np.median([timed(setattr, panel.ui['weight'], 'value', step)[1] for step in range(1, 30)]):.1f} ms",
    )
    click = time.perf_counter() + 1
    desktop.on_events = lambda: time.perf_counter() > click and panel.ui["cancel"].click()
    panel.ui["register"].click()
    yield "From Cancel to a usable panel", f"{1000 * (time.perf_counter() - click):.0f} ms"
    widget.cleanup()
