"""The panel as a whole: its tasks, its settings, and how it runs jobs."""

import inspect
import logging
import re
import subprocess

import numpy as np
import pytest
import slicer
from support import ROOT

import RespMotionModelLib as rmm
from RespMotionModelLib import options
from RespMotionModelLib.mrml import RespMotionLogic
from RespMotionModelLib.mrml.models import model_of
from RespMotionModelLib.mrml.sequences import browser_of
from RespMotionModelLib.mrml.tables import track_of
from RespMotionModelLib.mrml.volumes import add_series


@pytest.mark.parametrize("task", ["tracking", "synthesis", "planning", "pet", "gates", "validation"])
def test_each_task_is_two_clicks_from_an_empty_scene(user, task):
    from RespMotionModelLib.gui import self_test

    getattr(self_test, task)(user.panel)


def test_the_start_quietens_numba(widget):  # noqa: ARG001
    assert not logging.getLogger("numba.core.ssa").isEnabledFor(logging.INFO)
    assert logging.getLogger("numba").level == logging.WARNING


def test_every_control_has_a_tooltip_and_a_disabled_one_says_why(user):
    plain = ("status", "light", "progress", "tabs", "editor_place")
    assert [name for name, each in user.ui.items() if not each.toolTip and name not in plain] == []
    assert not user.ui["run_track"].enabled
    assert "First choose the volumes or the model, and the slices." in user.ui["run_track"].toolTip


def test_every_option_has_a_widget_with_its_default(user):
    from RespMotionModelLib.gui.settings import name_of

    classes = [each for each in vars(options).values() if isinstance(each, type) and issubclass(each, options.Options)]
    assert len(classes) > 15
    for each in classes:
        assert each(**user.settings.options(each)) == each()
    assert {name_of(option) for each in classes for option in each.declared()} - set(user.ui) == {"choose"}  # a list


def test_the_panel_offers_every_job_of_the_console():
    source = "".join(path.read_text() for path in (ROOT / "RespMotionModelLib" / "gui").rglob("*.py"))
    jobs = {name for name, _ in inspect.getmembers(RespMotionLogic, inspect.isfunction) if name[0] != "_"}
    within_remove_artefacts = {"remodel", "review_synthesis"}
    assert jobs - set(re.findall(r"(?:logic|\))\.(\w+)\(", source)) == {"compute", *within_remove_artefacts}


def test_the_widgets_reach_the_jobs(loaded, monkeypatch):
    from RespMotionModelLib.mrml import checking_jobs, synthesis_jobs

    seen, ui = {}, loaded.ui

    def note(*_, **keywords):
        seen.update(keywords)
        raise rmm.Cancelled

    monkeypatch.setattr(synthesis_jobs, "remove_artefacts", note)
    monkeypatch.setattr(checking_jobs, "validate", note)
    ui["synthesis_plane"].currentText, ui["plane"].currentText = "axial", "sagittal"
    ui["method"].currentText = "polynomial"
    assert (ui["degree"].enabled, ui["harmonics"].enabled) == (True, False)
    loaded.choose(images=loaded.settings["volumes"])
    loaded.click("register", "synthesize")
    assert (seen["plane"], seen["degree"], "harmonics" in seen) == ("axial", 4, False)
    loaded.panel.open_task("validation")
    assert ui["plane"].currentText == "sagittal"
    loaded.click("validate")
    assert seen["plane"] == "sagittal"


def test_status_progress_and_cancel_stay_in_sight_however_far_a_tab_is_scrolled(loaded):
    hidden, area = [], loaded.ui["tabs"].currentWidget()
    area.verticalScrollBar().value = area.verticalScrollBar().maximum

    def look():
        if loaded.ui["cancel"].visible:
            hidden.append([loaded.ui[name].visibleRegion().isEmpty() for name in ("status", "progress", "cancel")])

    loaded.meanwhile = look
    loaded.click("register")
    assert hidden[-1] == [False] * 3
    assert not loaded.ui["cancel"].visible


def test_cancelling_a_later_step_removes_the_earlier_ones_but_not_the_users_nodes(loaded):
    before = loaded.names()

    def interrupt():
        if loaded.node("Motion") and not loaded.node("Mine"):
            assert not loaded.ui["run_track"].enabled
            loaded.scene.AddNewNodeByClass("vtkMRMLTextNode", "Mine")
            loaded.click("cancel")

    loaded.meanwhile = interrupt
    loaded.click("run_track")
    assert loaded.names() == sorted([*before, "vtkMRMLTextNode Mine"])
    assert (loaded.status, loaded.ui["run_track"].enabled) == ("Cancelled.", True)


def test_closing_the_scene_in_mid_job_leaves_it_empty_and_the_panel_fresh(loaded):
    welcome = loaded.status
    loaded.click("run_track")
    loaded.meanwhile = lambda: loaded.ui["cancel"].visible and loaded.scene.Clear(0)
    loaded.click("register")
    assert [name for name in loaded.names() if re.search("MRML(Sequence|Table|Text|ScalarVolume)", name)] == []
    assert (loaded.status, loaded.ui["light"].visible, loaded.ui["run_track"].enabled) == (welcome, False, False)


def test_bad_input_is_a_plain_dialog(loaded):
    loaded.ui["reference"].value = 50
    loaded.click("register")
    assert loaded.errors.pop() == "The reference is 50, but only 0 to 9 exist."


def test_deleting_a_chosen_node_empties_its_selector(user):
    first, second, third = (user.scene.AddNewNodeByClass("vtkMRMLMarkupsROINode") for _ in range(3))
    user.choose(target=second, region=first)
    user.scene.RemoveNode(second)
    assert (user.settings["target"], user.ui["target"].currentNode(), user.settings["region"]) == (None, None, first)
    user.scene.RemoveNode(third)
    assert user.settings["region"] is first


def test_a_job_that_runs_again_leaves_no_litter(loaded):
    buttons = ("register", "build_model", "run_track", "export_track", "find_plane", "combine_frames", "compare_lungs")
    loaded.click(*buttons)
    names, count = loaded.names(), loaded.scene.GetNumberOfNodes()
    loaded.click(*buttons)
    assert (loaded.names(), loaded.scene.GetNumberOfNodes()) == (names, count), set(loaded.names()) ^ set(names)
    assert [
        name for name in names if re.search(r"_\d", name) and not re.search("Camera|Slice Transform|ColorTable", name)
    ] == []
    hierarchy = loaded.scene.GetSubjectHierarchyNode()
    for name in ("Motion", "Motion model", "Track", "MIP"):
        assert (
            hierarchy.GetItemName(hierarchy.GetItemParent(hierarchy.GetItemByDataNode(loaded.node(name))))
            == "RespMotionModel"
        )


def test_a_result_that_was_renamed_edited_or_is_ridden_on_is_kept(loaded):
    loaded.click("run_track")
    renamed = loaded.settings["track"]
    renamed.SetName("Keep me")
    loaded.click("run_track")
    edited = loaded.settings["track"]
    edited.SetCellText(0, 2, "7")
    loaded.click("run_track", "export_track")
    carrier = loaded.node("Tracked motion", "vtkMRMLTransformNode")
    loaded.scene.AddNewNodeByClass("vtkMRMLModelNode").SetAndObserveTransformNodeID(carrier.GetID())
    loaded.click("build_model", "run_track", "export_track")
    old_model = renamed.GetNodeReference("RespMotionModel.model")
    assert all(loaded.scene.IsNodePresent(node) for node in (renamed, edited, carrier, old_model))


def test_a_changed_input_is_never_answered_with_an_old_result(loaded, frames):
    settings = loaded.settings
    loaded.click("run_track")
    motion = settings["motion"]
    loaded.click("run_track")
    assert settings["motion"] is motion
    loaded.ui["stiffness"].value = 2.0
    assert (settings["motion"], settings["model"], settings["track"]) == (None, None, None)
    box = loaded.scene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    box.SetSize(300, 200, 200)
    loaded.choose(region=box)
    loaded.click("run_track")
    nodes = model_of(settings["model"]).body.sum()
    box.SetSize(150, 200, 200)
    loaded.click("run_track")
    assert model_of(settings["model"]).body.sum() < 0.7 * nodes
    motion, volumes = settings["motion"], settings["volumes"]
    loaded.choose(volumes=add_series(loaded.scene, frames[:4], "Others"))
    assert (settings["motion"], settings["model"]) == (None, None)
    loaded.choose(motion=motion)
    assert settings["volumes"] is volumes


def test_the_panel_and_its_playback_come_back_with_the_scene(loaded, phantom, tmp_path):
    from scenes import moved_by

    ui, scene = loaded.ui, loaded.scene
    ui["tolerance"].value, ui["reference"].value = 4.0, 3
    loaded.click("run_track", "export_track")
    weights = model_of(loaded.settings["model"]).components.modes
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear(0)
    assert (ui["tolerance"].value, ui["run_track"].enabled) == (2.5, False)
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert (ui["tolerance"].value, ui["run_track"].enabled) == (4.0, True)
    np.testing.assert_array_equal(model_of(loaded.settings["model"]).components.modes, weights)
    for row in (4, 1):
        browser_of(loaded.settings["slices"]).SetSelectedItemNumber(row)
        shown = moved_by(loaded.node("Breathing"), phantom.lesion(2.7)[None])
        assert np.linalg.norm(shown - phantom.lesion(30 + row / 2)) < 2
    assert list(loaded.chart()["Now"][0]) == [30.5, 30.5]


def test_a_scene_of_format_1_brings_back_its_settings_and_results(user, tmp_path):
    user.scene.SetRootDirectory(str(tmp_path))
    assert user.scene.ReadFromMRB(str(ROOT / "Testing" / "Fixtures" / "panel-1.mrb"), True)
    settings = user.settings
    expected = {"tolerance": 4, "drift": False, "trace_offset": 7.5, "offset": 2, "phases": 8}
    expected |= {"plane": "sagittal", "modes": None, "reference": None}
    assert {name: settings[name] for name in expected} == expected
    assert settings.options(options.PetOptions) == {"offset": 2, "durations": None}
    assert (user.ui["trace_offset"].text, settings["moved"].GetNumberOfControlPoints()) == ("7.5", 1)
    model = model_of(settings["model"])
    assert (model.limited, model.chosen_modes) == (True, 1)
    assert list(track_of(settings["track"]).applicable) == [True, True, False, True]
    user.click("show_track")
    assert (user.shown("B"), user.node("Moving anatomy").GetParentTransformNode()) == (["Moving anatomy"], None)


def test_the_modules_logic_rolls_a_block_of_jobs_back(widget, loaded):
    names = loaded.names()
    with pytest.raises(rmm.RespMotionError), widget.logic.as_one_job():
        widget.logic.build_model(widget.logic.register(loaded.settings["volumes"], 0), modes=19)
    assert loaded.names() == names


@pytest.mark.parametrize(
    ("answers", "failures", "installs", "restarts"),
    [([False], 0, 0, 0), ([True], 0, 1, 0), ([True, False], 1, 1, 0), ([True, True], 1, 2, 1)],
)
def test_packages_install_only_with_consent_and_numpy_moves_only_with_more(
    user, monkeypatch, tmp_path, answers, failures, installs, restarts
):
    from RespMotionModelLib.gui.dependencies import ensure_installed

    calls, restarted = [], []

    def pip_install(arguments):
        calls.append(arguments)
        if len(calls) <= failures:
            raise subprocess.CalledProcessError(1, "pip")

    monkeypatch.setattr(slicer.util, "pip_install", pip_install, raising=False)
    monkeypatch.setattr(slicer.util, "restart", lambda: restarted.append(True))
    (tmp_path / "requirements.txt").write_text("absent_package>=1\n")
    user.consents += answers
    try:
        ensure_installed(tmp_path / "requirements.txt", "absent_package")
        assert answers == [True]
    except rmm.Cancelled:
        assert answers != [True]
    assert (len(calls), len(restarted)) == (installs, restarts)
    assert [f"numpy=={np.__version__}" in call for call in calls] == [True, False][:installs]
