import json

import numpy as np
import pytest
import scipy.ndimage
import SimpleITK as sitk
from support import SMALL, array

import RespMotionModelLib as rmm
from RespMotionModelLib.core.images import voxels_of
from RespMotionModelLib.options import RegisterOptions
from RespMotionModelLib.phantom.acquisitions import stitched_phases
from RespMotionModelLib.registration.engine import Registration
from RespMotionModelLib.registration.series_fit import register_checked

PHANTOM = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"))
RANDOM = np.random.default_rng(0)


def changed(image, change):
    return rmm.Grid.of(image).image(np.ascontiguousarray(change(array(image).astype(np.float32)), np.float32))


SPOILERS = {
    "upside down": lambda voxels: voxels[::-1],
    "mirrored": lambda voxels: voxels[..., ::-1],
    "noise": lambda voxels: RANDOM.random(voxels.shape),
    "shifted up": lambda voxels: scipy.ndimage.shift(voxels, (12, 0, 0), order=0),
    "shifted aside": lambda voxels: np.roll(voxels, 6, axis=2),
}


@pytest.fixture(scope="module")
def good():
    return list(PHANTOM.series([0, 1.2, 2.4]))


@pytest.mark.parametrize("reference", [0, 2])
@pytest.mark.parametrize("kind", SPOILERS)
def test_a_bad_frame_is_refused_by_its_number_also_as_the_reference(good, kind, reference):
    with pytest.raises(rmm.RespMotionError, match=r"^Frame 2 .*--leave-out 2, leave_out=\[2\].*without\(\[2\]\)"):
        rmm.register([*good[:2], changed(good[2], SPOILERS[kind])], reference)


@pytest.mark.parametrize(
    ("size", "contrast", "reference"), [(SMALL, "ct", 0), (SMALL, "ct", 2), ((150, 49, 166), "mri", 0)]
)
def test_a_patient_with_the_same_bones_and_other_vessels_is_refused(size, contrast, reference):
    frames = [rmm.Phantom(size, seed=seed).image(time, contrast=contrast) for seed, time in ((0, 0), (0, 2), (4, 1))]
    with pytest.raises(rmm.RespMotionError, match=r"^Frame 2 .*other fine detail.*--leave-out 2"):
        rmm.register(frames, reference)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
@pytest.mark.parametrize(("subject", "steps"), [(19, (8, 1, 1)), (19, (1, 12, 1)), (26, (11, 1, 1))])
def test_a_breath_that_carries_a_real_livers_vessels_between_the_slices_passes(data, subject, steps, order):
    series = rmm.read_series(data / "liver-mri" / f"subject{subject}")  # an exhale, and two inhales that are alike
    assert len(rmm.register([sitk.Slice(series[index], step=steps) for index in order], 0)) == 3


def test_a_phase_with_many_slabs_from_other_breaths_passes():
    assert len(rmm.register(stitched_phases(seed=2)[0][:8], 0)) == 8


def raised(image, mm):
    """The patient moved towards the head, with the edge repeated."""
    grid = rmm.Grid.of(image)
    steps = np.round(mm * grid.axes[2] / grid.spacing)[::-1]
    return changed(image, lambda voxels: scipy.ndimage.shift(voxels, steps, order=0, mode="nearest"))


@pytest.mark.parametrize(("plane", "mm"), [(None, 40), (None, 25), ("coronal", 60), ("coronal", -60)])
def test_a_shift_is_refused_although_each_rib_matches_another(plane, mm):
    phantom = rmm.Phantom(SMALL)
    exhale, inhale = phantom.series([0, 2], grid=plane and phantom.plane(plane), contrast="ct")
    rmm.register([exhale, inhale], 0)
    with pytest.raises(rmm.RespMotionError, match=r"^Frame 2 .* shifted as a whole"):
        rmm.register([exhale, inhale, raised(inhale, mm)], 0)


def test_a_shift_that_puts_a_real_liver_back_in_its_place_is_refused(data):
    exhale, inhale = rmm.read_series(data / "liver-mri" / "subject26")[:2]
    rmm.register([exhale, inhale], 0)
    with pytest.raises(rmm.RespMotionError, match=r"^Frame 1 .* body wall has moved"):
        rmm.register([exhale, raised(inhale, 25)], 0)


@pytest.mark.parametrize(("name", "mm"), [("regular", -40), ("regular", 60), ("deep-breaths", -40)])
def test_a_shift_of_real_cine_is_refused_although_the_wall_is_expected_to_stay(data, name, mm):
    motion = rmm.register(rmm.read_series(data / f"liver-cine-{name}.nii.gz")[::17])
    inhale = motion.frames[int(np.square(motion.fields).sum(axis=(1, 2, 3, 4)).argmax())]
    with pytest.raises(rmm.RespMotionError, match=r"^Frame 1 "):
        rmm.register([motion.reference, raised(inhale, mm)], 0)


def test_a_deep_breath_that_lifts_the_body_wall_passes_in_a_narrow_view():
    phantom = rmm.Phantom(SMALL, breathing=rmm.Breathing("deep", scale=1.3))
    frames = [frame[30:259, :, :296] for frame in phantom.series([0, 3], grid=phantom.plane("coronal"))]
    for reference in (0, 1):
        rmm.register(frames, reference)


def test_of_two_frames_that_differ_both_are_named(good):
    with pytest.raises(rmm.RespMotionError, match=r"^Frame 1 .* mirrored.* may lie in frame 0"):
        rmm.register([good[0], changed(good[1], SPOILERS["mirrored"])], 0)


def test_several_bad_frames_that_match_each_other_are_outvoted():
    frames = list(PHANTOM.series(0.5 * np.arange(7), grid=PHANTOM.plane("coronal")))
    for index in (1, 3, 4):
        frames[index] = changed(frames[index], SPOILERS["upside down"])
    with pytest.raises(rmm.RespMotionError, match=r"^Frames 1, 3 and 4 .*--leave-out 1 3 4"):
        rmm.register(frames, 3)


def test_a_reference_from_elsewhere_is_never_outvoted(good):
    wrong = rmm.Series(changed(frame, SPOILERS["upside down"]) for frame in good[1:])
    with pytest.raises(rmm.RespMotionError, match=r"^Frames 0 and 1 .* as the model"):
        register_checked(good[0], wrong, RegisterOptions())


def test_checking_changes_no_field_and_the_scores_can_be_stored(good):
    motion, grid = rmm.register(good, 0), PHANTOM.grid
    reference, *others = map(voxels_of, good)
    registration = Registration(reference, grid)
    assert np.array_equal(motion.fields[1:], [registration.fit(voxels) for voxels in others])
    assert not motion.fields[0].any()
    assert min(json.loads(json.dumps(motion.notes))["scores"]) > 0.95


def enhanced(voxels):
    """Tissue of middling brightness takes up so much contrast agent that it outshines its neighbours."""
    top = np.percentile(voxels, 99)
    return voxels + 0.6 * top * np.exp(-(((scipy.ndimage.gaussian_filter(voxels, 1) / top - 0.45) / 0.12) ** 2))


def test_deep_breaths_contrast_flicker_and_noise_pass_and_a_changed_frame_scores_lower(good):
    deep = rmm.Phantom(SMALL, breathing=rmm.Breathing("deep", scale=1.3)).image(3)
    noisy = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"), noise=5).image(2)
    frames = [*good[:2], deep, noisy, changed(good[2], lambda voxels: 0.4 * voxels + 80), changed(good[1], enhanced)]
    for reference in (0, 2, 3):
        scores = rmm.register(frames, reference).notes["scores"]
        assert min(scores) > 0.8
    assert np.argmin(rmm.register(frames, 0).notes["scores"]) == 5


def test_real_cine_passes_with_its_deep_breaths_but_not_with_another_persons_frame(data):
    frames = list(rmm.read_series(data / "liver-cine-deep-breaths.nii.gz")[::12])
    rmm.register(frames, 0)
    rmm.register([frame[50:110, 35:100] for frame in frames], 0)  # nothing in this view stays still
    frames[5] = changed(frames[5], lambda _: array(rmm.read_series(data / "liver-cine-regular.nii.gz")[20]))
    for reference in (0, 5):
        with pytest.raises(rmm.RespMotionError, match=r"^Frame 5 "):
            rmm.register(frames, reference)
