"""No estimate is wrong and yet applicable, whatever happens to the patient or the stream."""

import disturbances as disturb
import numpy as np
import pytest
from support import array, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.core.kernels.jacobian import jacobian, unfolded
from RespMotionModelLib.io.tables import write_table

TIMES = 30 + 0.4 * np.arange(12)


@pytest.fixture(scope="module")
def subjects(case, model):
    return {
        plane: disturb.phantom_subject(case.phantom, model, case.rest, plane, TIMES)
        for plane in ("coronal", "sagittal")
    }


@pytest.fixture(scope="module")
def cines(data):  # noqa: ARG001
    return disturb.real_cines(range(150, 186, 3))


def check(subject, other, with_target):
    for kind, runs in disturb.all_of(subject, other):
        if kind == "target alone" and not with_target:
            continue
        results = (disturb.tracked(subject, run, with_target=with_target) for run in runs)
        errors, applicable, _ = map(np.concatenate, zip(*results, strict=True))
        assert np.mean(applicable & (errors > 3)) <= 0.05, kind
        if kind.startswith(("calm", "shift", "target")):
            assert np.mean(applicable & (errors < 3)) >= (0.98 if kind == "calm" else 0.8), kind


@pytest.mark.parametrize(
    ("plane", "other", "with_target"), [("coronal", "sagittal", False), ("sagittal", "coronal", True)]
)
def test_each_disturbance_of_the_phantom_is_followed_or_flagged(subjects, plane, other, with_target):
    check(subjects[plane], subjects[other], with_target)


@pytest.mark.parametrize("with_target", [False, True])
def test_each_disturbance_of_real_cine_is_followed_or_flagged(cines, with_target):
    check(*cines.values(), with_target)


def test_an_estimate_says_why_the_alarm_sounded(subjects):
    subject, other = subjects.values()
    runs = {"mirrored": disturb.mirrored(subject), "same as the last": disturb.frozen(subject)}
    for words, (slices, _) in {**runs, "not look like": disturb.another_person(subject, other)}.items():
        estimates = subject.model.tracker().track(rmm.Series(map(subject.grid.image, slices), TIMES))
        assert words in estimates[-1].reason


def test_the_same_slice_at_the_same_time_is_no_frozen_stream(case, model):
    tracker, image = model.tracker(), case.navigator(31)
    assert [tracker.update(image, time).applicable for time in (31, 31, 31.2)] == [True, True, False]


def test_a_target_is_seen_only_in_slices_that_pass_through_it(case, model):
    beside = case.phantom.image(31, grid=case.phantom.plane(through=(0, 50, 0)))
    tracker = model.tracker(target=case.points[-1])
    assert [tracker.update(image).seen for image in (beside, case.navigator(31))] == [False, True]


def test_a_shifted_target_takes_its_surroundings_along_in_the_field_and_keeps_its_shift_out_of_sight(case, subjects):
    subject, shift = subjects["sagittal"], np.array([0, 0, -8.0])
    (slices, truth), tracker = disturb.target_alone(subject, shift), subject.model.tracker(target=subject.target)
    estimate = tracker.update(subject.grid.image(slices[0]), TIMES[0])
    assert distances(estimate.shift, shift) < 1.5
    assert distances(estimate.deformation.move_points(subject.target), truth[0]) < 1.5
    far = case.points[distances(case.points, subject.target) > 45]
    np.testing.assert_allclose(
        estimate.move_points(far),
        subject.model.deformation(estimate.weights, estimate.drift).move_points(far),
        atol=0.05,
    )
    unseen = tracker.update(case.phantom.image(TIMES[1], grid=case.phantom.plane(through=(0, 50, 0))), TIMES[1])
    assert (unseen.seen, distances(unseen.move_points(subject.target), truth[1]) < 2) == (False, True)


def test_a_stored_track_keeps_the_targets_own_shift_for_pet(case, subjects, tmp_path):
    subject = subjects["sagittal"]
    slices, truth = disturb.target_alone(subject, np.array([0, 0, -8.0]))
    lesion, series = case.phantom.mask("lesion", case.rest), rmm.Series(map(subject.grid.image, slices), TIMES)
    write_table(
        rmm.track(subject.model, series, target=lesion, drawn_on=subject.model.reference_index).table(),
        tmp_path / "t.csv",
    )
    track = rmm.read_track(tmp_path / "t.csv")
    assert 3 < track.radius < 10
    matched = rmm.match_pet(series, subject.model, track, durations=0.01, offset=0)
    assert distances([each.move_points(subject.target) for each in matched.deformations], truth).max() < 2.5


def test_a_place_on_a_plain_edge_is_never_called_seen(data):
    planes = rmm.read_series(data / "lung-two-planes.nii.gz")[:24:2]
    cine = rmm.Series([frame[:, :, :1] for frame in planes], planes.times)
    model = rmm.build_model(rmm.register(cine, 0))
    vessel, dome = (
        rmm.track(model, cine, target=cine.grid.points_at([*pixel, 0])) for pixel in ((141, 194), (159, 202))
    )
    assert (vessel.seen.all(), dome.seen.any()) == (True, False)


def test_a_target_that_was_steady_and_vanishes_sounds_the_alarm(case, model):
    tracker, grid = model.tracker(target=case.points[-1]), case.phantom.plane("sagittal")
    assert all(tracker.update(case.navigator(time, "sagittal"), time).seen for time in 30 + 0.2 * np.arange(14))
    voxels, near = array(case.navigator(33, "sagittal")), distances(grid.points(), case.phantom.lesion(33))
    voxels[near < 13] = np.median(voxels[(near > 10) & (near < 14)])
    estimate = tracker.update(grid.image(voxels), 33)
    assert (estimate.applicable, estimate.reason) == (False, "the target is not where it should be")


def test_a_mix_of_fields_never_folds(model):
    weights = np.sqrt(model.variances) * np.r_[9, np.full(model.mode_count - 1, -12)]
    plain = model.basis.mean + np.tensordot(weights, model.basis.modes, 1).astype(np.float32)
    assert jacobian(plain, model.grid).min() < 0 < jacobian(model.deformation(weights).field, model.grid).min()
    np.testing.assert_array_equal(unfolded(model.basis.mean, model.grid), model.basis.mean)


def test_a_vessel_that_is_bright_in_the_slices_alone_does_not_lure_the_target_unnoticed(case, model):
    plane, start = case.phantom.plane().coarsened(2), case.phantom.lesion(case.rest)
    tracker, lured = model.tracker(target=start), []
    for time in TIMES:
        truth, voxels = case.phantom.lesion(time), array(case.phantom.image(time, grid=plane, contrast="navigator"))
        on_lesion, beside = (distances(plane.points()[..., ::2], truth[::2] + at) for at in ((0, 0), (2, -6)))
        voxels[beside < 5] = 1.3 * voxels[on_lesion < 3].mean()
        estimate = tracker.update(plane.image(voxels), time)
        if distances(estimate.move_points(start), truth) > 3:
            lured.append(estimate.applicable)
    assert lured
    assert np.mean(lured) <= 0.2
