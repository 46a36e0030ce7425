"""Gated PET, against the phantom's true motion and against real phases."""

import re
import shlex

import numpy as np
import pytest
import scipy
from dicom_files import assert_valid
from pet_files import GATED, suv_in, write_pet
from support import ROOT, SMALL, array, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.nodes import linked
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.mrml.transforms import add_motion
from RespMotionModelLib.mrml.volumes import add_series, add_volume, image_of, series_of
from RespMotionModelLib.phantom.pet import pet_gates

GRID = centred_grid((30, 30, 36), (4, 4, 3), centre=(-68, 6, -30))
NODES = centred_grid((20, 20, 20), (8, 8, 8), centre=(-68, 6, -30))
PHANTOM = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"))


def true_motion(times, reference=0):
    points = NODES.points()
    fields = [PHANTOM.move_points(points, times[reference], time) - points for time in times]
    return rmm.Motion(fields, NODES, PHANTOM.image(times[reference], grid=GRID), reference)


def gates_of(count, phantom=PHANTOM, **options):
    return pet_gates(phantom, count, grid=GRID, counts=3e6, **options).loaded()


def still_at(time):
    """Blurred as the gates are."""
    sigmas = 5 / 2.355 / np.array(GRID.spacing[::-1])
    return scipy.ndimage.gaussian_filter(array(PHANTOM.image(time, grid=GRID, contrast="pet")), sigmas)


def assert_restored(voxels, time=0):
    still = still_at(time)
    assert 0.9 < voxels.max() / still.max() < 1.05
    found, true = (scipy.ndimage.center_of_mass(each * (each > each.max() / 2)) for each in (voxels, still))
    assert np.linalg.norm(np.subtract(found, true) * GRID.spacing[::-1]) < 1.2


@pytest.fixture(scope="module")
def motion():
    return true_motion(0.4 * np.arange(10))


@pytest.fixture(scope="module")
def gates():
    """Six, from end-inhale on."""
    return gates_of(6)


@pytest.mark.parametrize(
    ("count", "gating", "first_gate", "start"),
    [(8, "phase", "exhale", 50), (5, "amplitude", "exhale", 50), (6, "equal-counts", "inhale", 0)],
)
def test_the_gating_is_found_and_the_lesion_restored(motion, count, gating, first_gate, start):
    gates = gates_of(count, gating=gating, first_gate=first_gate)
    result = rmm.correct_gated_pet(list(gates), motion)
    assert (result.gating, result.passed) == (gating, True)
    assert abs(result.start - start) <= 5
    np.testing.assert_allclose(result.weights, gates.durations / gates.durations.sum(), atol=0.03)
    assert array(rmm.average_image(gates)).max() < 0.75 * still_at(0).max()
    assert_restored(array(result.image))


def test_the_phases_may_start_anywhere_and_any_may_be_the_reference(gates):
    times = 5 + np.arange(7) * 4 / 7
    assert_restored(array(rmm.correct_gated_pet(gates, true_motion(times, 2)).image), times[2])


@pytest.mark.parametrize("scale", [0.6, 1.4])
def test_breathing_of_another_depth_is_followed_unless_that_is_stated(motion, scale):
    gates = gates_of(8, rmm.Phantom(SMALL, breathing=rmm.Breathing("regular", scale=scale)))
    result = rmm.correct_gated_pet(gates, motion)
    assert result.depth_scale == pytest.approx(scale, abs=0.07)
    assert_restored(array(result.image))
    assert array(rmm.correct_gated_pet(gates, motion, depth_scale=1).image).max() < 0.95 * array(result.image).max()


def test_phase_gates_of_unequal_length_count_by_it(motion):
    fine = gates_of(10)
    parts = [[0], [1], [2, 3, 4, 5, 6, 7], [8], [9]]
    gates = [GRID.image(np.mean([array(fine[n]) for n in part], axis=0)) for part in parts]
    result = rmm.correct_gated_pet(gates, motion, durations=[len(part) for part in parts])
    np.testing.assert_allclose(result.weights, [0.1, 0.1, 0.6, 0.1, 0.1])
    assert_restored(array(result.image))


def test_the_attenuation_map_goes_where_the_gate_is(gates, motion):
    rest, inhaled = (PHANTOM.image(time, grid=GRID, contrast="attenuation") for time in (0, 2.33))
    maps = rmm.correct_gated_pet(gates, motion, attenuation=rest).attenuation
    after, before = (np.abs(array(each) - array(inhaled)).mean() for each in (maps[0], rest))
    assert len(maps) == 6
    assert after < 0.25 * before


@pytest.mark.parametrize(
    ("order", "options", "reason"),
    [
        ([0, 1, 2, 3, 4, 5], {"gating": "phase", "first_gate": "exhale"}, "blur them more than none"),
        ([0, 1, 2, 3, 4, 5], {"gating": "amplitude"}, "do not fit"),
        ([0, 3, 1, 5, 2, 4], {}, "do not fit"),
        ([1, 0, 2, 3, 4, 5], {}, "their order correlates"),
        ([2, 2, 2, 2, 2, 2], {}, "blur them more than none"),
    ],
)
def test_gates_that_do_not_fit_the_motion_are_refused(gates, motion, order, options, reason):
    with pytest.raises(rmm.RespMotionError, match=reason):
        rmm.correct_gated_pet(gates.select(order), motion, **options)


def test_bad_input_is_named(gates, motion):
    far = centred_grid(GRID.size, GRID.spacing, centre=(900, 0, 0))
    for inputs, options, message in (
        ((gates[:1], motion), {}, "2 to 50 gates"),
        (([gates[0]] * 51, motion), {}, "2 to 50 gates"),
        ((gates, motion[:]), {}, "Expected a Motion"),
        ((gates, true_motion(0.8 * np.arange(10))), {}, "about 2 breaths"),
        ((gates, true_motion([0, 0, 0])), {}, "no breathing"),
        (([gates[0], gates[1] * 2], motion), {}, "divide each by its duration"),
        (([far.image(array(each)) for each in gates], motion), {}, "does not overlap"),
        ((gates, motion), {"durations": [1, 2]}, "for each of the 6"),
        ((gates, motion), {"gating": "phase", "gate_delay": 10}, "first gate"),
    ):
        with pytest.raises(rmm.RespMotionError, match=message):
            rmm.correct_gated_pet(*inputs, **options)


def test_gates_made_of_real_phases_are_placed_and_sharpened(data):
    phases = rmm.Series([each[::2, ::2, ::2] for each in rmm.read_series(data / "lung-4dct-crop.nii.gz")])
    motion, voxels = rmm.register(phases), np.array([array(each) for each in phases], float)
    voxels -= voxels.min()
    gates = rmm.Series([phases.grid.image(voxels[[n, (n + 1) % 10]].mean(axis=0)) for n in (3, 5, 7, 9, 1)])
    result, still = rmm.correct_gated_pet(gates, motion), voxels[motion.reference_index]
    assert result.gating == "phase"
    assert np.std(array(result.image) - still) < 0.6 * np.std(array(rmm.average_image(gates)) - still)


def test_python_the_logic_and_the_command_agree(gates, motion, logic, respmotion, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pet(tmp_path / "gates", gates, lambda t, k: GATED | {"ImageIndex": 36 * t + k + 1})
    rmm.save_motion(motion, "motion.npz")
    rmm.write_image(mu := PHANTOM.image(0, grid=GRID, contrast="attenuation"), "mu.nii")
    chosen = {"gating": "phase", "first_gate": "exhale", "gate_delay": 5, "depth_scale": 0.8, "check": False}
    chosen["durations"] = [1, 2, 1, 1, 3, 1]
    ours = rmm.correct_gated_pet(rmm.read_series("gates"), motion, attenuation=mu, **chosen)
    line = "correct gates motion.npz --gating phase --first-gate exhale --gate-delay 5 --depth-scale 0.8 -o out"
    line += " --durations 1 2 1 1 3 1 --attenuation mu.nii"
    assert "do not fit" in respmotion(*line.split(), fails=True)
    assert not (tmp_path / "out").exists()
    assert respmotion(*line.split(), "--no-check")["passed"] is ours.passed is False
    phases = add_series(logic.scene, rmm.Series([motion.reference] * 10), "Phases")
    transforms = add_motion(logic.scene, motion, "Motion", phases)
    node = logic.correct_gated_pet(
        logic.load_series("gates"), transforms, attenuation=add_volume(logic.scene, mu, "Map"), **chosen
    )
    logic.export_pet(node, "logic", like="gates")
    for image in (image_of(node), rmm.read_image("out/corrected.nii.gz")):
        np.testing.assert_allclose(array(image), array(ours.image), rtol=1e-3, atol=1)
    for maps in (series_of(linked(node, "attenuation")), rmm.read_series("out/attenuation.nii.gz")):
        np.testing.assert_allclose(array(maps[4]), array(ours.attenuation[4]), atol=1e-4)
    for table in (columns_of(linked(node, "gates")), np.genfromtxt("out/gates.csv", delimiter=",", names=True)):
        np.testing.assert_allclose(table["seen_depth"], ours.seen_depths, atol=1e-3)
    np.testing.assert_allclose(suv_in(tmp_path / "logic" / "pet"), suv_in(tmp_path / "out" / "pet"), atol=1e-3)
    assert all("FAILED" in rmm.read_series(name).notes["found"] for name in ("logic", "out/pet"))


def test_the_manuals_recipe_runs_from_dicom_to_dicom(gates, respmotion, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pet(tmp_path / "gates", gates, lambda t, _: {"series": 9 - t, "SeriesDescription": f"Gate {t + 1}"})
    for phase in range(8):
        rmm.write_image(PHANTOM.image(phase / 2, grid=GRID), f"phases/{phase}.nrrd")
    rmm.write_image(PHANTOM.image(0, grid=GRID, contrast="attenuation"), "mu.nii.gz")
    page = (ROOT / "docs" / "pet.md").read_text()
    for line in re.findall(r"^respmotion (.*)$", page, re.MULTILINE):
        respmotion(*shlex.split(line))
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    for folder in ("corrected", "stated", "from-python"):
        assert_restored(suv_in(tmp_path / folder / "pet"))
    assert_valid(tmp_path / "corrected" / "pet" / "0007.dcm")


@pytest.mark.parametrize(("extra", "message"), [(["--offset", 2], "--offset"), (["--reference", 0], "--reference")])
def test_options_that_do_not_apply_to_gates_are_refused(motion, respmotion, tmp_path, extra, message):
    rmm.save_motion(motion, tmp_path / "motion.npz")
    assert message in respmotion("correct", "gates", tmp_path / "motion.npz", *extra, "-o", tmp_path / "o", fails=True)
