import numpy as np
import pytest
from support import array, centred_grid, distances

import RespMotionModelLib as rmm


def centre(mask):
    return rmm.Grid.of(mask).points()[array(mask) > 0].mean(axis=0)


@pytest.fixture(scope="module")
def lesion(case):
    """On a grid that is cropped tightly, as Slicer's segments are."""
    return case.phantom.mask("lesion", case.rest, grid=centred_grid((16, 16, 16), (1, 1, 1), centre=case.points[-1]))


def test_contours_and_the_trajectory_follow_the_lesion_out_of_its_cropped_grid(case, lesion):
    truth, frame = [case.phantom.lesion(time) for time in case.times], case.motion.reference_index
    assert (
        distances([centre(mask) for mask in rmm.carry_contours(case.motion, lesion, drawn_on=frame)], truth).mean() < 1
    )
    np.testing.assert_allclose(
        rmm.trajectory(case.motion, lesion, drawn_on=frame).amplitude, np.ptp(truth, axis=0), atol=1.5
    )


def test_the_itv_is_the_union_of_the_true_lesions(respmotion, case, lesion, tmp_path):
    rmm.save_motion(case.motion, tmp_path / "motion.npz")
    rmm.write_image(lesion, tmp_path / "gtv.nrrd")
    respmotion(
        "export",
        "itv",
        tmp_path / "motion.npz",
        "--labels",
        tmp_path / "gtv.nrrd",
        "--drawn-on",
        case.motion.reference_index,
        "-o",
        tmp_path / "out",
    )
    found = rmm.read_image(tmp_path / "out" / "itv.nii.gz")
    grid = rmm.Grid.of(found)
    truth = np.any([array(case.phantom.mask("lesion", time, grid=grid)) for time in case.times], axis=0)
    assert rmm.dice(found, grid.image(truth.astype(np.uint8))) > 0.88


def test_the_mid_position_and_the_combined_images(case):
    image, mean = rmm.mid_position(case.motion)
    assert (
        distances(mean.move_points(case.points[-1]), np.mean([case.phantom.lesion(t) for t in case.times], axis=0)) < 1
    )
    middling = case.series[
        int(np.argmin(np.abs((depth := case.phantom.breathing.depth(case.times - 0.2)) - depth.mean())))
    ]
    assert rmm.ncc(image, middling) > rmm.ncc(case.motion.reference, middling)
    frames = [array(frame) for frame in case.series]
    np.testing.assert_allclose(array(rmm.average_image(case.series)), np.mean(frames, axis=0), rtol=1e-5)
    np.testing.assert_array_equal(array(rmm.maximum_image(case.series)), np.max(frames, axis=0))
