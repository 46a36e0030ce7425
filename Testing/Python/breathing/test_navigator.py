import numpy as np
import pytest
import SimpleITK as sitk
from real_breathing import VESSELS, cine_with_vessel, navigator_agreement
from support import array

import RespMotionModelLib as rmm


@pytest.mark.parametrize("orientation", ["LPS", "RAI", "SPR"])
def test_the_navigator_follows_the_true_breathing(case, orientation):
    navigator = rmm.diaphragm_navigator(rmm.Series(sitk.DICOMOrient(frame, orientation) for frame in case.series))
    truth = np.array([-case.phantom.move_points(navigator.point, 0, time)[2] for time in case.times])
    assert np.corrcoef(navigator.depth, truth)[0, 1] > 0.97
    assert truth[navigator.end_exhale] < truth.min() + 1
    assert 0.7 < np.ptp(navigator.depth) / np.ptp(truth) < 1.4


def test_an_axial_cine_is_followed_at_the_chest_wall(case):
    times = np.arange(0, 8, 0.3)
    cine = case.phantom.series(times, grid=case.phantom.plane("axial", through=(0, 0, -150)))
    assert np.corrcoef(rmm.diaphragm_navigator(cine).depth, case.phantom.breathing.depth(times))[0, 1] > 0.8


def test_a_beam_outside_the_frames_is_refused(case):
    with pytest.raises(rmm.RespMotionError, match="within the frames"):
        rmm.diaphragm_navigator(case.series, point=(0, 0, 900))


def test_an_axial_cine_through_the_dome_is_not_turned_over_by_its_rim():
    phantom, times = rmm.Phantom(seed=2), np.arange(0, 8, 0.4)
    for height in (-45, -30, -15):
        cine = phantom.series(times, grid=phantom.plane("axial", through=(0, 0, height)).coarsened(3))
        assert np.corrcoef(rmm.diaphragm_navigator(cine).depth, phantom.breathing.depth(times))[0, 1] > 0.8


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("name", VESSELS)
def test_every_stretch_of_a_real_cine_follows_a_vessel_and_finds_end_exhale(name):
    cine, vessel = cine_with_vessel(name)
    stretches = [(0, len(cine)), (110, min(300, len(cine) - 110)), *((n, 100) for n in range(0, len(cine) - 99, 66))]
    for stretch in stretches:
        r, below = navigator_agreement(cine, vessel, *stretch)
        assert r > 0.95, stretch
        assert below < 1, stretch


@pytest.mark.parametrize("name", ["liver-mri/subject19", "liver-mri/subject26", "thorax-ct-pair"])
def test_exhale_is_found_among_two_or_three_real_volumes_even_if_the_header_is_upside_down(data, name):
    frames = list(rmm.read_series(data / name))[::-1]
    grid = rmm.Grid.of(frames[0])
    turned = rmm.Grid(grid.size, grid.spacing, grid.origin, np.diag([1, 1, -1]) @ grid.axes)
    for series in (frames, [turned.image(array(frame)) for frame in frames]):
        navigator = rmm.diaphragm_navigator(rmm.Series(series))
        assert (navigator.end_exhale, navigator.lost) == (len(frames) - 1, ())


SPOILERS = {
    "upside down": lambda voxels: voxels[::-1].copy(),
    "noise": lambda voxels: np.random.default_rng(0).integers(0, 600, voxels.shape).astype(voxels.dtype),
    "shifted": lambda voxels: np.roll(voxels, 6, axis=0),
}


@pytest.mark.parametrize(("fault", "count"), [("upside down", 3), ("noise", 3), *((fault, 10) for fault in SPOILERS)])
def test_a_bad_frame_is_named_and_is_not_end_exhale(case, fault, count):
    frames = list(case.series[:count])
    frames[1] = case.series.grid.image(SPOILERS[fault](array(frames[1])))
    navigator = rmm.diaphragm_navigator(rmm.Series(frames))
    truth = np.array([-case.phantom.move_points(navigator.point, 0, time)[2] for time in case.times[:count]])
    assert navigator.lost == (1,)
    assert navigator.end_exhale != 1
    assert truth[navigator.end_exhale] < np.delete(truth, 1).min() + 1


def test_one_deep_breath_is_measured_and_not_lost(case, deep):
    navigator = rmm.diaphragm_navigator(rmm.Series([*case.series, deep.image(3.0)]))
    assert (navigator.end_inhale, navigator.lost) == (len(case.series), ())
