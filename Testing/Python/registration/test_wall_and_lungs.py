import numpy as np
import pytest
import scipy.ndimage
import SimpleITK as sitk
from sliding import phantom_slide, real_slide, with_streaks
from stitching import phantom_phases
from support import SMALL, array, distances
from vessel_points import vessel_points

import RespMotionModelLib as rmm
from RespMotionModelLib.core.body import find_body
from RespMotionModelLib.registration.pyramid import scaled
from RespMotionModelLib.registration.streaks import StreakFinder

DEEP = rmm.Phantom(breathing=rmm.Breathing("deep", seed=11), seed=11)


@pytest.fixture(scope="module")
def deep_breath():
    slide = phantom_slide(DEEP)
    return slide, rmm.register(slide.frames, 0)[1]


def test_both_sides_of_the_wall_are_followed_in_a_deep_breath(deep_breath):
    slide, found = deep_breath
    assert slide.errors(lambda points: points)[0] > 15
    assert max(slide.errors(found.move_points)) < 2.5


def test_lesions_beside_the_pleura_move_with_the_lung(deep_breath):
    assert distances(deep_breath[1].move_points(DEEP.lung_lesions(0)), DEEP.lung_lesions(3)).max() < 3


def test_the_inverse_agrees_across_the_slide(deep_breath):
    slide, found = deep_breath
    for start, end in (slide.inside, slide.outside):
        assert distances(found.inverse.move_points(end), start).mean() < 3


@pytest.mark.usefixtures("data")
def test_real_organs_slide_along_real_ribs():
    slide = real_slide((3, 3, 3))
    assert max(slide.errors(rmm.register(slide.frames, 0)[1].move_points)) < 2.5


def test_the_wall_follows_a_shift_of_the_whole_patient():
    phantom, shift = rmm.Phantom(SMALL), np.array([2.0, 3.0, 12.0])
    behind = rmm.Grid(SMALL, phantom.grid.spacing, phantom.grid.origin - shift)
    frames = [phantom.image(0), phantom.grid.image(array(phantom.image(0, grid=behind)))]
    points = phantom.points("body", time=0)
    assert np.percentile(distances(rmm.register(frames, 0)[1].move_points(points), points + shift), 95) < 2


@pytest.mark.parametrize("order", ["RAI", "ASL"])
def test_metal_streaks_are_not_taken_for_motion(order):
    phantom = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"))
    clean, points = list(phantom.series([0, 2.1], contrast="ct")), phantom.points("lungs", time=0)
    streaked = [with_streaks(frame, turn, slice(58, 62)) for frame, turn in zip(clean, (0, 2), strict=True)]
    usual, found = (
        rmm.register([sitk.DICOMOrient(frame, order) for frame in frames], 0)[1].move_points(points)
        for frames in (clean, streaked)
    )
    assert np.percentile(distances(found, usual), 95) < 2


def test_streaks_are_found_in_real_ct_and_only_where_they_are(data):
    ct = sitk.BinShrink(sitk.ReadImage(data / "thorax-ct.nrrd"), (2, 2, 2))
    grid = rmm.Grid.of(ct)
    finder = StreakFinder(grid, find_body(array(ct), grid))
    assert not finder.streaked(scaled(array(ct), grid)).any()
    assert np.flatnonzero(finder.streaked(scaled(array(with_streaks(ct, 0, slice(26, 30))), grid))).tolist() == [
        26,
        27,
        28,
        29,
    ]


def test_vessel_points_recover_a_known_shift(data):
    ct = sitk.ReadImage(data / "thorax-ct.nrrd", sitk.sitkFloat32)[50:125, :170, 55:70]
    grid, steps = rmm.Grid.of(ct), np.array([1.3, -0.6, 0.4])
    start, end = vessel_points(ct, grid.image(scipy.ndimage.shift(array(ct), steps, mode="nearest")))
    assert len(start) > 5
    assert np.median(distances(end - start, steps[::-1] * grid.spacing)) < min(grid.spacing) / 8


def test_skin_at_the_edge_of_the_view_is_not_flung_out_of_it():
    series = phantom_phases("depth", 41)[0]
    assert np.abs(rmm.register(series, 0).fields[:, :, :2, :, 1]).max() < 12  # it moves by up to 8 mm
