import runpy
import subprocess
import types

import numpy as np
import pytest
import slicer
from scenes import moved_by
from support import ROOT, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.mrml.volumes import add_series

stand_ins = pytest.importorskip("stand_ins", reason="Qt cannot start here", exc_type=ImportError)


@pytest.fixture
def desktop(monkeypatch):
    desktop = stand_ins.Desktop(monkeypatch)
    yield desktop
    assert not stand_ins.SLOT_ERRORS
    assert not desktop.errors


@pytest.fixture
def widget(scene, desktop):  # noqa: ARG001
    entry = runpy.run_path(str(ROOT / "RespMotionModel" / "RespMotionModel.py"))
    module = entry["RespMotionModel"](types.SimpleNamespace())
    assert not module.parent.icon.isNull()
    widget = entry["RespMotionModelWidget"]()
    widget.setup()
    yield widget
    widget.exit()
    widget.cleanup()


@pytest.fixture
def panel(widget, case, scene):
    widget.panel.ui["volumes"].setCurrentNode(add_series(scene, case.series[:8], "Volumes"))
    return widget.panel


@pytest.mark.parametrize("workflow", ["tracking", "validation", "synthesis"])
def test_the_self_test_passes(widget, workflow):
    from RespMotionModelLib.gui import self_test

    getattr(self_test, workflow)(widget.panel)


def test_every_control_has_a_tooltip_and_a_disabled_one_says_why(widget):
    ui = widget.panel.ui
    assert all(each.toolTip for each in ui.values() if each.className() not in ("QLabel", "ctkCollapsibleButton"))
    assert not ui["build_model"].enabled
    assert ui["build_model"].toolTip == "First choose volumes."


def test_the_slider_moves_one_transform_through_a_mode(panel, scene, desktop, case):
    panel.ui["build_model"].click()
    assert [chart.GetTitle() for chart in desktop.charts] == ["Explained variance", "Navigator position"]
    heights, count = [], scene.GetNumberOfNodes()
    for value in (-10, 20):
        panel.ui["weight"].value = value
        heights.append(moved_by(scene.GetFirstNodeByName("Breathing"), case.points[-1:])[0, 2])
    assert heights[1] < heights[0] - 8
    assert scene.GetNumberOfNodes() == count


def test_the_panel_and_its_playback_come_back_with_the_scene(panel, scene, case, tmp_path):
    panel.ui["slices"].setCurrentNode(
        add_series(scene, case.phantom.series([30, 31, 32], grid=case.phantom.plane()), "Slices")
    )
    panel.ui["tolerance"].value, panel.ui["reference"].value = 4.0, 3
    for name in ("build_model", "run_track", "export_track"):
        panel.ui[name].click()
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear(0)
    assert (panel.ui["tolerance"].value, panel.ui["run_track"].enabled) == (2.5, False)
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert (panel.ui["tolerance"].value, panel.ui["run_track"].enabled) == (4.0, True)
    for row in (2, 1):
        scene.GetFirstNodeByName("Slices browser").SetSelectedItemNumber(row)
        shown = moved_by(scene.GetFirstNodeByName("Breathing"), case.phantom.lesion(case.times[3])[None])
        assert distances(shown, case.phantom.lesion(30 + row)) < 2


def test_cancelling_a_later_step_removes_the_earlier_ones_but_not_the_users_nodes(panel, scene, desktop):
    before = {node.GetID() for node in scene.GetNodes()}

    def interrupt():
        assert not panel.ui["build_model"].enabled
        if scene.GetFirstNodeByName("Motion"):
            before.add(scene.AddNewNodeByClass("vtkMRMLTextNode").GetID())
            panel.ui["cancel"].click()

    desktop.on_events = interrupt
    panel.ui["build_model"].click()
    assert {node.GetID() for node in scene.GetNodes()} == before
    assert (panel.ui["status"].text, panel.ui["build_model"].enabled) == ("Cancelled.", True)


def test_closing_the_scene_in_mid_job_leaves_it_empty(panel, scene, desktop):
    desktop.on_events = lambda: scene.Clear(0)
    panel.ui["build_model"].click()
    assert [node.GetName() for node in scene.GetNodes() if not node.GetSingletonTag()] == []


def test_bad_input_is_a_plain_dialog(panel, desktop):
    panel.ui["reference"].value = 50
    panel.ui["register"].click()
    assert desktop.errors.pop() == "The reference is 50, but only 0 to 7 exist."


def test_files_load_and_save(widget, desktop, case, model, tmp_path):
    rmm.write_series(case.series[:3], tmp_path / "scan.nii")
    model.save(tmp_path / "a.npz")
    desktop.paths += [tmp_path / "scan.nii", tmp_path / "a.npz", tmp_path / "b.npz"]
    for name in ("load_file", "open_model", "find_plane", "update_model", "save_model"):
        widget.panel.ui[name].click()
    assert len(rmm.load_model(tmp_path / "b.npz").weights) == 23
    assert widget.logic.register(widget.panel.settings["volumes"], reference=0).GetNumberOfDataNodes() == 3


def test_figures_come_from_the_corrected_segment(panel, scene):
    for name in ("register", "segment_lungs", "compare_lungs"):
        panel.ui[name].click()
    labels = panel.settings["frame_lungs"].GetBinaryLabelmapInternalRepresentation("Lungs of frame 2")
    from vtk.util.numpy_support import vtk_to_numpy

    vtk_to_numpy(labels.GetPointData().GetScalars())[: labels.GetNumberOfPoints() // 2] = 0
    labels.Modified()
    panel.ui["compare_lungs"].click()
    before, after = (
        columns_of(scene.GetFirstNodeByName(name))["dice"] for name in ("Segment comparison", "Segment comparison_1")
    )
    assert after < 0.8 < 0.95 < before


def test_edited_peaks_are_used_and_the_phase_slider_breathes(widget, scene, case):
    from RespMotionModelLib.phantom.acquisitions import STACK, multi_slice_cine

    panel = widget.panel
    panel.settings["slices"] = add_series(scene, multi_slice_cine(case.phantom, STACK.resized((64, 64, 12))), "Slices")
    panel.ui["sort_slices"].click()
    count = panel.settings["peaks"].GetNumberOfRows()
    panel.settings["peaks"].RemoveRow(3)
    for name in ("sort_slices", "synthesize"):
        panel.ui[name].click()
    assert panel.settings["peaks"].GetNumberOfRows() == count - 1
    heights = []
    for value in (5, 50):
        panel.ui["phase"].value = value
        heights.append(moved_by(scene.GetFirstNodeByName("Breathing"), case.points[-1:])[0, 2])
    assert np.diff(heights) > 6


@pytest.mark.parametrize(
    ("answers", "failures", "installs", "restarts"),
    [([False], 0, 0, 0), ([True], 0, 1, 0), ([True, False], 1, 1, 0), ([True, True], 1, 2, 1)],
)
def test_packages_install_only_with_consent_and_numpy_moves_only_with_more(
    desktop, monkeypatch, tmp_path, answers, failures, installs, restarts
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
    desktop.answers += answers
    try:
        ensure_installed(tmp_path / "requirements.txt", "absent_package")
        assert answers == [True]
    except rmm.Cancelled:
        assert answers != [True]
    assert (len(calls), len(restarted)) == (installs, restarts)
    assert [f"numpy=={np.__version__}" in call for call in calls] == [True, False][:installs]


def test_planning_results_are_made_exported_and_read_back(panel, scene, desktop, case, tmp_path):
    from dicom_files import write_slice

    from RespMotionModelLib.mrml.segments import add_segmentation

    panel.ui["reference"].value, panel.settings["fields_map"] = 3, "reference-to-frame"
    panel.settings["target"] = add_segmentation(scene, case.phantom.mask("lesion", case.times[3]), "Lesion")
    for name in ("register", "carry_contours", "make_itv", "mid_position", "combine_frames", "trace_target"):
        panel.ui[name].click()
    first = columns_of(scene.GetFirstNodeByName("Trajectory"))["s"]
    assert np.ptp(first) == pytest.approx(np.ptp([case.phantom.lesion(time)[2] for time in case.times[:8]]), abs=1.5)
    for name in ("fields", "dicom"):
        (tmp_path / name).mkdir()
    (tmp_path / "trace.csv").write_text("time,belt\n5,0\n6,1\n7,0")
    desktop.paths += [
        tmp_path / "fields",
        tmp_path / "fields",
        write_slice(tmp_path / "source", 0),
        tmp_path / "dicom",
        tmp_path / "trace.csv",
    ]
    panel.settings["exported"] = panel.settings["volumes"]
    for name in ("export_fields", "load_fields", "export_dicom", "load_trace"):
        panel.ui[name].click()
    panel.ui["trace_target"].click()
    tables = [node for node in scene.GetNodes() if node.IsA("vtkMRMLTableNode")]
    np.testing.assert_allclose(columns_of(tables[-1])["s"], first, atol=0.2)
    assert len(rmm.read_series(tmp_path / "dicom")) == 8
    assert list(columns_of(panel.settings["trace"])["time"]) == [5, 6, 7]


def test_a_live_volume_is_followed_through_an_alarm_and_an_update(widget, scene, case, model, deep):
    from scenes import RAS, add_points

    from RespMotionModelLib.mrml.models import add_model
    from RespMotionModelLib.mrml.volumes import add_volume, set_image

    panel, live = widget.panel, add_volume(scene, case.navigator(0), "Navigator")
    panel.ui["tolerance"].value, panel.ui["drawn_on"].value = 3.5, model.reference_index
    for name, node in {
        "model": add_model(scene, model, "Model"),
        "target": add_points(scene, case.points[-1]),
        "live": live,
    }.items():
        panel.settings[name] = node
    set_image(live, case.navigator(31))
    assert panel.ui["light"].text.startswith("Applicable"), panel.ui["light"].text
    assert (
        distances(
            np.array(scene.GetFirstNodeByName("Live target").GetNthControlPointPosition(0)) * RAS,
            case.phantom.lesion(31),
        )
        < 1.5
    )
    set_image(live, case.navigator(3.3, phantom=deep))
    assert panel.ui["light"].text.startswith("Not applicable")
    panel.settings["volumes"] = add_series(scene, deep.series([2.5, 3.0, 3.4]), "Deep")
    panel.ui["update_model"].click()
    set_image(live, case.navigator(3.0, phantom=deep))
    assert panel.ui["light"].text.startswith("Applicable"), panel.ui["light"].text
    assert np.ptp(columns_of(scene.GetFirstNodeByName("Live track"))["weight_1"]) > 5


def test_a_scene_of_format_1_brings_back_its_settings_and_results(widget, scene):
    from RespMotionModelLib import options
    from RespMotionModelLib.mrml.models import model_of
    from RespMotionModelLib.mrml.tables import track_of

    assert scene.ReadFromMRB(str(ROOT / "Testing" / "Fixtures" / "panel-1.mrb"), True)
    settings = widget.panel.settings
    expected = {"tolerance": 4, "drift": False, "trace_offset": 7.5, "offset": 2, "choose": 3, "phases": 8}
    expected |= {"plane": "sagittal", "modes": None, "reference": None}
    assert {name: settings[name] for name in expected} == expected
    assert settings.options(options.PetOptions) == {"offset": 2, "durations": None}
    assert (widget.panel.ui["trace_offset"].text, settings["moved"].GetNumberOfControlPoints()) == ("7.5", 1)
    model = model_of(settings["model"])
    assert (model.limited, model.chosen_modes) == (True, 1)
    assert list(track_of(settings["track"]).applicable) == [True, True, False, True]


def test_every_option_has_a_widget_with_its_default(widget):
    from RespMotionModelLib import options

    classes = [each for each in vars(options).values() if isinstance(each, type) and issubclass(each, options.Options)]
    assert len(classes) > 15
    for each in classes:
        assert each(**widget.panel.settings.options(each)) == each()


def test_the_widgets_reach_the_jobs(panel, monkeypatch):
    from RespMotionModelLib.mrml import checking_jobs, synthesis_jobs

    seen = {}

    def note(*_, **keywords):
        seen.update(keywords)
        raise rmm.Cancelled

    monkeypatch.setattr(synthesis_jobs, "remove_artefacts", note)
    monkeypatch.setattr(checking_jobs, "validate", note)
    panel.ui["synthesis_plane"].currentText, panel.ui["plane"].currentText = "axial", "sagittal"
    panel.ui["method"].currentText = "polynomial"
    assert (panel.ui["degree"].enabled, panel.ui["harmonics"].enabled) == (True, False)
    panel.ui["synthesize"].click()
    assert (seen["plane"], seen["degree"], "harmonics" in seen) == ("axial", 4, False)
    for name in ("register", "validate"):
        panel.ui[name].click()
    assert seen["plane"] == "sagittal"


def test_the_modules_logic_rolls_a_block_of_jobs_back(widget, panel, scene):
    count = scene.GetNumberOfNodes()
    with pytest.raises(rmm.RespMotionError), widget.logic.as_one_job():
        widget.logic.build_model(widget.logic.register(panel.settings["volumes"], 0), modes=19)
    assert scene.GetNumberOfNodes() == count
