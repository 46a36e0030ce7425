"""Which frame a target was drawn on, which label it is, and where it goes. The motion is known exactly."""

import numpy as np
import pytest
import SimpleITK as sitk
from support import array, centred_grid, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.segments import add_segmentation
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.mrml.transforms import add_motion
from RespMotionModelLib.mrml.volumes import add_series
from RespMotionModelLib.options import RegisterOptions

GRID = centred_grid((40, 30, 30), (2, 2, 2))
FALLS = np.array([0, 4, 8, 12])
MOVING, STILL = np.array([19, 1, 1]), np.array([-19, 1, 1])


def sliding(chosen=True):
    """The half with x > 0 falls, and the other stays."""
    fields = np.multiply.outer(-FALLS, (GRID.points()[..., :1] > 0) * (0, 0, 1))
    series = rmm.Series([GRID.image(np.random.default_rng(0).random(GRID.shape))] * 4)
    return rmm.Motion(fields, GRID, series[0], 0, series=series, options=RegisterOptions(0 if chosen else None))


def ball(centre, grid=GRID):
    return (distances(grid.points(), centre) < 6.5).astype(np.uint8)


def swept(centre, grid=GRID):
    return np.any([ball(centre - (0, 0, fall), grid) for fall in np.linspace(0, FALLS[-1], 49)], axis=0)


TWO = GRID.image(ball(MOVING) + 5 * ball(STILL))


def test_a_contour_on_another_frame_gives_the_true_contours_and_itv():
    drawn, truth = GRID.image(ball(MOVING - (0, 0, 8))), [ball(MOVING - (0, 0, fall)) for fall in FALLS]
    np.testing.assert_array_equal(list(map(array, rmm.carry_contours(sliding(), drawn, drawn_on=2))), truth)
    np.testing.assert_array_equal(array(rmm.itv(sliding(), drawn, drawn_on=2)), swept(MOVING))
    np.testing.assert_allclose(rmm.trajectory(sliding(), drawn, drawn_on=2).positions[:, 2], 1 - FALLS, atol=0.01)


def test_a_tracked_target_may_be_drawn_on_any_frame(case, model):
    inhale = int(np.argmax(case.phantom.breathing.depth(case.times)))
    track = rmm.track(
        model, rmm.Series([case.navigator(31)]), target=case.phantom.lesion(case.times[inhale]), drawn_on=inhale
    )
    assert distances(track.positions, case.phantom.lesion(31)) < 2
    assert distances(case.phantom.lesion(case.times[inhale]), case.points[-1]) > 10


def test_a_reference_that_the_user_did_not_choose_is_never_assumed(respmotion, scene, logic, tmp_path):
    motion, labels = sliding(chosen=False), GRID.image(ball(MOVING))
    rmm.save_motion(motion, tmp_path / "motion.npz"), rmm.write_image(labels, tmp_path / "gtv.nrrd")
    rmm.build_model(motion).save(tmp_path / "model.npz")
    node = add_motion(scene, motion, "Motion", add_series(scene, motion.series, "Volumes"))
    for job in (
        lambda: rmm.itv(motion, labels),
        lambda: rmm.carry_contours(motion, labels),
        lambda: rmm.trajectory(motion, MOVING),
        lambda: rmm.review_synthesis(motion, motion.series, target=MOVING),
        lambda: rmm.LiveSession(rmm.load_model(tmp_path / "model.npz"), MOVING),
        lambda: logic.itv(node, add_segmentation(scene, labels, "GTV")),
    ):
        with pytest.raises(rmm.RespMotionError, match=r"which frame .* reference is frame 0"):
            job()
    line = "export", "itv", tmp_path / "motion.npz", "--labels", tmp_path / "gtv.nrrd", "-o", tmp_path / "out"
    assert "--drawn-on" in respmotion(*line, fails=True)


def test_each_label_has_its_own_result_under_its_own_name(respmotion, tmp_path):
    named = sitk.Image(TWO)
    for number, (name, value) in enumerate((("GTV/1", 1), ("=Cord", 5))):
        for key, text in {"Name": name, "LabelValue": value, "Layer": 0}.items():
            named.SetMetaData(f"Segment{number}_{key}", str(text))
    rmm.save_motion(sliding(), tmp_path / "motion.npz"), sitk.WriteImage(named, tmp_path / "a.seg.nrrd")
    inputs = tmp_path / "motion.npz", "--labels", tmp_path / "a.seg.nrrd"
    assert respmotion("export", "trajectory", *inputs, "-o", tmp_path / "a")["amplitude_lps_mm"] == {
        "GTV/1": [0, 0, 12],
        "=Cord": [0, 0, 0],
    }
    assert "\n'=Cord," in (tmp_path / "a" / "trajectory.csv").read_text()
    files = respmotion("export", "itv", *inputs, "-o", tmp_path / "b")["labels"]
    np.testing.assert_array_equal(array(rmm.read_image(tmp_path / "b" / files["=Cord"])), ball(STILL))
    for label in ("gtv/1", 1):
        assert respmotion("export", "trajectory", *inputs, "--label", label, "-o", tmp_path / "c", "--force")[
            "amplitude_lps_mm"
        ] == [0, 0, 12]
    assert "GTV/1, =Cord" in respmotion("export", "itv", *inputs, "--label", "PTV", "-o", tmp_path / "d", fails=True)


def test_a_call_with_one_result_never_merges_labels():
    for job in (rmm.trajectory, rmm.itv, lambda motion, labels: rmm.build_model(motion).tracker(target=labels)):
        with pytest.raises(rmm.RespMotionError, match="2 labels: 1, 5"):
            job(sliding(), TWO)
    contour = rmm.carry_contours(sliding(), sitk.Cast(TWO, sitk.sitkFloat32))[3]
    np.testing.assert_array_equal(array(contour), ball(MOVING - (0, 0, 12)) + 5 * ball(STILL))
    with pytest.raises(rmm.RespMotionError, match="fractions"):
        rmm.itv(sliding(), GRID.image(0.5 * ball(MOVING)))


def test_segments_keep_their_names_and_may_overlap(scene, logic):
    masks = {"GTV": GRID.image(ball(MOVING)), "Node": GRID.image(ball(MOVING + 2)), "Cord": GRID.image(ball(STILL))}
    segments = add_segmentation(scene, masks, "Structures")
    motion = add_motion(scene, sliding(), "Motion", add_series(scene, sliding().series, "Volumes"))
    table = columns_of(logic.trajectory(motion, segments))
    assert [np.ptp(table["s"][table["label"] == name]) for name in masks] == pytest.approx([12, 12, 0])
    assert list(logic.itv(motion, segments).GetSegmentation().GetSegmentIDs()) == [f"ITV {name}" for name in masks]
    contours = logic.carry_contours(motion, segments).GetNthDataNode(3)
    np.testing.assert_allclose(columns_of(logic.trajectory(motion, contours, label="node"))["s"][0], 3 - 12)


def test_the_grid_grows_where_the_target_leaves_the_scan():
    low = MOVING - (0, 0, 22)
    itv = rmm.itv(sliding(), GRID.image(ball(low)))
    grid = rmm.Grid.of(itv).grown(2, 20)
    assert array(itv).sum() == swept(low, grid).sum()
    assert {array(each).sum() for each in rmm.carry_contours(sliding(), GRID.image(ball(low)))} == {ball(low).sum()}


def test_what_lies_far_from_the_motion_is_refused(tmp_path):
    motion, grid = sliding(), centred_grid((9, 9, 9), (2, 2, 2), centre=(1000, 0, 0))
    far = grid.image(np.ones(grid.shape, np.uint8))
    for job in (
        lambda: rmm.itv(motion, far),
        lambda: rmm.carry_contours(motion, far),
        lambda: rmm.synthesize(motion, image=far),
        lambda: rmm.correct_pet([far] * 4, motion),
        lambda: rmm.move_attenuation(far, motion),
        lambda: motion[1].to_frame(far),
        lambda: rmm.compare_segments(TWO, far),
        lambda: rmm.write_fields(motion, tmp_path, grid=grid),
    ):
        with pytest.raises(rmm.RespMotionError, match="frame of reference"):
            job()
