"""No command touches an input or a file that is not ours, and none leaves anything half-written."""

import io
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

import RespMotionModelLib as rmm
from RespMotionModelLib.cli import modelling
from RespMotionModelLib.cli.main import main

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and signals")


@pytest.fixture(autouse=True)
def _scans(case, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("scan.nii", "out/frames.seq.nrrd"):
        rmm.write_series(case.series[:3], name)
    for frame in range(2):
        rmm.write_image(case.series[frame], f"volumes/{frame}.nii")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@posix
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export sequence out/frames.seq.nrrd --frames 0:2 -o out", "is an input"),
        ("export sequence link.seq.nrrd -o out", "is an input"),
        ("export sequence out/frames.seq.nrrd -o linked", "is an input"),
        ("register volumes -o volumes/1.nii", "is an input"),
        ("register links -o volumes/1.nii", "is an input"),
        ("export average volumes -o volumes", "is an input"),
        ("info scan.nii -o scan.json", "is an input"),
        ("review scan.nii --landmarks mine/frames.csv scan.json -o mine/frames.csv", "is an input"),
        ("track model.npz scan.nii -o t.csv --outlines scan.nii", "is an input"),
        ("track scan.json scan.nii -o t.csv --report scan.json", "is an input"),
        ("track model.npz scan.nii -o t.csv --report ./t.csv", "another output"),
        ("track model.npz volumes -o t.csv --outlines volumes/o.nrrd", "would become a frame"),
        ("register volumes -o scan.nii", "is an image"),
        ("export average scan.nii -o mine", "was not written by"),
    ],
)
def test_force_touches_no_input_and_no_file_of_the_users(respmotion, line, message):
    for folder in ("links", "mine"):
        Path(folder).mkdir()
    for link, file in {"link.seq.nrrd": "out/frames.seq.nrrd", "linked": "out", "links/1.nii": "volumes/1.nii"}.items():
        Path(link).symlink_to(Path(file).resolve())
    for name in ("scan.json", "mine/frames.csv", "mine/average.nii.gz"):
        Path(name).write_text("{}")
    before = contents()
    assert message in respmotion(*line.split(), "--force", fails=True)
    assert contents() == before


def test_a_result_may_lie_in_the_folder_of_its_input(respmotion):
    for _ in range(2):
        assert respmotion("register", "volumes", "--reference", 0, "-o", "volumes/m.npz", "--force")["frames"] == 2


@pytest.mark.parametrize("has_record", [True, False])
def test_force_leaves_one_run_and_the_users_files(respmotion, tmp_path, has_record):
    respmotion("export", "fields", "scan.nii", "--reference", 0, "--format", "nii", "-o", "f")
    shutil.copy("f/reference-to-frame-001.nii", "f/reference-to-frame-best.nii")
    shutil.copy("scan.nii", "f/mip.nii")
    if not has_record:
        shutil.rmtree(tmp_path / "cache")
    assert "--force" in respmotion("export", "average", "scan.nii", "-o", "f", fails=True)
    assert "is an input" in respmotion(
        "export", "mip", "f/reference-to-frame-001.nii", "-o", "f", "--force", fails=True
    )
    respmotion("export", "average", "scan.nii", "-o", "f", "--force")
    assert {path.name for path in Path("f").iterdir()} == {"average.nii.gz", "mip.nii", "reference-to-frame-best.nii"}


_STOPPED_WHILE_WRITING = """
import os, sys
from RespMotionModelLib.cli import exporting, main

def write(series, path):
    path.write_text("half")
    os.kill(os.getpid(), int(sys.argv[1]))

exporting.write_series = write
sys.exit(main.main("export sequence scan.nii -o new/deep".split()))
"""


def python(*arguments, **streams):
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | {"PYTHONPATH": str(ROOT)}, check=False, **streams
    )


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_nothing_behind(name):
    before, number = contents(), signal.Signals[name].value
    code = f"import signal; signal.signal({number}, signal.SIG_DFL)" + _STOPPED_WHILE_WRITING
    result = python("-c", code, str(number), capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (128 + number, "respmotion export: Interrupted.\n")
    assert contents() == before


@posix
def test_the_next_run_clears_what_a_killed_one_left(respmotion):
    assert python("-c", _STOPPED_WHILE_WRITING, "9").returncode == -9
    assert list(Path("new/deep").glob(".partial-*"))
    respmotion("export", "average", "scan.nii", "-o", "new/deep")
    assert list(Path("new/deep").iterdir()) == [Path("new/deep/average.nii.gz")]


@posix
@pytest.mark.parametrize("argument", ["scan.nii", "--help"])
def test_a_reader_that_has_gone_is_no_error(argument):
    reading, writing = os.pipe()
    os.close(reading)
    result = python("-m", "RespMotionModelLib.cli", "info", argument, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_console_shows_the_letters_that_it_has(monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.setattr(modelling, "info", lambda *_: {"description": "L\u00e4nge \u80f8"})
    assert main(["info", "scan.nii"]) == 0
    assert console.buffer.getvalue().strip() == b"description  L\xe4nge \\u80f8"
