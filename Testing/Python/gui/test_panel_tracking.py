"""What the views show of registration, the model and tracking."""

import numpy as np
import pytest
from scenes import RAS, add_points, moved_by
from support import DATA, OBLIQUE, SMALL, array, centred_grid, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.core.kernels.warping import sample
from RespMotionModelLib.mrml.models import model_of
from RespMotionModelLib.mrml.segments import add_segmentation
from RespMotionModelLib.mrml.sequences import browser_of
from RespMotionModelLib.mrml.tables import columns_of, track_of
from RespMotionModelLib.mrml.volumes import add_series, add_volume, image_of, own_voxels, set_image

DEEP = rmm.Phantom(SMALL, breathing=rmm.Breathing("deep", seed=1, scale=1.3), seed=5)


def go_to(user, row, sequence="slices"):
    browser_of(user.settings[sequence]).SetPlaybackActive(False)
    browser_of(user.settings[sequence]).SetSelectedItemNumber(row)


def misfit(user, letter, image):
    """1 - NCC between a view's pixels and an image at the same places, around the right dome."""
    points, grid = user.points(letter), rmm.Grid.of(image)
    inside = grid.contains(points) & (distances(points, (-68, 6, -20)) < 60)
    return 1 - np.corrcoef(user.pixels(letter)[..., 0][inside], sample(array(image), grid, points[inside]))[0, 1]


def outline_centre(user):
    node = user.node("Target outline")
    assert node.GetDisplayNode().GetVisibility()
    assert node.GetDisplayNode().GetVisibility2D()
    world = [0.0] * 3
    node.TransformPointToWorld(node.GetPolyData().GetCenter(), world)
    return world * RAS


def test_the_slice_is_beside_its_prediction_and_the_other_planes_breathe(loaded, phantom):
    loaded.choose(target=add_segmentation(loaded.scene, phantom.mask("lesion", 1.8), "Lesion"))
    loaded.answers.append(2)
    loaded.click("run_track")
    assert browser_of(loaded.settings["slices"]).GetPlaybackActive()
    assert loaded.shown("ABCD") == ["Slices", *["Moving anatomy"] * 3]
    for letter in "AB":
        assert np.abs(loaded.points(letter)[..., 1] - phantom.plane().centre[1]).max() < 0.01
    depths = phantom.breathing.depth(30 + 0.5 * np.arange(6))
    rows = int(depths.argmin()), int(depths.argmax())
    truths = [phantom.without_noise().image(30 + row / 2) for row in rows]
    for row, (right, wrong) in zip(rows, (truths, truths[::-1]), strict=True):
        go_to(loaded, row)
        assert all(misfit(loaded, letter, right) < 0.4 * misfit(loaded, letter, wrong) for letter in "BCD")
        assert distances(outline_centre(loaded), phantom.lesion(30 + row / 2)) < 2.5
        assert list(loaded.chart()["Now"][0]) == [30 + row / 2] * 2
    assert list(loaded.chart()) == ["Head-foot", "Front-back", "Left-right", "Now"]


@pytest.mark.parametrize("direction", [np.eye(3), OBLIQUE])
def test_the_anatomy_is_right_in_any_view_and_whole_after_a_pause(user, phantom, direction):
    grid = centred_grid((70, 60, 60), (5, 5, 5), direction, (0, 0, -30))
    user.choose(volumes=add_series(user.scene, phantom.series(0.9 * np.arange(5), grid=grid), "Volumes"))
    user.click("build_model")
    user.view("C").SetSliceToRASByNTP(0.2, 0.3, 0.9, 1, 0, 0, 60, 0, -30, 0)
    user.ui["weight"].value = -10
    user.wait(900)  # in which Slicer fits the views' widths to the turned view's controls
    user.ui["weight"].value = 25
    model = model_of(user.settings["model"])
    truth = model.deformation(2.5 * np.sqrt(model.variances) * (np.arange(model.mode_count) == 0)).to_frame(
        model.reference
    )
    playing = [user.pixels(letter) for letter in "ABC"]
    user.wait(900)
    assert np.abs(own_voxels(user.node("Moving anatomy"))[0] - array(truth)).mean() < 1
    for letter, pixels in zip("ABC", playing, strict=True):
        assert np.abs(user.pixels(letter) - pixels).mean() < 0.3
    np.testing.assert_array_equal(array(image_of(user.node("Moving anatomy"))), array(model.reference))


def test_the_alarm_shows_in_the_chart_the_light_and_the_outline(loaded, phantom):
    slices = [
        each.image(time, grid=phantom.plane(), contrast="navigator") for each, time in ((phantom, 30), (DEEP, 3.2))
    ]
    loaded.ui["reference"].value = 0
    loaded.choose(
        slices=add_series(loaded.scene, rmm.Series(slices), "Two"), target=add_points(loaded.scene, phantom.lesion(0))
    )
    loaded.click("run_track")
    assert list(set(loaded.chart()["Alarm"][0])) == [1]
    assert "The alarm sounded for 1" in loaded.status
    for row, word in enumerate(("The model applies", "Alarm")):
        go_to(loaded, row)
        assert loaded.ui["light"].text.startswith(word)
        assert np.argmax(loaded.node("Target outline").GetDisplayNode().GetColor()) == 1 - row


def test_the_weight_slider_takes_over_from_playback_and_resets_for_a_new_model(loaded, phantom):
    loaded.click("run_track")
    heights = []
    for value in (-10, 20):
        loaded.ui["weight"].value = value
        loaded.wait(600)
        heights.append(moved_by(loaded.node("Breathing"), phantom.lesion(0)[None])[0, 2])
    assert heights[1] < heights[0] - 8
    assert not browser_of(loaded.settings["slices"]).GetPlaybackActive()
    loaded.click("build_model")
    assert loaded.ui["weight"].value == 0


def test_registration_shows_before_after_and_the_field(loaded):
    loaded.click("register")
    before, after = (np.abs(np.diff(loaded.pixels(letter)[..., :2])) > 60 for letter in "AB")
    assert after.sum() < 0.4 * before.sum()
    arrows = loaded.node("Field in the body").GetDisplayNode()
    assert [arrows.IsDisplayableInView(loaded.view(letter).GetID()) for letter in "ABCD"] == [False, False, True, True]
    go_to(loaded, int(loaded.settings["motion"].GetAttribute("RespMotionModel.Reference")), "volumes")
    assert np.abs(np.diff(loaded.pixels("A")[..., :2])).max() < 3


def test_the_views_go_to_the_best_plane(loaded):
    loaded.click("build_model", "find_plane")
    best = model_of(loaded.settings["model"]).best_plane().position
    assert (loaded.points("A")[0, 0, 1], loaded.chart()["Best"][0][0]) == pytest.approx((best, best))


def test_a_placed_target_knows_its_frame_and_a_dragged_one_takes_effect(loaded, phantom):
    loaded.click("place_target")
    go_to(loaded, 2, "volumes")
    target = loaded.settings["target"]
    target.AddControlPoint(*phantom.lesion(1.8) * RAS)
    loaded.scene.GetFirstNodeByClass("vtkMRMLInteractionNode").SwitchToViewTransformMode()
    loaded.click("run_track")
    assert distances(track_of(loaded.settings["track"]).positions[0], phantom.lesion(30)) < 2
    other = np.array([60.0, 10, -50])
    target.SetNthControlPointPosition(0, *other * RAS)
    target.InvokeEvent(target.PointEndInteractionEvent)
    loaded.wait(100)
    assert distances(track_of(loaded.settings["track"]).positions[0], phantom.move_points(other, 1.8, 30)) < 2


def test_one_of_several_segments_is_asked_for(loaded, phantom):
    masks = {name: phantom.mask(name, 0) for name in ("liver", "lesion")}
    loaded.choose(target=add_segmentation(loaded.scene, masks, "Organs"))
    loaded.answers += [1, 0]
    loaded.click("run_track")
    assert distances(track_of(loaded.settings["track"]).positions[0], phantom.lesion(30)) < 2.5


def test_a_live_volume_is_followed_recorded_and_charted(loaded, phantom, tmp_path, monkeypatch):
    from RespMotionModelLib.mrml import live as live_module

    clock = [0.0]
    monkeypatch.setattr(live_module, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))

    def send(time, patient=phantom):
        clock[0] += 12
        set_image(live, patient.image(time, grid=phantom.plane(), contrast="navigator"))
        return np.array(loaded.node("Live target").GetNthControlPointPosition(0)) * RAS

    loaded.ui["reference"].value, loaded.ui["tolerance"].value, loaded.ui["predict"].value = 0, 3.5, 200
    loaded.click("build_model")
    live, target = (
        add_volume(loaded.scene, phantom.image(0, grid=phantom.plane()), "Navigator"),
        add_points(loaded.scene, phantom.lesion(0)),
    )
    loaded.choose(target=target, live=live)
    assert distances(send(31), phantom.lesion(31)) < 1.5
    assert (loaded.shown("AB"), loaded.ui["light"].text[:17]) == (["Navigator", "Moving anatomy"], "The model applies")
    loaded.paths.append(tmp_path / "run")
    loaded.click("record_live")
    other = np.array([60.0, 10, -50])
    target.SetNthControlPointPosition(0, *other * RAS)
    assert distances(send(32), phantom.move_points(other, 0, 32)) < 2
    assert distances(outline_centre(loaded), phantom.move_points(other, 0, 32)) < 2
    send(33)
    send(3.3, DEEP)
    assert loaded.ui["light"].text.startswith("Alarm")
    chart = loaded.view("P").GetPlotChartNode()
    assert (chart.GetXAxisRange(), chart.GetYAxisRangeAuto()) == ((24, 54), False)
    assert chart.GetYAxisRange()[0] < loaded.chart()["Head-foot"][1].min() < -15
    record = np.genfromtxt(tmp_path / "run.csv", delimiter=",", names=True)
    np.testing.assert_allclose(record["predicted_s"], columns_of(loaded.node("Live track"))["predicted_s"], atol=1e-5)
    assert list(rmm.read_track(tmp_path / "run.csv").applicable) == [True, True, True, False]
    loaded.choose(more_volumes=add_series(loaded.scene, DEEP.series([2.5, 3.0, 3.4]), "Deep"))
    loaded.click("update_model")
    send(3.0, DEEP)
    assert loaded.ui["light"].text.startswith("The model applies")


@pytest.mark.skipif(not DATA.is_dir(), reason="the real data is absent")
def test_real_cine_plays_without_a_warning(user):
    cine = rmm.read_series(min(DATA.glob("liver-cine-*.nii.gz")))
    user.choose(
        volumes=add_series(user.scene, cine[:60:2], "Cine"), slices=add_series(user.scene, cine[60:90], "Later")
    )
    user.click("run_track")
    for row in range(0, 30, 3):
        go_to(user, row)
        shown, predicted = (user.pixels(letter)[:380, :380, 0].ravel() for letter in "AB")
        assert np.corrcoef(shown, predicted)[0, 1] > 0.9


def test_gating_shows_its_boundary_and_the_beam_and_writes_its_report(loaded, phantom, tmp_path):
    loaded.ui["reference"].value, loaded.ui["margin"].text = 0, "4"
    loaded.choose(target=add_segmentation(loaded.scene, phantom.mask("lesion", 0), "Lesion"))
    loaded.click("run_track")
    moved = distances([phantom.lesion(30 + row / 2) for row in range(6)], phantom.lesion(0))
    for row, word in ((moved.argmin(), "Beam on"), (moved.argmax(), "Beam off")):
        go_to(loaded, int(row))
        assert word in loaded.ui["light"].text
    gate, outline = (np.diff(loaded.node(name).GetPolyData().GetBounds())[::2] for name in ("Gate", "Target outline"))
    assert np.all(np.abs(gate - outline - 8) < 4)
    assert ("Beam on" in loaded.chart(), "The beam is on for" in loaded.status) == (True, True)
    loaded.paths.append(tmp_path / "report")
    loaded.click("report_track", "outline_track")
    assert "Duty cycle" in (tmp_path / "report.html").read_text()
    assert loaded.logic("A").GetLabelLayer().GetVolumeNode().GetName() == "Outlines"
