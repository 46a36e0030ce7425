import numpy as np
import pytest
import SimpleITK as sitk
from support import OBLIQUE, SMALL, array, centred_grid, distances, ncc

import RespMotionModelLib as rmm

PHANTOM = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"), seed=2)
INHALE = 2.1
POINTS = PHANTOM.points("lungs", "liver", time=0)
TRUTH = PHANTOM.move_points(POINTS, 0, INHALE)
WHOLE = centred_grid((84, 60, 90), (4, 4, 4))
UPPER, LOWER = WHOLE.cropped((0, 0, 35), WHOLE.size), WHOLE.cropped((0, 0, 0), (84, 60, 60))
TILTED = centred_grid((100, 90, 40), (3, 3, 5), OBLIQUE)


def scans(first, second):
    return [PHANTOM.image(0, grid=first), PHANTOM.image(INHALE, grid=second)]


def error(deformation, first, second):
    """Over the tissue that both scans show."""
    return distances(deformation.move_points(POINTS), TRUTH)[first.contains(POINTS) & second.contains(TRUTH)].mean()


@pytest.mark.parametrize(
    ("grids", "by_hand"),
    [
        ((WHOLE, UPPER), UPPER),
        ((LOWER, UPPER), WHOLE.cropped((0, 0, 35), (84, 60, 60))),
        ((WHOLE, TILTED), TILTED),
        ((TILTED, WHOLE), TILTED),
    ],
)
def test_unequal_scans_do_as_well_as_equal_ones_of_what_both_show(grids, by_hand):
    motion = rmm.register(scans(*grids), 0)
    assert error(motion[1], *grids) < error(rmm.register(scans(by_hand, by_hand), 0)[1], *grids) + 0.2
    assert motion.notes["scores"][1] > 0.9
    assert rmm.Grid.of(motion.reference) == grids[0] == rmm.Grid.of(motion.series[1])


def test_the_frames_of_the_motion_are_whole_and_can_be_reviewed():
    frames = scans(WHOLE, UPPER)
    motion = rmm.register(frames, 0)
    np.testing.assert_allclose(array(motion.series[1])[35:], array(frames[1]), atol=0.01)
    assert ncc(motion.series[1][:, :, :35], PHANTOM.image(INHALE, grid=WHOLE)[:, :, :35]) > 0.8
    assert UPPER.distance_outside(motion.grid.points()[motion.region]).max() < 4
    assert rmm.review_registration(motion).passed
    assert not rmm.review_registration(motion.with_fields(0 * motion.fields)).passed


def test_end_exhale_is_found_in_a_folder(respmotion, tmp_path):
    (tmp_path / "scans").mkdir()
    for number, image in enumerate(scans(WHOLE, LOWER)[::-1]):
        sitk.WriteImage(image, tmp_path / "scans" / f"{number}.nrrd")
    respmotion("register", tmp_path / "scans", "-o", tmp_path / "motion.npz")
    motion = rmm.load_motion(tmp_path / "motion.npz")
    assert motion.reference_index == 1
    assert error(motion[0], WHOLE, LOWER) < 1.5


def test_a_model_learns_from_a_shorter_scan(case, model):
    short = case.phantom.image(31)[:, :, 25:]
    found = model.updated([short]).frame_deformation(len(case.times))
    assert case.errors(found, 31)[rmm.Grid.of(short).contains(case.points)].mean() < 1.5


def test_cines_of_one_plane_may_differ_in_their_view():
    plane = PHANTOM.plane("sagittal")
    inset = 6 * (np.arange(3) != plane.plane_axis)
    moved = rmm.register(scans(plane, plane.cropped(inset, plane.size)), 0)[1].move_points(PHANTOM.lesion(0))
    assert abs(moved[2] - PHANTOM.lesion(INHALE)[2]) < 1.5


@pytest.mark.parametrize("reference", [0, None])
@pytest.mark.parametrize(
    ("grids", "message"),
    [
        ((WHOLE.cropped((0, 0, 0), (84, 60, 30)), UPPER), "overlap in 0%"),
        ((WHOLE.cropped((0, 0, 0), (84, 60, 38)), UPPER), "overlap in 8%"),
        ((PHANTOM.plane("coronal"), PHANTOM.plane("sagittal")), "interleaved planes"),
        ((WHOLE.slice_at(0, 25), WHOLE.slice_at(0, 25.5)), "not show the same planes"),
    ],
)
def test_frames_of_other_places_are_refused(grids, message, reference):
    with pytest.raises(rmm.RespMotionError, match=message):
        rmm.register(scans(*grids), reference)


def test_a_short_scan_that_lies_elsewhere_than_it_says_is_refused():
    frames = scans(WHOLE, UPPER)
    frames[1].SetOrigin(WHOLE.origin)
    with pytest.raises(rmm.RespMotionError, match="same patient in the same place"):
        rmm.register(frames, 0)


def test_a_real_pair_that_is_cut_unequally_keeps_the_motion_of_its_dome(data):
    exhale, inhale = (frame[40:220:2, 60:200:2, :] for frame in rmm.read_series(data / "thorax-ct-pair"))
    points = rmm.Grid.of(exhale).points()[:100][array(exhale)[:100] > -500][::20]
    whole = rmm.register([exhale, inhale], 0)[1].move_points(points)
    cut = rmm.register([exhale[:, :, :100], inhale[:, :, 16:]], 0)[1].move_points(points)
    moving = (distances(whole, points) > 5) & rmm.Grid.of(inhale[:, :, 16:]).contains(whole)
    assert distances(cut, whole)[moving].mean() < 1
