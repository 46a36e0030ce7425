"""A fit to unsorted slices on the command line and in the logic, and its report."""

import re

import numpy as np
import pytest
import sweeps
from support import ROOT, array, centred_grid
from sweeps import PATIENT, SPOILED, STACK

import RespMotionModelLib as rmm
from RespMotionModelLib.cli import fitting as command
from RespMotionModelLib.core.places import is_unsorted
from RespMotionModelLib.io.tables import write_table
from RespMotionModelLib.mrml import fitting_jobs
from RespMotionModelLib.mrml.models import add_model, model_of
from RespMotionModelLib.mrml.nodes import linked
from RespMotionModelLib.mrml.tables import add_trace, columns_of
from RespMotionModelLib.mrml.volumes import add_series, series_of
from RespMotionModelLib.reports.fitting import predicted_slice


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, times = tmp_path_factory.mktemp("sweeps"), np.arange(-1, 32, 0.1)
    for index, image in enumerate(sweeps.slices()):
        rmm.write_image(image, folder / "slices" / f"{index}.nrrd")
    np.savetxt(folder / "signals.txt", sweeps.signals())
    np.savetxt(folder / "short.txt", sweeps.signals()[:90])
    for name, lag in (("chest", 0), ("belly", 0.3)):
        write_table({"time": times + 5, "belt": PATIENT.breathing.depth(times - lag)}, folder / f"{name}.csv")
    rmm.write_series(PATIENT.series([0, 1, 2], grid=STACK), folder / "volumes.nii")
    return folder


@pytest.fixture
def inputs(monkeypatch):
    """What the command or the logic hands to the fit, which is not run again."""
    given = []

    def note(slices, surrogate, **_):
        given.extend([slices, surrogate])
        return sweeps.fitted()

    for module in (command, fitting_jobs):
        monkeypatch.setattr(module, "fit_model", note)
    return given


def test_python_the_logic_and_the_manuals_command_agree(folder, respmotion, logic, monkeypatch):
    monkeypatch.chdir(folder)
    (recipe,) = re.findall(r"^respmotion (.* --signals .*)$", (ROOT / "docs" / "slices.md").read_text(), re.MULTILINE)
    figures = respmotion(*recipe.split())
    slices, ours = add_series(logic.scene, sweeps.slices(), "Slices"), sweeps.fitted()
    node = logic.fit_model(slices, logic.load_signals(folder / "signals.txt"), modes=2)
    for other in (model_of(node), rmm.load_model("model.npz")):
        np.testing.assert_allclose(other.weights, ours.weights, atol=1e-3)
    assert figures["fit"]["unexplained_frames"] == [SPOILED]
    assert columns_of(linked(node, "fit"))["share"].argmin() == SPOILED
    where = {"times": sweeps.slices().times, "grid": ours.fit.box}
    for expected, sequence, path in (
        (rmm.model_phases(ours, **where), logic.model_phases(node), "phases.seq.nrrd"),
        (rmm.model_volumes(ours, **where)[20:33], logic.model_volumes(node, range(20, 33)), "breath.nii"),
    ):
        for other in (series_of(sequence), rmm.read_series(path)):
            assert len(other) == len(expected)
            assert other.grid.matches(ours.fit.box)
            np.testing.assert_allclose(other.times, expected.times, atol=1e-3)
            np.testing.assert_allclose(array(other[1]), array(expected[1]), atol=0.5)

    times = 40 + 0.3 * np.arange(12)
    later = add_series(logic.scene, PATIENT.series(times, grid=STACK.slice_at(0, 5)), "Later")
    depth = columns_of(logic.track(node, later))["weight_1"]
    assert abs(np.corrcoef(depth, PATIENT.breathing.depth(times))[0, 1]) > 0.95

    page = (folder / "fit.html").read_text()
    assert re.findall(r"<tr><td>(\d+)</td>", page.split("<h2>Unexplained")[1].split("<h2>")[0]) == [str(SPOILED)]
    assert (page.count("<img"), f"Unexplained: frame {SPOILED}," in page) == (6, True)


def test_a_prediction_shows_its_own_moment():
    model, series = sweeps.fitted(), sweeps.slices()
    frames = np.flatnonzero([rmm.Grid.of(image).matches(STACK.slice_at(0, 5)) for image in series])
    low, *_, high = frames[np.argsort(sweeps.signals()[frames, 0])].tolist()
    own, other = (array(predicted_slice(model, STACK.slice_at(0, 5), frame)) for frame in (high, low))
    assert np.std(own - array(series[high])) < 0.5 * np.std(other - array(series[high]))


def test_a_report_needs_the_fit_and_its_slices(logic, tmp_path):
    sweeps.fitted().save(tmp_path / "model.npz")
    model = rmm.load_model(tmp_path / "model.npz")
    with pytest.raises(rmm.RespMotionError, match="Expected the result of fit_model"):
        rmm.write_fit_report(model, sweeps.slices(), tmp_path / "fit.html")
    with pytest.raises(rmm.RespMotionError, match="Expected the 100 that were fitted"):
        rmm.write_fit_report(sweeps.fitted(), sweeps.slices()[:50], tmp_path / "fit.html")
    with pytest.raises(rmm.RespMotionError, match="not fitted to slices"):
        logic.write_fit_report(add_model(logic.scene, model, "Model"), tmp_path / "fit.html")


def test_signals_are_left_out_with_their_frames(folder, inputs, respmotion, tmp_path):
    options = "--frames", "10:", "--leave-out", 2, "-o", tmp_path / "m.npz"
    respmotion("build", folder / "slices", "--signals", folder / "signals.txt", *options)
    kept = [10, 11, *range(13, 100)]
    np.testing.assert_array_equal(inputs[1], sweeps.signals()[kept])
    np.testing.assert_array_equal(array(inputs[0][2]), array(sweeps.slices()[13]))


def test_several_traces_reach_the_fit_on_the_slices_clock(folder, inputs, respmotion, logic, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    line = "build --trace chest.csv --trace belly.csv slices --trace-offset -5 --frame-time 0.3"
    respmotion(*line.split(), "-o", tmp_path / "m.npz")
    tables = [add_trace(logic.scene, rmm.read_trace(f"{name}.csv"), name) for name in ("chest", "belly")]
    logic.fit_model(add_series(logic.scene, sweeps.slices(), "Slices"), tables, trace_offset=-5)
    for series, traces in (inputs[:2], inputs[2:]):
        found = np.transpose([trace.at(series.times, series.start) for trace in traces])
        np.testing.assert_allclose(found, sweeps.signals(), atol=0.01)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("slices --signals short.txt --frames 0:90", "has 90 rows. Expected one for each of the input's 100"),
        ("slices --signals signals.txt --trace chest.csv", "Leave out --trace"),
        ("slices --trace chest.csv", "have no times"),
        ("slices --stiffness 2", "Leave out --stiffness"),
        ("slices --phases 4", "Leave out --phases"),
        ("slices --phases-to p.txt", "End the name in"),
        ("slices --phases-to volumes.nii", "already exists"),
        ("slices --phases-to slices/p.nrrd", "would become a frame"),
        ("slices --volumes-to v.nii --volumes-of 200:", "chooses none"),
        ("volumes.nii --signals signals.txt", "Leave out --signals"),
        ("volumes.nii --report other.html", "Leave out --report"),
        ("volumes.nii --trace chest.csv --trace belly.csv", "Found 2 traces"),
    ],
)
def test_what_does_not_apply_is_refused(line, message, folder, respmotion, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    assert message in respmotion("build", *line.split(), "-o", tmp_path / "m.npz", fails=True)
    assert not list(tmp_path.iterdir())


def _at(size, spacing, centres):
    return [centred_grid(size, spacing, centre=centre) for centre in centres]


_SLICE, _PIXELS = (20, 20, 1), (2, 2, 5)
_TURNED = [(np.cos(turn), 0, np.sin(turn), np.sin(turn), 0, -np.cos(turn), 0, 1, 0) for turn in (0, 0.7, 1.4, 2.1)]


@pytest.mark.parametrize(
    ("grids", "expected"),
    [
        (_at(_SLICE, _PIXELS, [(0, 0, 5 * (n // 30)) for n in range(120)]), True),
        (_at(_SLICE, _PIXELS, [(0, 0, n) for n in range(40)]), True),
        (_at((20, 20, 8), (2, 2, 2.5), [(0, 0, 20 * (n % 4)) for n in range(40)]), True),
        ([rmm.Grid(_SLICE, _PIXELS, (0, 0, 0), turned) for turned in _TURNED] * 5, True),
        (_at(_SLICE, _PIXELS, [(0, 0, 5 * (n % 3)) for n in range(40)]), False),
        (_at(_SLICE, _PIXELS, [(n, 0, 0.02 * n) for n in range(40)]), False),
        (_at((20, 20, 20), _PIXELS, [(0, 0, 7 * n) for n in range(8)]), False),
    ],
    ids=["in turn", "overlapping", "slabs", "radial", "three planes", "a shifting cine", "unequal volumes"],
)
def test_only_frames_at_four_places_are_unsorted(grids, expected):
    assert is_unsorted(rmm.Series(grid.image(np.zeros(grid.shape, np.uint8)) for grid in grids)) is expected
