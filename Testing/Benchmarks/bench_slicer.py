"""How the panel responds: in the desktop Slicer that `SLICER_EXECUTABLE` names, or else on the tests' stand-ins.

The slice views are real in both.
"""

import re
import tempfile
import time
from pathlib import Path

import numpy as np

_FRAMES = 40


def measure():
    from desktop import EXECUTABLE, run_in_slicer

    if not EXECUTABLE:
        import pytest
        import scenes
        import stand_ins
        from support import ROOT

        application = stand_ins.Application(
            pytest.MonkeyPatch(), scenes.new_scene(), ROOT / "RespMotionModel" / "RespMotionModel.py"
        )
        yield from playback(application.widget().panel)
        application.quit()
        return
    with tempfile.TemporaryDirectory() as cache:
        for arguments in (("first_use", "On a new install"), ("first_use", "Once compiled"), ("playback",)):
            status, output = run_in_slicer(
                __file__, *arguments, paths=[Path(__file__).parent], NUMBA_CACHE_DIR=cache, PYTHONDONTWRITEBYTECODE=""
            )
            assert status == 0, output
            yield from re.findall(r"^(.*) => (.*)$", output, re.MULTILINE)


def main(name, *arguments):
    """In desktop Slicer."""
    import slicer

    start = time.perf_counter()
    slicer.util.selectModule("RespMotionModel")
    panel = slicer.util.getModuleWidget("RespMotionModel").panel
    for label, figure in first_use(panel, start, *arguments) if name == "first_use" else playback(panel):
        print(label, "=>", figure)


def first_use(panel, start, label):
    opened = time.perf_counter()
    for name in ("load_sample:tracking", "run_track"):
        panel.ui[name].click()
    assert panel.ui["status"].text.startswith("Tracked")
    yield (
        f"{label}: from the first click to a tracked volume",
        f"{time.perf_counter() - opened:.1f} s; {opened - start:.2f} s to open",
    )


def playback(panel):
    import qt
    import slicer
    from common import fastest, paper_phantom, timed

    import RespMotionModelLib as rmm
    from RespMotionModelLib.gui.layouts import use_layout, view_node
    from RespMotionModelLib.mrml import RespMotionLogic
    from RespMotionModelLib.mrml.sequences import browser_of
    from RespMotionModelLib.mrml.transforms import motion_of
    from RespMotionModelLib.mrml.volumes import add_series

    scene, settings, phantom = panel.scene, panel.settings, paper_phantom(["normal"])
    settings["volumes"] = add_series(scene, phantom.series(0.9 * np.arange(20)).loaded(), "Volumes")
    settings["slices"] = add_series(
        scene, phantom.series(30 + 0.2 * np.arange(_FRAMES), grid=phantom.plane()), "Slices"
    )
    panel.run("run_track")
    browser, anatomy = browser_of(settings["slices"]), scene.GetFirstNodeByName("Moving anatomy")
    browser.SetPlaybackActive(False)
    use_layout(scene, "AB/C")
    slicer.app.processEvents()
    views = [view_node(scene, letter) for letter in "ABC"]
    slicer.app.applicationLogic().GetSliceLogic(views[0]).GetSliceCompositeNode().SetBackgroundVolumeID(anatomy.GetID())
    views[0].SetOrientation("Axial")
    views[0].JumpSliceByCentering(0, 0, -30)

    def draw():
        for view in views:
            if hasattr(slicer.app, "commandOptions"):
                slicer.app.layoutManager().viewWidget(view).sliceView().forceRender()
            else:
                slicer.app.applicationLogic().GetSliceLogic(view).GetImageDataConnection().GetProducer().Update()

    def frames(step):
        return np.median([timed(lambda n: (step(n), draw()), n)[1] for n in range(1, _FRAMES)])

    plain, moving = frames(lambda _: anatomy.GetImageData().Modified()), frames(browser.SetSelectedItemNumber)
    yield (
        "A frame of playback in three views, update included",
        f"{1000 * moving:.0f} ms; {moving / plain:.1f}x a still volume",
    )
    yield (
        "A step of the Weight slider, likewise",
        f"{1000 * frames(lambda n: panel.ui['weight'].setValue(n - 20)):.0f} ms",
    )

    motion, logic = motion_of(settings["motion"]), RespMotionLogic(scene)
    kept = []  # as the scene keeps its models, so that both take new memory each time
    library = fastest(lambda: kept.append(rmm.build_model(motion)))
    nodes = fastest(logic.build_model, settings["motion"])
    yield "build_model through MRML", f"{1000 * nodes:.0f} ms; {nodes / library:.1f}x the library"

    timer, clicked = qt.QTimer(), []
    timer.connect("timeout()", lambda: (clicked.append(time.perf_counter()), panel.cancel()))
    timer.start(1000)
    panel.run("register")
    timer.stop()
    yield "From Cancel to a usable panel", f"{1000 * (time.perf_counter() - clicked[0]):.0f} ms"
