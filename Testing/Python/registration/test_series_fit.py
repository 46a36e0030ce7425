import numpy as np
import pytest
from support import SMALL, array, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.core.images import voxels_of
from RespMotionModelLib.registration.engine import Registration
from RespMotionModelLib.registration.modes import Modes


@pytest.fixture(scope="module")
def learned(case):
    """A registration to the case's reference, and the modes of its first breath."""
    reference, grid = voxels_of(case.motion.reference), case.series.grid
    registration = Registration(reference, grid)
    coarse_fits = [registration.coarse_fit(case.series.voxels(frame)) for frame in range(5)]
    for coarse_fit in coarse_fits:
        registration.finish(coarse_fit)
    return registration, Modes([coarse_fit.field for coarse_fit in coarse_fits], registration.levels)


def test_a_series_is_more_accurate_than_its_pairs():
    phantom = rmm.Phantom(SMALL, seed=6, noise=2)
    series, points = phantom.series(0.9 * np.arange(14)).loaded(), phantom.points("lungs", time=0)
    truth = [phantom.move_points(points, 0, time) for time in series.times[1:]]
    together = [deformation.move_points(points) for deformation in rmm.register(series, 0)[1:]]
    apart = [rmm.register([series[0], frame], 0)[1].move_points(points) for frame in series[1:]]
    assert distances(together, truth).mean() < distances(apart, truth).mean()


@pytest.mark.parametrize(("time", "from_rest"), [(1.5, False), (3.0, True)])
def test_the_modes_lose_nothing_and_leave_a_far_deeper_breath_alone(case, learned, deep, time, from_rest):
    registration, modes = learned
    voxels = voxels_of(deep.image(time))
    coarse_fit = registration.coarse_fit(voxels, modes)
    found, plain = (
        case.errors(rmm.Deformation(field, registration.nodes), time, deep).mean()
        for field in (registration.finish(coarse_fit), registration.fit(voxels))
    )
    assert coarse_fit.from_rest == from_rest
    assert found < 1.1 * plain


@pytest.mark.parametrize("voxels", [1, 3])
def test_a_patient_who_shifts_is_followed(case, learned, voxels):
    registration, modes = learned
    shifted = np.roll(array(case.series[10]), voxels, axis=2).astype(np.float32)
    deformation = rmm.Deformation(registration.finish(registration.coarse_fit(shifted, modes)), registration.nodes)
    truth = case.phantom.move_points(case.points, case.rest, case.times[10]) + np.array([5 * voxels, 0, 0])
    assert distances(deformation.move_points(case.points), truth).mean() < 1.5


def test_a_region_smaller_than_the_coarse_voxels_and_still_frames_give_finite_fields(case):
    lesion = case.phantom.lesion(case.rest)
    assert np.isfinite(rmm.register(case.series[:10], 0, roi=[lesion, lesion + 1]).fields).all()
    assert np.abs(rmm.register([case.series[0]] * 10, 0).fields).mean() < 0.1
