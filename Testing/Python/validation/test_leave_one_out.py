import re

import numpy as np
import pytest

import RespMotionModelLib as rmm
from RespMotionModelLib.registration.engine import Registration
from RespMotionModelLib.registration.pyramid import Level
from RespMotionModelLib.reports.page import Page
from RespMotionModelLib.validation import trial


@pytest.fixture(scope="module")
def validation(case):
    landmarks = [case.phantom.move_points(case.points[:200], case.rest, time) for time in case.times]
    return rmm.validate(case.motion, landmarks=landmarks, positions=3)


@pytest.fixture(scope="module")
def cine(case):
    grid = case.phantom.plane("sagittal").cropped((0, 0, 80), (1, 163, 230)).coarsened(3)
    return case.phantom.series(case.times[:13], grid=grid, contrast="navigator").loaded()


def test_each_frame_is_tested_or_says_why_not(case, validation):
    deepest = rmm.diaphragm_navigator(case.series).end_inhale
    assert set(validation.untested) >= {0, 1, case.motion.reference_index, deepest}
    assert set(validation.table["frame"]) == set(range(20)) - set(validation.untested)
    assert validation.review.table()["frame"].tolist() == list(range(20))


@pytest.mark.parametrize("count", [6, 13])
def test_no_frame_that_was_averaged_into_the_reference_is_tested(cine, monkeypatch, count):
    series, fitted, averaged = cine[:count], [], set()
    numbers = {series.voxels(frame).tobytes(): frame for frame in range(count)}
    fit, average = Registration.coarse_fit, Level.average_with
    with monkeypatch.context() as patch:
        patch.setattr(
            Registration,
            "coarse_fit",
            lambda self, voxels, *rest: (
                fitted.append(numbers[voxels.astype(np.float32).tobytes()]) or fit(self, voxels, *rest)
            ),
        )
        patch.setattr(Level, "average_with", lambda *given: averaged.update(fitted) or average(*given))
        motion = rmm.register(series, 3)
    validation = rmm.validate(motion, positions=0)
    assert averaged == {frame for frame, why in validation.untested.items() if "averages" in why} != set()
    assert averaged.isdisjoint(validation.table["frame"])


@pytest.mark.parametrize("gain", [1, 0.3, 0.03, -0.3])
def test_only_a_model_of_the_right_fields_passes(cine, gain):
    motion = rmm.register(cine)
    validation = rmm.validate(motion.with_fields(gain * motion.fields), techniques=["pca-surrogate"], positions=0)
    verdicts = {check.name: check.verdict for check in validation.checks}
    assert validation.passed is (gain == 1)
    assert verdicts["Inverse consistency (mm)"] == ("pass" if gain == 1 else "FAIL")


def test_a_good_registration_does_not_save_a_bad_model(cine):
    surrogate = np.random.default_rng(0).random(13)
    validation = rmm.validate(rmm.register(cine), techniques=["pca-surrogate"], surrogate=surrogate, positions=0)
    assert (validation.review.passed, validation.passed) == (True, False)


def test_a_wrong_field_fails_in_a_frame_that_is_not_left_out(case, cine):
    motion, deepest = rmm.register(cine), int(np.argmax(case.phantom.breathing.depth(cine.times)))
    motion.fields[deepest] *= 0.3
    validation = rmm.validate(motion, techniques=["pca-image"], positions=0)
    assert deepest in validation.untested
    assert (validation.passed, validation.checks[-1].frame) == (False, deepest)


def test_image_driven_pca_is_best_against_the_truth(validation):
    errors = {name: means["landmark_error_mm"] for name, means in validation.means().items()}
    assert min(errors, key=errors.get) == "pca-image"
    assert validation.passed
    assert [check.name for check in validation.checks if check.verdict != "pass"] == ["Contour Dice"]


def test_correction_brings_the_lung_surfaces_significantly_closer(case):
    times, grid = 0.9 * np.arange(26), case.phantom.plane("sagittal").coarsened(3)  # so that 16 frames are left out
    masks = [case.phantom.mask("lungs", time, grid=grid) for time in times]
    motion = rmm.register(case.phantom.series(times, grid=grid))
    validation = rmm.validate(motion, techniques=["pca-image"], masks=masks, positions=0)
    assert validation.p_value("pca-image", "uncorrected", "surface_rms_mm") < 0.01
    assert validation.means()["pca-image"]["surface_rms_mm"] < validation.means()["uncorrected"]["surface_rms_mm"]


def test_the_users_masks_replace_the_automatic_ones_and_can_fail(case, cine):
    motion = rmm.register(cine)
    masks = [case.phantom.mask("liver" if n == motion.reference_index else "lungs", 0) for n in range(13)]
    validation = rmm.validate(motion, techniques=["pca-surrogate"], masks=masks, positions=0)
    verdicts = {check.name: check.verdict for check in validation.checks}
    assert (verdicts["Contour Dice"], verdicts["Landmark error (mm)"]) == ("FAIL", "not measured")
    assert not validation.passed


def test_automatic_masks_that_disagree_with_the_images_are_not_used(cine, monkeypatch):
    motion, rows = rmm.register(cine), np.arange(cine.grid.shape[0])[:, None, None] + np.zeros(cine.grid.shape)
    monkeypatch.setattr(trial, "lung_share", lambda image: 1.0 * (rows > 30 + 9 * (image is motion.reference)))
    validation = rmm.validate(motion, techniques=["pca-image"], positions=0)
    assert validation.passed
    assert [check.verdict for check in validation.checks if "Contour" in check.name] == ["not measured"] * 2


def test_the_report_is_one_file_beside_its_tables(validation, tmp_path):
    rmm.write_validation(validation, tmp_path)
    sources = re.findall(r'src="(.{10})', (tmp_path / "report.html").read_text())
    assert sources == ["data:image"] * 4
    table = np.genfromtxt(tmp_path / "frames.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["dice"], validation.table["dice"], atol=1e-6)


def test_markup_in_a_report_stays_text():
    page = Page("<b>")
    page.section("<b>", "<b>")
    page.table(["<b>"], [["<b>"]])
    assert "<b>" not in page.html()


def test_the_command_takes_a_trace(respmotion, case, tmp_path):
    rmm.write_series(case.series[:9], tmp_path / "scan.seq.nrrd")
    times = np.arange(0, 20, 0.05)
    np.savetxt(
        tmp_path / "belt.csv",
        np.c_[times + 100, case.phantom.breathing.depth(times)],
        delimiter=";",
        header="Time;Belt",
        comments="",
    )
    arguments = (
        "validate",
        tmp_path / "scan.seq.nrrd",
        "--trace",
        tmp_path / "belt.csv",
        "--techniques",
        "cycle-surrogate",
        "--positions",
        0,
        "-o",
        tmp_path / "out",
    )
    assert "--trace-offset" in respmotion(*arguments, fails=True)
    figures = respmotion(*arguments, "--trace-offset", -100)
    assert figures["cycle-surrogate"]["field_error_mm"] < 0.5 * figures["uncorrected"]["field_error_mm"]
    assert isinstance(figures["passed"], bool)
    assert figures["frames_tested"] + len(figures["frames_not_tested"]) == 9
