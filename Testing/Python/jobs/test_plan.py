"""`plan`, against the phantom, real anatomy under a known motion, and other people's readers."""

import re
import shlex
import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import assert_valid
from real_planning import true_itv, write_real_export
from structure_sets import circle, contours_in, sphere, write_structures
from support import ROOT, array, centred_grid, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.applications.contours import carry_shape
from RespMotionModelLib.cli.main import main
from RespMotionModelLib.core.shapes import Stack
from RespMotionModelLib.io.dicom.structure_writing import Drawing, write_structure_set
from RespMotionModelLib.io.dicom.study import Study
from RespMotionModelLib.jobs import plan as job
from RespMotionModelLib.mrml.nodes import linked
from RespMotionModelLib.mrml.regions import mask_of
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.phantom.anatomy import LESION_RADIUS
from RespMotionModelLib.phantom.export import write_phases
from RespMotionModelLib.validation.target_match import target_misses

PHANTOM = rmm.Phantom(breathing=rmm.Breathing("regular"), seed=3)
TIMES = PHANTOM.breathing.period * np.arange(10) / 10
GRID = centred_grid((64, 64, 32), (1.3, 1.3, 2.5), centre=(-68, 4, -30))
FEET_FIRST = centred_grid((40, 40, 20), (2, 2, 3), np.diag([-1, 1, -1]), centre=(-68, 4, -20))
MANUAL = (ROOT / "docs" / "planning.md").read_text()
SHELL = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)


def write_export(folder, grid, times, drawn_on):
    phases = write_phases(PHANTOM.series(times, grid=grid, contrast="ct"), folder)
    contours = sphere(LESION_RADIUS, PHANTOM.lesion(times[drawn_on]), grid.points()[:, 0, 0, 2])
    write_structures(folder / "RS.dcm", {"GTV": contours}, [each.path for each in phases[drawn_on]])
    return folder


def rasterised(structures, like, folder):
    """By Plastimatch."""
    if shutil.which("plastimatch") is None:
        pytest.skip("Plastimatch is not installed")
    line = "plastimatch", "convert", "--input", structures, "--fixed", like, "--output-prefix", folder / structures.stem
    subprocess.run(line, check=True, capture_output=True)
    return sitk.ReadImage(next((folder / structures.stem).iterdir()))


def centre_of(mask):
    return rmm.Grid.of(mask).points()[array(mask) > 0].mean(axis=0)


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """The folder in which the manual's first recipe has run."""
    folder = tmp_path_factory.mktemp("plan")
    write_export(folder / "export", GRID, TIMES, 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(shlex.split(SHELL[0])[1:]) == 0
    return folder


@pytest.fixture(scope="module")
def at_the_edge(tmp_path_factory):
    """Feet first, and the lesion leaves the scan at inhale."""
    return write_export(tmp_path_factory.mktemp("export"), FEET_FIRST, TIMES[::3], 0)


def test_the_itv_as_plastimatch_reads_it_is_our_mask_and_covers_the_true_one(planned, tmp_path):
    ours = planned / "plan" / "itv.nrrd"
    theirs = rasterised(planned / "plan" / "itv.dcm", ours, tmp_path)
    assert rmm.dice(theirs, sitk.ReadImage(ours)) > 0.97
    path = [PHANTOM.lesion(time) for time in np.linspace(0, PHANTOM.breathing.period, 60)]
    truth = np.any([distances(GRID.points(), place) < LESION_RADIUS for place in path], axis=0)
    assert array(theirs)[truth].mean() >= 0.98
    assert array(theirs).sum() <= 1.15 * truth.sum()


def test_each_contour_is_on_its_own_images_and_on_the_lesion(planned, tmp_path):
    out, truth = planned / "plan", np.array([PHANTOM.lesion(time) for time in TIMES])
    sets = {out / "contours" / f"phase{n:02d}.dcm": (planned / "export" / f"phase{n:02d}", truth[n]) for n in (0, 3, 6)}
    sets[out / "mid-position" / "structures.dcm"] = out / "mid-position", truth.mean(axis=0)
    for path, (images, place) in sets.items():
        assert distances(centre_of(rasterised(path, out / "itv.nrrd", tmp_path)), place) < 0.8
        heights = {
            each.SOPInstanceUID: each.ImagePositionPatient[2] for each in map(pydicom.dcmread, images.glob("0*"))
        }
        for contour in pydicom.dcmread(path).ROIContourSequence[0].ContourSequence:
            assert heights[contour.ContourImageSequence[0].ReferencedSOPInstanceUID] == pytest.approx(
                contour.ContourData[2]
            )
    table = np.genfromtxt(out / "trajectory.csv", delimiter=",", names=True)
    assert distances(np.c_[table["l"], table["p"], table["s"]], truth).max() < 0.8
    np.testing.assert_allclose(table["volume_ml"], 4 / 3 * np.pi * LESION_RADIUS**3 / 1000, rtol=0.12)


def test_the_files_are_valid_in_the_patients_study_and_say_what_they_are(planned):
    out, source = planned / "plan", pydicom.dcmread(planned / "export" / "phase00" / "0000.dcm")
    for name, words in {
        "itv.dcm": "ITV on phase 3",
        "contours/phase07.dcm": "Phase 7",
        "mid-position/structures.dcm": "Mid-position",
        "mid-position/0003.dcm": "Mid-position",
        "mip/0003.dcm": "MIP",
        "average/0003.dcm": "Average",
    }.items():
        written = pydicom.dcmread(out / name)
        assert written.SeriesDescription == f"{words}, research only"
        assert all(written[key] == source[key] for key in ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID"))
        assert_valid(out / name)
    frames = [array(PHANTOM.image(time, grid=GRID, contrast="ct")) for time in TIMES]
    np.testing.assert_array_equal(array(rmm.read_series(out / "mip")[0]), np.max(frames, axis=0))
    np.testing.assert_allclose(array(rmm.read_series(out / "average")[0]), np.mean(frames, axis=0), atol=0.501)
    page = (out / "report.html").read_text()
    assert "Head-foot amplitude" in page
    assert "Matched features" in page
    assert source.PatientID not in re.sub(r'"data:.*?"', "", page)


def test_the_manuals_recipe_brings_a_dose_back_with_plastimatch(planned, monkeypatch):
    if shutil.which("plastimatch") is None:
        pytest.skip("Plastimatch is not installed")
    monkeypatch.chdir(planned)
    for phase, time in enumerate(TIMES):
        dose = np.exp(-(distances(GRID.points(), PHANTOM.lesion(time)) ** 2) / 50).astype(np.float32)
        rmm.write_image(GRID.image(dose), f"dose-{phase}.nrrd")
    ours, theirs = SHELL[1].split("\n", 1)
    assert main(shlex.split(ours)[1:]) == 0
    subprocess.run(["sh", "-ec", theirs], check=True, capture_output=True)
    total = rmm.read_image("accumulated.nrrd")
    assert distances(centre_of(total > 0.5), PHANTOM.lesion(TIMES[3])) < 0.7
    assert 0.85 < array(total).max() <= 1


def test_export_takes_the_phase_from_the_references_and_not_from_the_reference(at_the_edge, respmotion, tmp_path):
    line = "export", "trajectory", at_the_edge, "--labels", at_the_edge / "RS.dcm", "--reference", 1
    respmotion(*line, "-o", tmp_path)
    heights = np.genfromtxt(tmp_path / "trajectory.csv", delimiter=",", names=True)["s"]
    assert heights[0] == pytest.approx(PHANTOM.lesion(0)[2], abs=0.5)


def test_python_the_logic_and_the_command_agree_and_tell_of_the_edge(
    at_the_edge, logic, respmotion, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(at_the_edge, "export")
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], names := {"print": lambda *_: None})
    result = names["result"]
    figures = respmotion("plan", at_the_edge, "-o", tmp_path / "command")
    node = logic.plan(at_the_edge, tmp_path / "logic", label="GTV")
    np.testing.assert_allclose(figures["volumes_ml"], result.target.volumes, rtol=1e-4)
    np.testing.assert_allclose(columns_of(linked(node, "trajectory"))["s"], result.target.table()["s"], atol=1e-3)
    assert array(mask_of(node)).sum() == array(result.target.itv()).sum()
    first, *others = (np.vstack(contours_in(tmp_path / name / "itv.dcm")[1]) for name in ("plan", "command", "logic"))
    assert all(np.array_equal(first, other) for other in others)
    assert FEET_FIRST.contains(first).all()
    assert figures["cautions"] == result.cautions
    assert "The ITV leaves the scan" in result.cautions[0]
    assert "The ITV leaves the scan" in (tmp_path / "plan" / "report.html").read_text()


def test_a_failed_review_is_written_on_every_structure_set(tmp_path, monkeypatch):
    def too_little(*arguments, **options):
        motion = rmm.register(*arguments, **options)
        return motion.with_fields(0.1 * motion.fields)

    monkeypatch.setattr(job, "register", too_little)
    export = write_export(
        tmp_path / "export", centred_grid((48, 48, 40), (4, 4, 4), centre=(-60, 4, -10)), TIMES[::5], 0
    )
    assert not rmm.plan(export, tmp_path / "out").review.passed
    for name in ("itv.dcm", "contours/phase01.dcm", "mid-position/structures.dcm"):
        assert "REVIEW FAILED" in pydicom.dcmread(tmp_path / "out" / name).SeriesDescription
    assert "Registration review: Not passed" in (tmp_path / "out" / "report.html").read_text()


def test_a_target_that_cannot_be_followed_leaves_nothing(at_the_edge, respmotion, tmp_path):
    far = write_structures(tmp_path / "far", {"GTV": [circle(5, 900)]}, sorted((at_the_edge / "phase00").iterdir()))
    foreign = write_structures(tmp_path / "foreign", {"GTV": [circle(5, -30, (-68, 4))]}, PatientID="Other")
    for options, message in (
        (("--structures", far), "outside the phases"),
        (("--structures", foreign, "--drawn-on", 0), "another patient"),
        (("--leave-out", 0), "cannot be left out"),
    ):
        assert message in respmotion("plan", at_the_edge, *options, "-o", tmp_path / "out", fails=True)
    with pytest.raises(rmm.Cancelled):
        rmm.plan(at_the_edge, tmp_path / "out", progress=lambda _, message: message != "Sweeping the target")
    assert not (tmp_path / "out").exists()


def test_a_field_that_loses_the_target_is_told_from_one_that_follows_it(planned):
    motion = rmm.load_motion(planned / "plan" / "motion.npz")
    motion.series = rmm.read_series(planned / "export").loaded()
    target = Stack(contours_in(planned / "export" / "RS.dcm")[1], "GTV").shape(2.5)[0]
    assert list(target_misses(motion, target)) == []
    motion.fields[5] += (0, 0, 6)
    assert list(target_misses(motion, target)) == [(5, 6)]


def test_plastimatch_keeps_a_hole_and_an_island_of_ours(planned, tmp_path):
    study, centre = Study.of(planned / "export" / "phase00"), GRID.centre
    rings = [circle(radius, z, centre) for z in GRID.points()[10:14, 0, 0, 2] for radius in (30, 20, 8)]
    ring = Drawing("Ring", "", "", (0, 0, 0), Stack(rings, "Ring").shape(2.5)[0].contours())
    write_structure_set([ring], study.slices, study, ("Ring", "Ring"), 1, tmp_path / "ring.dcm")
    radii = distances(GRID.points()[10:14, ..., :2], centre[:2])
    found = array(rasterised(tmp_path / "ring.dcm", planned / "plan" / "itv.nrrd", tmp_path))[10:14]
    assert np.mean(found == ((radii < 8) | ((radii > 20) & (radii < 30)))) > 0.99


def test_a_real_node_under_a_known_field_is_covered(data, tmp_path):
    export = write_real_export(data, tmp_path / "export", 6, np.s_[108:150, 115:155, 62:94])
    target = rmm.plan(export, tmp_path / "out", label="ln_C40").target
    truth = true_itv(data, "LN_c40", rmm.Grid.of(target.itv()))
    assert array(target.itv())[truth].mean() >= 0.98
    assert array(target.itv()).sum() <= 1.15 * truth.sum()


def shifted(shifts):
    grid = centred_grid((30, 30, 30), (2, 2, 2))
    return rmm.Motion(
        [np.broadcast_to(each, (*grid.shape, 3)) for each in shifts], grid, grid.image(grid.points()[..., 0]), 0
    )


def test_a_small_fast_target_leaves_no_gaps_and_keeps_to_its_loop():
    motion = shifted([(0, 0, 0), (0, 0, -20), (16, 0, -20)])
    drawn = Stack(sphere(2.5, (1, 1, 1), (-1, 1, 3)), "GTV").shape(2)[0]
    for itv in (carry_shape(motion, drawn).itv.mask(motion.grid), rmm.itv(motion, drawn.mask())):
        on_the_way, within_the_loop = [(1, 1, -9), (9, 1, -19), (9, 1, -9)], (5, 1, -13)
        assert all(itv[itv.TransformPhysicalPointToIndex(point)] for point in on_the_way)
        assert not itv[itv.TransformPhysicalPointToIndex(within_the_loop)]


def test_a_target_on_one_slice_survives_a_shift_of_half_a_slice():
    shapes = carry_shape(shifted([(0, 0, 0), (0, 0, 1)]), Stack([circle(4, 1)], "GTV").shape(2)[0])
    assert shapes.phases[1].points()[:, 2].mean() == pytest.approx(2, abs=0.2)
