import gzip

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, strategies as st
from support import OBLIQUE, array, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.io.atomic import whole_file
from RespMotionModelLib.io.tables import write_table


def frames(count=3, direction=OBLIQUE):
    grid = centred_grid((7, 6, 5), (1.5, 2, 3), direction, (10, -20, 30))
    return [grid.image(values) for values in np.random.default_rng(0).integers(0, 999, (count, *grid.shape), np.int16)]


def assert_same(series, expected):
    assert len(series) == len(expected)
    for found, frame in zip(series, expected, strict=True):
        assert rmm.Grid.of(found).matches(rmm.Grid.of(frame))
        np.testing.assert_array_equal(array(found), array(frame))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mha", "a.nrrd", "A.NII.GZ", "A.NRRD"])
def test_4d_files_are_read_with_their_times(tmp_path, direction, name):
    sitk.WriteImage(sitk.JoinSeries(frames(3, direction), 0, 0.25), tmp_path / name.lower())
    series = rmm.read_series((tmp_path / name.lower()).rename(tmp_path / name))
    assert_same(series, frames(3, direction))
    np.testing.assert_allclose(series.times, [0, 0.25, 0.5])


def test_time_may_be_the_first_axis_or_a_vector_axis(tmp_path):
    sitk.WriteImage(sitk.Compose(frames()), tmp_path / "vector.mha")
    joined = sitk.JoinSeries(frames())
    first = sitk.GetImageFromArray(np.moveaxis(array(joined), 0, -1), isVector=False)
    first.SetSpacing(np.roll(joined.GetSpacing(), 1).tolist())
    first.SetOrigin(joined.GetOrigin())
    first.SetDirection(np.roll(np.reshape(joined.GetDirection(), (4, 4)), 1, axis=1).ravel().tolist())
    sitk.WriteImage(first, tmp_path / "first.mha")
    for name in ("vector.mha", "first.mha"):
        series = rmm.read_series(tmp_path / name)
        assert_same(series, frames())
        assert series.times is None


@given(st.lists(st.floats(0.01, 5), min_size=2, max_size=6))
def test_a_sequence_keeps_uneven_times(tmp_path, steps):
    rmm.write_series(rmm.Series(frames(len(steps)), np.cumsum(steps)), tmp_path / "a.seq.nrrd")
    series = rmm.read_series(tmp_path / "a.seq.nrrd")
    assert_same(series, frames(len(steps)))
    np.testing.assert_allclose(series.times, np.cumsum(steps), atol=1e-6)


@pytest.mark.parametrize("packed", [False, True])
def test_interleaved_sequences_are_read_in_pieces_and_refused_when_cut(tmp_path, packed):
    grid, path = centred_grid((90, 80, 70), (1.5, 2, 3), OBLIQUE), tmp_path / "a.seq.nrrd"
    volumes = [grid.image(values) for values in np.random.default_rng(0).integers(0, 999, (3, *grid.shape), np.int16)]
    sitk.WriteImage(sitk.Compose(volumes), path, packed)
    path.write_bytes(path.read_bytes().replace(b"kinds: vector", b"kinds: list", 1))
    assert_same(rmm.read_series(path), volumes)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(rmm.RespMotionError, match="truncated"):
        rmm.read_series(path)


def test_a_folder_is_read_in_natural_order_past_stray_files(tmp_path):
    for name, frame in zip(("Frame1.nii.gz", "frame2.mha", "FRAME10.nrrd"), frames(), strict=True):
        sitk.WriteImage(frame, tmp_path / name)
    for stray in ("notes.txt", "._frame2.mha"):
        (tmp_path / stray).write_text("stray")
    assert_same(rmm.read_series(tmp_path), frames())


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
@given(kept=st.floats(0, 0.98))
def test_a_truncated_file_is_refused(tmp_path, name, kept):
    sitk.WriteImage(sitk.JoinSeries(frames()), tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(rmm.RespMotionError, match=name):
        list(rmm.read_series(tmp_path / name))


def test_a_header_that_claims_an_impossible_size_is_refused(tmp_path):
    sitk.WriteImage(sitk.JoinSeries(frames()), tmp_path / "a.nii")
    content = bytearray((tmp_path / "a.nii").read_bytes())
    content[42:50] = np.full(4, 30000, "<i2").tobytes()
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(content))
    with pytest.raises(rmm.RespMotionError, match="claims 30000x"):
        rmm.read_series(tmp_path / "a.nii.gz")


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("earlier")
    with pytest.raises(rmm.RespMotionError, match="No space"), whole_file(tmp_path / "a") as scratch:  # noqa: PT012
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_text_in_a_table_cannot_become_a_formula(tmp_path):
    write_table({"name": ["=1+1", "plain"], "value": [-1.5, np.nan]}, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().split() == ["name,value", "'=1+1,-1.5", "plain,"]


def test_frames_are_left_out_by_their_numbers(case, respmotion, tmp_path):
    rmm.write_series(case.series[:5], tmp_path / "a.nrrd")
    np.testing.assert_allclose(rmm.read_series(tmp_path / "a.nrrd", leave_out=[1, 3]).times, case.times[[0, 2, 4]])
    respmotion("export", "sequence", tmp_path / "a.nrrd", "--frames", "1:", "--leave-out", 0, "-o", tmp_path / "out")
    np.testing.assert_allclose(rmm.read_series(tmp_path / "out" / "frames.seq.nrrd").times, case.times[2:5])
    with pytest.raises(rmm.RespMotionError, match="only 0 to 4 exist"):
        rmm.read_series(tmp_path / "a.nrrd", leave_out=[5])


def test_a_nrrd_in_las_is_mirrored_from_front_to_back(tmp_path):
    header = "type: uint8\ndimension: 3\nspace: LAS\nsizes: 2 2 2\nspace directions: (1,0,0) (0,2,0) (0,0,3)\n"
    (tmp_path / "a.nrrd").write_bytes(f"NRRD0004\n{header}encoding: raw\nspace origin: (1,2,3)\n\n".encode() + bytes(8))
    assert rmm.read_image(tmp_path / "a.nrrd").TransformIndexToPhysicalPoint((1, 1, 1)) == (2, -4, 6)
