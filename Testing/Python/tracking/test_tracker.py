import numpy as np
import pytest
from support import OBLIQUE, array, centred_grid, gain_on_other_plane

import RespMotionModelLib as rmm

UNSEEN = np.arange(30, 38, 0.4)


@pytest.mark.parametrize("plane", ["coronal", "sagittal", "axial", "oblique"])
def test_unseen_breaths_are_recovered_from_a_slice_of_another_contrast(case, model, plane):
    grid = (
        centred_grid((180, 180, 1), (2.2, 2.2, 8), OBLIQUE, (-40, 0, -30))
        if plane == "oblique"
        else case.phantom.plane(plane)
    )
    estimates = model.tracker().track(case.phantom.series(UNSEEN, grid=grid, contrast="navigator"))
    assert np.mean([case.errors(estimate.deformation, estimate.time) for estimate in estimates]) < 1.4
    assert all(estimate.applicable and estimate.ncc > 0.6 for estimate in estimates)


def test_reversed_contrast_is_no_obstacle(case, model):
    assert case.errors(model.tracker().update(1000 - case.navigator(2.0)), 2.0).mean() < 2


def test_it_recovers_from_jumps_and_bad_frames(case, model):
    inhale, tracker = UNSEEN[np.argmax(case.phantom.breathing.depth(UNSEEN))], model.tracker()
    good = case.navigator(inhale)
    grid, cold = rmm.Grid.of(good), model.tracker().update(good)
    for bad in (np.zeros(grid.shape), np.random.default_rng(0).random(grid.shape), array(good)[::-1]):
        tracker.update(case.navigator(0))
        assert not tracker.update(grid.image(bad)).applicable
        estimate = tracker.update(good)
        assert estimate.applicable
        assert np.linalg.norm(estimate.weights - cold.weights) < 0.3


def test_moving_points_directly_equals_the_deformation(case, model):
    estimate = model.tracker().update(case.navigator(2.0))
    np.testing.assert_allclose(
        estimate.move_points(case.points), estimate.deformation.move_points(case.points), atol=1e-4
    )


def test_slices_that_cannot_be_used_are_errors(case, model):
    beside, grid = case.navigator(0), case.phantom.plane()
    beside.SetOrigin(np.add(beside.GetOrigin(), (0, 400, 0)).tolist())
    for image, message in [
        (beside, "model's volume"),
        (case.series[0], "found a volume"),
        (grid.image(np.full(grid.shape, np.nan)), "NaN"),
    ]:
        with pytest.raises(rmm.RespMotionError, match=message):
            model.tracker().update(image)


def test_a_model_of_one_plane_refuses_other_planes(case):
    model = rmm.build_model(rmm.register(case.phantom.series([0, 1, 2], grid=case.phantom.plane("sagittal")), 0))
    for grid in (case.phantom.plane("coronal"), case.phantom.plane("sagittal", through=(0, 0, 0))):
        with pytest.raises(rmm.RespMotionError, match="none of the planes"):
            model.tracker().update(case.phantom.image(0, grid=grid))


def test_one_real_lung_plane_recovers_the_other(data):
    assert gain_on_other_plane(rmm.read_series(data / "lung-two-planes.nii.gz"), driver=1, step=4) >= 0.8
