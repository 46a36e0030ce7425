from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import unsorted
from hypothesis import given, strategies as st
from support import OBLIQUE, array, distances, liver_case, ncc

import RespMotionModelLib as rmm
from RespMotionModelLib.fitting.acquisition import Acquisition
from RespMotionModelLib.fitting.patches import patches_of
from RespMotionModelLib.phantom.acquisitions import multi_slice_cine

PHANTOM = rmm.Phantom(seed=7)
DOMES = rmm.Grid((72, 52, 10), (4.5, 4.5, 5), (-160, -115, -50))
BAD = [31, 77]


@pytest.fixture(scope="module")
def scan():
    return unsorted.phantom_scan(PHANTOM, unsorted.sweeps(10, 17, 4.5))


@pytest.fixture(scope="module")
def fitted(scan):
    """Two of its slices are spoilt."""
    images = list(scan.slices)
    for number, spoilt in zip(
        BAD, (array(images[31])[::-1], np.random.default_rng(0).random(array(images[0]).shape) * 500), strict=True
    ):
        images[number] = rmm.Grid.of(images[number]).image(np.ascontiguousarray(spoilt))
    return rmm.fit_model(rmm.Series(images, scan.slices.times))


def test_sweeps_give_the_motion_without_a_surrogate_and_spoilt_slices_are_listed(scan, fitted):
    assert scan.scatter(fitted).mean() < 0.3 * scan.uncorrected
    assert fitted.fit.unexplained == BAD
    assert fitted.fit.corrected < 0.6 * fitted.fit.uncorrected
    assert PHANTOM.breathing.depth(scan.slices.times[fitted.reference_index]) < 2


def test_the_model_is_saved_tracks_and_sounds_the_alarm(scan, fitted, tmp_path):
    fitted.save(tmp_path / "model.npz")
    model, plane = rmm.load_model(tmp_path / "model.npz"), PHANTOM.plane("sagittal")
    target = PHANTOM.lesion(scan.slices.times[model.reference_index])
    track = rmm.track(model, PHANTOM.series(times := 70 + 0.5 * np.arange(8), grid=plane), target=target)
    assert track.applicable.all()
    assert distances(track.positions, [*map(PHANTOM.lesion, times)]).mean() < 1.5
    assert not model.tracker().update(plane.image(array(PHANTOM.image(70, grid=plane))[::-1])).applicable


def test_volumes_of_a_moment_and_of_the_mean_breath_are_the_phantoms(scan, fitted):
    times, grid = scan.slices.times, fitted.fit.box
    deepest = int(np.argmax(PHANTOM.breathing.depth(times)))
    truth = PHANTOM.without_noise().image(times[deepest], grid=grid)
    volumes = rmm.model_volumes(fitted, grid=grid)
    assert 1 - ncc(volumes[deepest], truth) < 0.3 * (1 - ncc(volumes[fitted.reference_index], truth))
    mean = rmm.Phantom(breathing=unsorted.MeanBreath(PHANTOM.breathing, times), seed=7, noise=0)
    phases, truths = (
        rmm.model_phases(fitted, 4, times=times, grid=grid),
        mean.series(np.arange(4) / 4 + 0.04, grid=grid).loaded(),
    )
    assert [np.argmax([ncc(phase, each) for each in truths]) for phase in phases] == [0, 1, 2, 3]


def test_crossing_slices_in_any_order_and_orientation_give_a_sharper_volume_than_any_of_them():
    scan = unsorted.phantom_scan(PHANTOM, unsorted.crossing(160, 4.5))
    order, times = np.random.default_rng(0).permutation(160), scan.slices.times

    def turned(image, rotation):
        grid = rmm.Grid.of(image)
        return replace(
            grid, origin=tuple(rotation @ grid.origin), direction=tuple((rotation @ grid.axes).ravel())
        ).image(array(image))

    slices = rmm.Series([turned(image, OBLIQUE) for image in scan.slices], times).select(order)
    model = rmm.fit_model(slices, unsorted.noisy_surrogates(PHANTOM, times)[order] * (-3, 50))
    assert unsorted.Scan(slices, scan.truth[order] @ OBLIQUE.T).scatter(model).mean() < 0.4 * scan.uncorrected
    model.reference = turned(model.reference, OBLIQUE.T)
    assert max(unsorted.thickness_across(model, PHANTOM, times[order], axis) for axis in (0, 2)) < 9


def test_slabs_with_a_trace_give_the_motion_through_them():
    slabs = [rmm.Grid((64, 48, 4), (5, 5, 5), (-158, -118, -100 + 20 * n)) for n in range(7) for _ in range(12)]
    times = 1 + 0.4 * np.arange(84) + np.arange(7).repeat(12)
    scan, fine = unsorted.phantom_scan(PHANTOM, slabs, times), np.arange(0, 45, 0.04)
    model = rmm.fit_model(scan.slices, rmm.Trace(fine, PHANTOM.breathing.depth(fine)))
    assert len(model.weights) == 84
    assert scan.scatter(model).mean() < 0.4 * scan.uncorrected


def test_a_real_liver_that_breathes_by_a_real_trace_is_followed(data):
    pair = liver_case(26)[0].select([0, 2]).loaded()
    planes = [plane.coarsened(4) for plane in unsorted.sweeps_through(pair.grid, "sagittal", 10)]
    scan = unsorted.real_scan(
        pair, unsorted.real_depths(rmm.read_trace(data / "traces" / "rpm.vxp"), len(planes)), planes
    )
    assert scan.scatter(rmm.fit_model(scan.slices)).mean() < 0.4 * scan.uncorrected


def test_slices_that_cannot_settle_the_motion_are_refused(scan):
    with pytest.raises(rmm.RespMotionError, match=r"fewer than 3 of them\. Give a surrogate"):
        rmm.fit_model(scan.slices[:34])
    planes = unsorted.sweeps(8, 6, 6)
    still = [sitk.AdditiveGaussianNoise(PHANTOM.image(0, grid=plane), 20, seed=n + 1) for n, plane in enumerate(planes)]
    with pytest.raises(rmm.RespMotionError, match=r"cannot settle|no motion"):
        rmm.fit_model(still)


def test_sweeps_in_time_with_the_breathing_and_a_surrogate_of_noise_are_refused():
    phantom = rmm.Phantom(seed=18)
    scan = unsorted.phantom_scan(phantom, unsorted.sweeps(8, 13, 4.5))
    depths = phantom.breathing.depth(scan.slices.times)
    assert depths.reshape(8, 13).var(axis=0).mean() < 0.2 * depths.var()
    with pytest.raises(rmm.RespMotionError, match="keep time"):
        rmm.fit_model(scan.slices)
    with pytest.raises(rmm.RespMotionError, match="surrogate explains only"):
        rmm.fit_model(scan.slices, np.random.default_rng(0).random(len(depths)))


@pytest.mark.parametrize(
    ("frames", "surrogate", "message"),
    [
        (slice(0, 5), None, "at least 12"),
        (slice(0, None, 14), np.arange(3), "a row for each of the 13"),
        (slice(0, 20), np.ones(20), "never changes"),
        ([0, 17] * 7, None, "different times"),
    ],
)
def test_too_little_input_is_refused_by_its_cause(scan, frames, surrogate, message):
    with pytest.raises(rmm.RespMotionError, match=message):
        rmm.fit_model(scan.slices.select(np.arange(len(scan.slices))[frames]), surrogate)


@given(st.integers(0, 99))
def test_spreading_is_the_transpose_of_gathering(scan, seed):
    acquisition, random = Acquisition(scan.slices[:12]), np.random.default_rng(seed)
    volume, patch = acquisition.volume(9), patches_of(acquisition, 9)[0]
    patch.sources += random.normal(0, 5, patch.sources.shape)
    voxels, sums = random.random(volume.shape, np.float32), np.zeros((*volume.shape, 1), np.float32)
    seen = patch.gathered(voxels, volume, 0.4)
    values = random.standard_normal(seen.shape).astype(np.float32)
    patch.spread(values[None], sums, volume, 0.4)
    assert np.vdot(sums, voxels) == pytest.approx(np.vdot(values, seen), abs=0.01)


@pytest.mark.parametrize(("method", "other"), [([], "model.npz"), (["--method", "polynomial"], "motion.npz")])
def test_the_command_synthesises_from_slices_by_the_fit_unless_a_method_is_named(respmotion, tmp_path, method, other):
    for number, image in enumerate(multi_slice_cine(PHANTOM, DOMES, frames=16)):
        rmm.write_image(image, tmp_path / "slices" / f"{number}.nrrd")
    respmotion("synthesize", tmp_path / "slices", "--frame-time", 0.34, *method, "-o", tmp_path / "out")
    phases = rmm.read_series(tmp_path / "out" / "synthetic.seq.nrrd")
    assert (tmp_path / "out" / other).exists()
    assert array(phases[0]).mean() < 0.95 * array(phases[5]).mean()  # breathing in brings the lungs down
