import numpy as np
import pytest
from support import centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.model.techniques import TECHNIQUES, Training

GRID = centred_grid((5, 5, 5), (200, 200, 200))  # so wide that random fields do not fold
SHAPES = np.random.default_rng(0).normal(size=(3, *GRID.shape, 3))
SIGNAL = 10 * np.sin(0.45 * np.arange(40)) ** 2


def motion_of(amounts):
    return rmm.Motion(
        np.tensordot(np.transpose(amounts), SHAPES, 1), GRID, GRID.image(np.ones(GRID.shape)), 0, times=range(40)
    )


def test_the_average_cycle_recovers_a_quadratic_loop_that_closes_at_its_ends():
    depth, inhaling = SIGNAL / SIGNAL.max(), np.r_[True, np.diff(SIGNAL) > 0]
    motion = motion_of([depth, depth * (1 - depth) * inhaling, depth * (1 - depth) * ~inhaling])
    technique = rmm.build_technique(motion, "cycle-surrogate", surrogate=SIGNAL)
    for frame in (5, 9, 20):
        np.testing.assert_allclose(
            technique.estimate(surrogate=SIGNAL[: frame + 1]).field, motion.fields[frame], atol=1e-4
        )
    top = SIGNAL.max()
    np.testing.assert_allclose(
        *(technique.estimate(surrogate=[0, before, top]).field for before in (0, 2 * top)), atol=1e-4
    )


def test_surrogate_driven_pca_agrees_with_least_squares():
    motion = motion_of([SIGNAL, 0.3 * np.roll(SIGNAL, 2), np.random.default_rng(1).normal(0, 0.2, 40)])
    inputs = np.c_[np.ones(38), SIGNAL[2:], SIGNAL[:-2]]
    expected = [1, 7, 2] @ np.linalg.lstsq(inputs, motion.fields[2:].reshape(38, -1), rcond=None)[0]
    technique = rmm.build_technique(motion, "pca-surrogate", surrogate=rmm.Trace(range(40), 100 * SIGNAL))
    np.testing.assert_allclose(technique.estimate(surrogate=[200, 0, 700]).field.ravel(), expected, atol=0.02)


@pytest.mark.parametrize("name", TECHNIQUES)
def test_a_frame_that_is_left_out_does_not_shape_the_model(case, name):
    motion, frame = case.motion, 7 if case.motion.reference_index != 7 else 8
    spoiled = rmm.Motion(motion.fields.copy(), motion.grid, motion.reference, motion.reference_index)
    spoiled.fields[frame] = 30 * np.random.default_rng(0).normal(size=motion.fields[0].shape)
    signal = case.phantom.breathing.depth(case.times)
    others = [n for n in range(len(motion)) if n != frame]
    inputs = case.navigator(case.times[frame]), signal[: frame + 1]
    first, second = (Training(each, signal).technique(name, others).estimate(*inputs) for each in (motion, spoiled))
    np.testing.assert_allclose(first.field, second.field, atol=0.02)
    assert case.errors(first, case.times[frame]).mean() < 2


def test_a_technique_asks_for_what_drives_it(case):
    for name, message in (("pca-image", "image="), ("cycle-surrogate", "surrogate=")):
        with pytest.raises(rmm.RespMotionError, match=message):
            rmm.build_technique(case.motion, name).estimate()


@pytest.mark.parametrize("name", ["cycle-surrogate", "pca-surrogate"])
@pytest.mark.parametrize("values", [[5, 8, 100], [3, 3, -40], 0.25 * SIGNAL + 2, [1, np.nan, 3]])
def test_a_surrogate_unlike_the_one_learned_is_refused(name, values):
    technique = rmm.build_technique(motion_of([SIGNAL, 0 * SIGNAL, 0 * SIGNAL]), name, surrogate=SIGNAL)
    technique.estimate(surrogate=1.1 * SIGNAL)
    with pytest.raises(rmm.RespMotionError, match="surrogate"):
        technique.estimate(surrogate=values)
