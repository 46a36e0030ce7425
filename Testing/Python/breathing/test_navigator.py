import numpy as np
import pytest
import SimpleITK as sitk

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
