"""A disk that fills up loses nothing, and a killed process leaves no pixels behind."""

import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from support import array, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.io.archive import write_archive
from RespMotionModelLib.io.temporary import as_file

resource = pytest.importorskip("resource")

GRID = centred_grid((40, 30, 20), (2, 2, 2))
VOLUME = GRID.image(np.random.default_rng(0).random(GRID.shape, np.float32))
FIELD = np.zeros((2, *GRID.shape, 3), np.float32)
WRITERS = {
    **{f"image{ending}": lambda path: rmm.write_image(VOLUME, path) for ending in (".nii", ".nii.gz", ".nrrd", ".mha")},
    **{
        f"series{ending}": lambda path: rmm.write_series(rmm.Series([VOLUME] * 2), path)
        for ending in (".nii", ".nii.gz", ".seq.nrrd")
    },
    "field.nii.gz": lambda path: rmm.write_image(GRID.image(FIELD[0]), path),
    "motion.npz": lambda path: rmm.save_motion(rmm.Motion(FIELD, GRID, VOLUME, 0), path),
    "model.npz": lambda path: write_archive(path, "model", {"modes": FIELD}),
}


@contextlib.contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_gives_an_error_and_keeps_the_old_file(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    size = path.stat().st_size
    path.write_text("earlier")
    for room in (0, 100, size // 2, size - 1):
        with pytest.raises(rmm.RespMotionError, match="File too large"), files_limited_to(room):
            WRITERS[name](path)
        assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
def test_unpacked_frames_have_no_name_and_a_full_temporary_folder_is_named(tmp_path, temporary, name):
    sitk.WriteImage(sitk.JoinSeries([VOLUME] * 2), tmp_path / name, True)
    series = rmm.read_series(tmp_path / name)
    np.testing.assert_array_equal(array(series[1]), array(VOLUME))
    assert not list(temporary.iterdir())
    for room in (1000, 2 * 4 * GRID.count - 1):
        with pytest.raises(rmm.RespMotionError, match=r"temporary folder .*too large"), files_limited_to(room):
            rmm.read_series(tmp_path / name)


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
def test_a_frame_for_itk_is_removed_and_on_linux_never_has_a_name(temporary, monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    with as_file(b"pixels") as path:
        assert Path(path).read_bytes() == b"pixels"
        assert bool(list(temporary.iterdir())) == (platform != "linux")
    assert not list(temporary.iterdir())
