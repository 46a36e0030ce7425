import numpy as np
import pytest
import SimpleITK as sitk
from support import SMALL, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.tracking.applicability import PaperRule


def run(case, model, phantom, times, **options):
    estimates = model.tracker(**options).track(phantom.series(times, grid=phantom.plane(), contrast="navigator"))
    errors = np.array([case.errors(estimate, estimate.time, phantom).mean() for estimate in estimates])
    return (
        errors,
        np.array([estimate.applicable for estimate in estimates]),
        np.array([estimate.uncertainty for estimate in estimates]),
    )


@pytest.mark.parametrize("rate", [1, 8])
def test_trained_breathing_raises_no_alarm_at_any_rate(case, model, rate):
    assert run(case, model, case.phantom, 30 + np.arange(60) / rate)[1].all()


def test_deep_breaths_are_flagged_from_the_first_frame_and_never_learned(case, model):
    deep = rmm.Phantom(SMALL, breathing=rmm.Breathing("deep", seed=1, scale=1.15), seed=5)
    errors, applicable, uncertainty = run(case, model, deep, [3.0] * 30 + list(np.arange(3, 20, 0.3)))
    assert errors[0] > 3
    assert not applicable[errors > 3].any()
    assert applicable[errors < 1.2].all()
    assert np.corrcoef(errors, uncertainty)[0, 1] > 0.9


def test_adding_deep_volumes_ends_the_alarm(case, model, deep):
    updated = model.updated(deep.series(np.arange(0.5, 13, 1.1)))
    assert len(updated.weights) == len(model.weights) + 12
    before, after = (run(case, each, deep, [2.7, 3.0]) for each in (model, updated))
    assert after[0].mean() < 0.85 * before[0].mean()
    assert after[1].all()
    assert not before[1].any()


def test_the_papers_rule_flags_one_very_low_value_or_three_rather_low():
    def accepted(values):
        rule = PaperRule()
        return [rule.accepts(value) for value in [0.89, 0.91] * 50 + values][-len(values) :]

    assert accepted([0.86, 0.9]) == [False, True]
    assert accepted([0.885] * 3) == [True, True, False]


def test_the_papers_rule_can_be_chosen(case, model):
    slices = [case.navigator(time) for time in np.arange(30, 36, 0.5)]
    noisy = sitk.AdditiveGaussianNoise(slices[0], 400, seed=1)
    for options, verdict in (({"rule": "paper"}, False), ({"tolerance": 5}, True)):
        estimates = model.tracker(**options).track(rmm.Series([*slices, noisy]))
        assert estimates[-1].applicable == verdict


def test_a_shift_of_the_patient_is_followed_and_reported(case, model):
    shift, image = np.array([3.0, 0, -4]), sitk.Image(case.navigator(31))
    image.SetOrigin((image.GetOrigin() + shift).tolist())
    truth = case.phantom.move_points(case.points, case.rest, 31) + shift
    estimate = model.tracker().update(image)
    assert distances(estimate.drift, shift) < 1
    assert distances(estimate.deformation.move_points(case.points), truth).mean() < 1.4
    assert np.linalg.norm(model.tracker(drift=False).update(image).drift) < 0.01


def test_a_fit_for_a_target_follows_it_when_the_rest_moves_otherwise(case, model):
    grid, times = case.phantom.plane(), (0.0, 1.6)
    near = distances(grid.points(), case.points[-1]) < 70
    image = grid.image(np.where(near, *(sitk.GetArrayFromImage(case.navigator(time)) for time in times)))
    for_all, for_target = (
        case.errors(model.tracker(target=target).update(image), times[0])[-1] for target in (None, case.points[-1])
    )
    assert for_target < 0.5 * for_all


def test_several_planes_at_once_or_in_turn_pin_the_motion_down_better(case, model):
    weak = case.phantom.image(31, grid=case.phantom.plane("axial", through=(0, 0, 150)))
    alone, together = model.tracker().update(weak), model.tracker().update([weak, case.navigator(31, "sagittal")])
    tracker = model.tracker()
    tracker.update(case.navigator(30.95, "sagittal"), 30.95)
    in_turn = tracker.update(weak, 31)
    for estimate in (together, in_turn):
        assert case.errors(estimate, 31).mean() < case.errors(alone, 31).mean()
