"""The panel's tests run on the stand-ins, and also inside desktop Slicer when `test_desktop.py` starts them there."""

import re

import numpy as np
import pytest
import slicer
from support import ROOT, SMALL

import RespMotionModelLib as rmm

IN_SLICER = hasattr(slicer, "app")


@pytest.fixture(scope="session")
def phantom():
    return rmm.Phantom(SMALL, seed=5)


@pytest.fixture(scope="session")
def frames(phantom):
    return phantom.series(0.9 * np.arange(10)).loaded()


def taken_from_the_log():
    slicer.app.processEvents()
    log = slicer.app.errorLogModel()
    entries = [
        (log.data(log.index(n, 2)), log.logEntryDescription(n))
        for n in range(log.logEntryCount())
        if log.logEntryDescription(n) or log.data(log.index(n, 3)) != "FD"  # Slicer's own blank line on starting
    ]
    log.clear()
    return [entry for entry in entries if "(SetInputFocus)" not in entry[1]]  # of an X server with no window manager


@pytest.fixture
def widget(monkeypatch, request):
    """The module, on an empty scene. Any warning or error in the log fails the test."""
    if IN_SLICER:
        slicer.util.selectModule("RespMotionModel")
        yield slicer.util.getModuleWidget("RespMotionModel")
        entries = taken_from_the_log()
        slicer.mrmlScene.Clear(0)
        # Slicer logs this by itself, with no extension, when it closes a scene that has two segmentations.
        entries += [entry for entry in taken_from_the_log() if "updateAllSegmentsFromMRML" not in entry[1]]
        assert [entry for entry in entries if entry[0] not in ("Info", "Debug")] == []
        assert len(entries) < 200
    else:
        stand_ins = pytest.importorskip("stand_ins", reason="Qt cannot start here", exc_type=ImportError)
        scene, output = request.getfixturevalue("scene"), request.getfixturevalue("capfd")
        application = stand_ins.Application(monkeypatch, scene, ROOT / "RespMotionModel" / "RespMotionModel.py")
        output.readouterr()
        yield application.widget()
        application.quit()
        errors, stand_ins.SLOT_ERRORS[:] = list(stand_ins.SLOT_ERRORS), []
        assert errors == []
        assert re.findall(r".*(?:ERR\||WARN\||Traceback).*", output.readouterr().err) == []


@pytest.fixture
def user(widget, monkeypatch):
    from user import User

    user = User(monkeypatch, widget.panel)
    yield user
    user.leave()
    assert user.errors == []


@pytest.fixture
def loaded(user, phantom, frames):
    """The user has chosen volumes, and six later slices."""
    from RespMotionModelLib.mrml.volumes import add_series

    slices = phantom.series(30 + 0.5 * np.arange(6), grid=phantom.plane(), contrast="navigator")
    user.choose(volumes=add_series(user.scene, frames, "Volumes"), slices=add_series(user.scene, slices, "Slices"))
    return user
