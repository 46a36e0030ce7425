import re

import numpy as np
import pytest
import scipy
from support import SMALL, array, centred_grid, distances, liver_case

import RespMotionModelLib as rmm
from RespMotionModelLib.reports.review import write_registration_review
from RespMotionModelLib.validation.review import review_registration

PHANTOM = rmm.Phantom(SMALL, seed=5)


def true_motion(times, phantom=PHANTOM, **scan):
    series = phantom.series(times, **scan).loaded()
    nodes = series.grid.coarsened(5)
    fields = [phantom.move_points(nodes.points(), times[0], time) - nodes.points() for time in times]
    return rmm.Motion(fields, nodes, series[0], 0, series=series)


def verdicts(review):
    return {check.name: check.verdict for check in review.checks}


def bump(motion, centre, radius):
    return np.exp(-((distances(motion.grid.points(), centre) / radius) ** 4))[..., None]


@pytest.fixture(scope="module")
def pair():
    return true_motion((0, 2), grid=PHANTOM.grid.cropped((12, 0, 25), (50, 49, 70)))


@pytest.fixture(scope="module")
def cine():
    grid = PHANTOM.plane("sagittal").cropped((0, 0, 80), (1, 163, 230)).coarsened(3)
    return true_motion(0.4 * np.arange(14), grid=grid, contrast="navigator")


def test_true_fields_pass_and_what_was_not_measured_says_why(pair):
    review = review_registration(pair)
    assert review.passed is True
    assert [check.verdict for check in review.checks] == ["pass"] * 7 + ["not measured"] * 3
    assert [check.reason for check in review.checks[7:]] == ["no landmarks were given", *["no masks were given"] * 2]
    table, lengths = review.table(), np.linalg.norm(pair.fields[1], axis=-1)
    assert 0.6 * lengths.max() < table["uncorrected_feature_error_mm"][1] < lengths.max()


@pytest.mark.parametrize("gain", [0.3, 0.03, -0.3])
def test_shrunken_and_reversed_fields_fail_by_each_kind_of_evidence(pair, gain):
    points = PHANTOM.points("liver", time=0, count=50)
    review = review_registration(
        pair.with_fields(gain * pair.fields),
        landmarks=np.array([points, PHANTOM.move_points(points, 0, 2)]),
        masks=[PHANTOM.mask("liver", time) for time in (0, 2)],
    )
    assert review.passed is False
    distance_checks = [check for check in review.checks if check.name.endswith("(mm)")]
    failing = [check.name for check in distance_checks if check.verdict == "FAIL"]
    assert len(set(failing) - {"Worst features (mm)"}) == 5  # that one is for errors of over 10 mm


def test_a_limit_that_no_correction_meets_too_is_no_pass(pair):
    review = review_registration(pair, masks=[PHANTOM.mask("body", time) for time in (0, 2)])
    assert review.passed
    assert verdicts(review)["Contour Dice"] == "inconclusive"


def test_a_tiny_structure_is_judged_by_its_surface_alone(pair):
    review = review_registration(pair, masks=[PHANTOM.mask("lesion", time) for time in (0, 2)])
    assert [check.verdict for check in review.checks[-2:]] == ["pass", "not measured"]


def test_one_wrong_frame_of_a_cine_is_named(cine):
    assert review_registration(cine).passed
    fields = cine.fields.copy()
    fields[4] *= 0.3
    review = review_registration(cine.with_fields(fields))
    assert (review.passed, review.worst.frame) == (False, 4)
    assert np.flatnonzero(~review.table()["passed"]).tolist() == [4]


def test_a_field_that_is_wrong_in_one_region_fails_there(pair):
    centre = PHANTOM.lesion(0)
    review = review_registration(pair.with_fields(pair.fields * (1 - bump(pair, centre, 30))))
    assert [check.name for check in review.checks if check.verdict == "FAIL"] == ["Worst region (mm)"]
    assert distances(review.worst.point, centre) < 30


def test_a_small_region_that_is_wrong_in_a_deep_breath_fails_there():
    phantom = rmm.Phantom(SMALL, seed=5, breathing=rmm.Breathing("deep", seed=1))
    motion, centre = true_motion((0, 3), phantom), phantom.lesion(0)
    fields = motion.fields.copy()
    fields[1] += bump(motion, centre, 20) * (0, 0, 12)
    review = review_registration(motion.with_fields(fields))
    assert verdicts(review)["Worst region (mm)"] == "FAIL"
    assert distances(review.worst.point, centre) < 20


@pytest.mark.parametrize("times", [(0, 3.2), (2, 1.2)])
def test_true_fields_pass_where_a_rib_is_sampled_more_like_the_next_than_like_itself(times):
    phantom = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"), seed=41)
    assert review_registration(true_motion(times, phantom, contrast="ct")).passed


def test_a_wall_that_is_drawn_along_in_a_deep_breath_fails_there():
    motion = true_motion((0, 3), rmm.Phantom(SMALL, seed=5, breathing=rmm.Breathing("deep", seed=1)))
    assert review_registration(motion).passed
    fields = motion.fields.copy()
    fields[1, ..., 2] = scipy.ndimage.minimum_filter(fields[1, ..., 2], (1, 15, 15))  # the organs' fall, 35 mm around
    wrong = motion.with_fields(fields)
    review = review_registration(wrong)
    assert verdicts(review)["Worst features (mm)"] == "FAIL"
    point = review.worst.point
    assert review.worst.distance == pytest.approx(
        distances(wrong[1].move_points(point), motion[1].move_points(point)), abs=5
    )


def test_a_fold_fails(cine):
    centre, fields = PHANTOM.lesion(0), cine.fields.copy()
    fields[1] -= 2 * (cine.grid.points() - centre) * (0, 0, 1) * bump(cine, centre, 15)
    assert verdicts(review_registration(cine.with_fields(fields)))["Least smoothed Jacobian"] == "FAIL"


def test_a_frame_that_shows_nothing_is_not_measured_and_does_not_pass(cine):
    grid = cine.frames.grid
    series = rmm.Series([cine.reference, grid.image(np.random.default_rng(0).rayleigh(200, grid.shape))])
    review = review_registration(rmm.Motion(0 * cine.fields[:2], cine.grid, cine.reference, 0, series=series))
    assert not review.passed
    assert (review.checks[0].verdict, review.worst.frame) == ("not measured", 1)
    assert "frame 1: fewer than" in review.checks[0].reason


def test_any_orientation_works(direction):
    motion = true_motion((0, 2), grid=centred_grid((44, 44, 44), (4, 4, 4), direction, PHANTOM.lesion(0)))
    assert review_registration(motion).passed
    assert not review_registration(motion.with_fields(0.3 * motion.fields)).passed


@pytest.mark.parametrize("gain", [1, 0.3, 0.03, -0.3])
def test_real_ct_under_a_known_field(data, gain):
    scan = rmm.read_image(data / "thorax-ct.nrrd")[50:130, 70:170, 10:70]
    grid, random = rmm.Grid.of(scan), np.random.default_rng(0)
    nodes = grid.coarsened(6)
    field = np.exp(-((distances(nodes.points(), grid.centre) / 90) ** 2))[..., None] * (2, -4, -12)
    moved = grid.image(array(rmm.Deformation(field, nodes).to_frame(scan)) + random.normal(0, 20, grid.shape))
    motion = rmm.Motion([0 * field, gain * field], nodes, scan, 0, series=rmm.Series([scan, moved]))
    assert review_registration(motion).passed == (gain == 1)


@pytest.mark.parametrize("subject", [19, 26])
@pytest.mark.usefixtures("data")
def test_our_registration_of_real_livers_passes_as_their_landmarks_do(subject):
    series, landmarks = liver_case(subject)
    review = review_registration(rmm.register(series, 0), landmarks=landmarks)
    assert review.passed
    assert verdicts(review)["Landmark error (mm)"] == "pass"


def test_lung_over_liver_fails_whatever_the_registrations_agree_on(data):
    series = rmm.read_series(data / "liver-cine-deep-breaths.nii.gz").select([96, 307])
    nodes = series.grid.coarsened(5)
    review = review_registration(rmm.Motion(np.zeros((2, *nodes.shape, 3)), nodes, series[0], 0, series=series))
    assert verdicts(review)["Unmatched tissue (%)"] == "FAIL"


def test_features_that_match_the_next_vertebra_do_not_fail_a_still_spine(data):
    series = rmm.read_series(data / "lung-two-planes.nii.gz").select([37, 120])
    assert review_registration(rmm.register(series, 0)).passed


def test_bad_input_is_refused(cine):
    empty, points = 0 * cine.reference, np.zeros((3, 3))
    for given, message in [
        ({"masks": [empty]}, "1 masks for 14 frames"),
        ({"masks": [empty] * 14}, "mask of frame 0 is empty"),
        ({"landmarks": [points] + [points[:2]] * 13}, "pair by row"),
    ]:
        with pytest.raises(rmm.RespMotionError, match=message):
            review_registration(cine, **given)
    with pytest.raises(rmm.RespMotionError, match="needs the frames"):
        review_registration(rmm.Motion(cine.fields, cine.grid, cine.reference, 0))
    with pytest.raises(rmm.Cancelled):
        review_registration(cine, progress=lambda fraction, _: fraction < 0.1)


def test_the_page_has_the_verdict_pictures_and_room_to_sign(cine, tmp_path):
    review = review_registration(cine.with_fields(0.3 * cine.fields))
    write_registration_review(review, tmp_path / "page.html", target=PHANTOM.lesion(0))
    html = (tmp_path / "page.html").read_text()
    assert all(words in html for words in ("Not passed.", ">FAIL<", "no masks were given", "Signature"))
    assert re.findall(r'src="(.{10})', html) == ["data:image"] * 2
    with pytest.raises(rmm.RespMotionError, match="one point"):
        write_registration_review(review, tmp_path / "other.html", target=(0, 0, 9000))
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]


@pytest.mark.parametrize("gain", [1, 0.3])
def test_the_command_reviews_another_tools_fields(respmotion, pair, tmp_path, gain):
    rmm.write_series(pair.frames, tmp_path / "scan.seq.nrrd")
    rmm.write_series(rmm.Series([PHANTOM.mask("liver", time) for time in (0, 2)]), tmp_path / "liver.seq.nrrd")
    rmm.write_fields(pair.with_fields(gain * pair.fields), tmp_path / "fields", ending=".mha")
    figures = respmotion(
        *("review", tmp_path / "scan.seq.nrrd", "--reference", 0, "--masks", tmp_path / "liver.seq.nrrd"),
        *("--fields", tmp_path / "fields", "--fields-map", "reference-to-frame"),
        *("--target", *PHANTOM.lesion(0), "-o", tmp_path / "out"),
    )
    assert figures["passed"] is (gain == 1)
    assert figures["checks"]["Contour distance, mean (mm)"]["verdict"] == ("pass" if gain == 1 else "FAIL")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["frames.csv", "report.html"]
    table = np.genfromtxt(tmp_path / "out" / "frames.csv", delimiter=",", names=True)
    assert table["passed"].tolist() == [1, gain == 1]


def test_a_right_field_passes_although_ribs_and_skin_match_elsewhere():
    phantom = rmm.Phantom(breathing=rmm.Breathing("deep", seed=41), seed=41)
    motion = rmm.register(phantom.series([0, 3], contrast="ct"), 0)
    assert verdicts(review_registration(motion))["Worst features (mm)"] == "pass"
