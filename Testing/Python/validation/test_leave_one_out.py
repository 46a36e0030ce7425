import re

import numpy as np
import pytest

import RespMotionModelLib as rmm
from RespMotionModelLib.reports.page import Page
from RespMotionModelLib.reports.validation import tolerances


@pytest.fixture(scope="module")
def validation(case):
    landmarks = [case.phantom.move_points(case.points[:200], case.rest, time) for time in case.times]
    return rmm.validate(case.motion, landmarks=landmarks, positions=3)


def test_the_papers_exclusions_hold(case, validation):
    deepest = rmm.diaphragm_navigator(case.series).end_inhale
    assert set(validation.table["frame"]) == set(range(2, 20)) - {case.motion.reference_index, deepest}


def test_image_driven_pca_is_best_against_the_truth(validation):
    errors = {name: means["landmark_error_mm"] for name, means in validation.means().items()}
    assert min(errors, key=errors.get) == "pca-image"
    assert validation.p_value("pca-image", "uncorrected", "surface_rms_mm") < 0.01
    assert [verdict for *_, verdict in tolerances(validation)] == ["pass"] * 5


def test_the_users_masks_replace_the_automatic_ones_and_can_fail(case):
    masks = [case.phantom.mask("lesion", 0 if n == case.motion.reference_index else 2) for n in range(20)]
    validation = rmm.validate(case.motion, techniques=["pca-surrogate"], masks=masks, positions=0)
    verdicts = {measure: verdict for measure, _, _, verdict in tolerances(validation)}
    assert (verdicts["Lung Dice"], verdicts["Landmark error (mm)"]) == ("FAIL", "not measured")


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
        "-o",
        tmp_path / "out",
    )
    assert "--trace-offset" in respmotion(*arguments, fails=True)
    figures = respmotion(*arguments, "--trace-offset", -100)
    assert figures["cycle-surrogate"]["field_error_mm"] < 0.5 * figures["uncorrected"]["field_error_mm"]
