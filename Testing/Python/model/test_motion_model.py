import io

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, strategies as st
from support import array, centred_grid, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.model.pca import principal_components

GRID = centred_grid((6, 5, 7), (8, 8, 8))
EVERYWHERE = np.ones(GRID.shape, bool)


@pytest.mark.parametrize("power", [1, 2, 3])
def test_motion_of_cos_to_the_2n_needs_2n_modes(power):
    random = np.random.default_rng(0)
    phase = np.linspace(0, np.pi, 24, endpoint=False)[:, None, None, None, None] + random.uniform(
        0, 3, (*GRID.shape, 3)
    )
    fields = (10 * np.cos(phase) ** (2 * power)).astype(np.float32)
    components = principal_components(fields, EVERYWHERE, 20)
    assert len(components.modes) == 2 * power
    np.testing.assert_allclose(components.fields(), fields, atol=1e-3)


@pytest.mark.parametrize("frames", [12, 600])
def test_variances_are_the_eigenvalues_of_the_covariance(frames):
    random = np.random.default_rng(0)
    rows = random.normal(size=(frames, 60)) * 0.8 ** np.arange(60) @ random.normal(size=(60, 3 * GRID.count))
    components = principal_components(rows.reshape(frames, *GRID.shape, 3).astype(np.float32), EVERYWHERE, 5)
    expected = np.linalg.eigvalsh(np.cov(rows.T))[::-1] / GRID.count
    np.testing.assert_allclose(components.variances, expected[:5], rtol=1e-3)
    assert components.total_variance == pytest.approx(expected.sum(), rel=1e-4)
    np.testing.assert_allclose(np.sum(components.modes**2, axis=(1, 2, 3, 4)) / GRID.count, 1, rtol=1e-3)


def test_the_default_modes_reproduce_the_frames(case, model):
    assert 2 <= model.mode_count <= 8
    assert np.corrcoef(model.weights[:, 0], case.phantom.breathing.depth(case.times))[0, 1] > 0.95
    errors = [
        case.errors(model.deformation(weights), time).mean()
        for weights, time in zip(model.weights, case.times, strict=True)
    ]
    assert np.mean(errors) < 1.2


def test_a_saved_model_tracks_exactly_alike(case, model, tmp_path):
    model.save(tmp_path / "patient.model")
    first, second = (
        each.tracker().update(case.navigator(30)) for each in (model, rmm.load_model(tmp_path / "patient.model"))
    )
    np.testing.assert_array_equal(first.weights, second.weights)


def test_no_header_text_reaches_the_files(case, tmp_path):
    frames = [sitk.Image(frame) for frame in case.series[:3]]
    for frame in frames:
        frame.SetMetaData("0010|0010", "Doe^Jane")
    model = rmm.build_model(rmm.register(frames, 0))
    model.save(tmp_path / "model.npz")
    assert not model.reference.GetMetaDataKeys()
    assert b"Doe^Jane" not in (tmp_path / "model.npz").read_bytes()


def small_motion(seed=0):
    random = np.random.default_rng(seed)
    return rmm.Motion(
        random.normal(size=(4, *GRID.shape, 3)), GRID, GRID.image(random.random(GRID.shape)), 1, times=range(4)
    )


@given(st.integers(0, 1000))
def test_a_motion_file_gives_back_what_was_saved(seed):
    motion, file = small_motion(seed), io.BytesIO()
    rmm.save_motion(motion, file)
    loaded = rmm.load_motion(file)
    assert (loaded.grid, loaded.reference_index, list(loaded.times)) == (GRID, 1, [0, 1, 2, 3])
    np.testing.assert_array_equal(loaded.fields, motion.fields)
    np.testing.assert_array_equal(array(loaded.reference), array(motion.reference))


@given(st.floats(0, 0.999), st.booleans())
def test_a_cut_or_altered_model_is_refused_or_unharmed(place, cut):
    model, file = rmm.build_model(small_motion()), io.BytesIO()
    model.save(file)
    content, at = bytearray(file.getvalue()), int(place * file.tell())
    content[at] ^= 0xFF
    try:
        loaded = rmm.load_model(io.BytesIO(content[:at] if cut else content))
    except rmm.RespMotionError:
        return
    assert not cut
    np.testing.assert_array_equal(loaded.components.modes, model.components.modes)


def test_foreign_and_newer_files_are_named_as_such(tmp_path):
    rmm.save_motion(small_motion(), tmp_path / "motion.npz")
    np.savez(tmp_path / "newer.npz", kind="RespMotionModel model", format_version=99)
    np.savez(tmp_path / "foreign.npz", values=[1])
    for name, message in {
        "motion": "a model file is needed",
        "newer": "newer format",
        "foreign": "not a Resp",
        "absent": "no file",
    }.items():
        with pytest.raises(rmm.RespMotionError, match=message):
            rmm.load_model(tmp_path / f"{name}.npz")


def test_too_few_frames_too_many_modes_and_no_motion_are_refused(case):
    with pytest.raises(rmm.RespMotionError, match="at least 3"):
        rmm.build_model(rmm.register(case.series[:2], 0))
    with pytest.raises(rmm.RespMotionError, match="give 1 to 3"):
        rmm.build_model(small_motion(), modes=4)
    with pytest.raises(rmm.RespMotionError, match="no motion"):
        rmm.build_model(rmm.register([case.series[0]] * 3))


def test_a_model_of_another_tools_fields_can_be_updated(case):
    fields = [each.grid.image(each.field) for each in case.motion[:6]]
    motion = rmm.motion_from_fields(fields, case.series[:6], 3, maps="reference-to-frame")
    updated = rmm.build_model(motion).updated(case.series[6:8])
    assert updated.grid == motion.grid != case.motion.grid
    assert len(updated.weights) == 8


def test_an_update_keeps_the_region_the_options_and_the_chosen_mode_count(case, tmp_path):
    box = case.points[-1] + np.array([[-35], [35]])
    motion = rmm.register(case.series[:4], 3, roi=box, stiffness=2, finest=6)
    rmm.build_model(motion, modes=3).save(tmp_path / "model.npz")
    updated = rmm.load_model(tmp_path / "model.npz").updated(case.series[1:2])
    assert (updated.mode_count, updated.options, updated.limited) == (3, motion.options, True)
    # The same frame again must give the same field, also at the wall, which a whole-body registration would hold still.
    points = [case.points[-1], [-160, 0, -40]]
    assert distances(motion[1].move_points(points), points).min() > 5
    assert (
        distances(updated.deformation(updated.weights[-1]).move_points(points), motion[1].move_points(points)).max()
        < 1.5
    )
