"""The Belt tab."""

import numpy as np
from belts import lesion_errors
from scenes import RAS, add_points
from support import distances

from RespMotionModelLib.io.tables import write_table
from RespMotionModelLib.mrml.models import model_of
from RespMotionModelLib.mrml.sequences import browser_of
from RespMotionModelLib.mrml.tables import rows_of, track_of
from RespMotionModelLib.phantom.belt import COUGH, first_trace, later_trace


def test_two_trace_files_move_the_anatomy_and_a_cough_turns_the_light_red(loaded, phantom, tmp_path):
    user = loaded
    user.panel.open_task("belt")
    for name, trace in (("belt", first_trace(phantom.breathing)), ("later", later_trace(phantom.breathing))):
        write_table({"time": trace.times, "signal": trace.values}, tmp_path / f"{name}.csv")
        user.paths.append(tmp_path / f"{name}.csv")
    user.choose(target=add_points(user.scene, phantom.lesion(0)))
    user.settings["drawn_on"], user.settings["rate"] = 0, 2.0
    user.click("load_trace", "load_later_trace", "build_surrogate_model")
    assert "The trace lags the anatomy by 0.2" in user.status
    model = user.settings["model"]
    user.click("track_trace")
    assert (user.settings["model"], "has a gap" in user.status) == (model, True)
    assert user.shown("ABC") == ["Moving anatomy"] * 3
    track, browser = track_of(user.settings["track"]), browser_of(rows_of(user.settings["track"]))
    assert lesion_errors(track, phantom)[track.applicable].mean() < 1.5
    browser.SetPlaybackActive(False)
    for row in (track.signal[:20].argmin(), track.signal[:20].argmax()):
        browser.SetSelectedItemNumber(int(row))
        outline, world = user.node("Target outline"), [0.0] * 3
        outline.TransformPointToWorld(outline.GetPolyData().GetCenter(), world)
        assert distances(world * RAS, phantom.lesion(track.times[row])) < 3
    browser.SetSelectedItemNumber(int(np.searchsorted(track.times, COUGH[0] + 0.5)))
    assert "cough" in user.ui["light"].text

    user.settings["technique"] = "cycle-surrogate"
    user.click("track_trace")
    assert model_of(user.settings["model"]).surrogate.technique == "cycle-surrogate"
    assert sum(name.startswith("vtkMRMLSequenceNode Moments") for name in user.names()) == 1
    user.click("export_track")
    browser_of(rows_of(user.settings["track"])).SetPlaybackActive(False)
    assert user.node("Tracked motion", "vtkMRMLSequenceNode").GetNumberOfDataNodes() == len(track)
