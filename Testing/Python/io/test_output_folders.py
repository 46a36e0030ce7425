"""Which files a folder's new run replaces."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import RespMotionModelLib as rmm
from RespMotionModelLib.io.atomic import one_run, whole_file, whole_files

IMAGE, DICOM, PAGE = "NRRD0004", "DICM RespMotionModel", "<footer>RespMotionModel 0.2.0."
FIELDS = {f"reference-to-frame-00{frame}.nrrd": IMAGE for frame in range(3)}
REVIEW = {"report.html": PAGE, "frames.csv": "frame,dice,ncc"}


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "out"


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write(folder, files, **options):
    with whole_files(folder, **options) as scratch:
        put(scratch, files)


def held(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("earlier", [write, put])
def test_a_call_replaces_the_run_of_its_own_kind_alone(out, earlier):
    earlier(out, FIELDS | REVIEW | {"phase00/0000.dcm": DICOM, "phase01/0000.dcm": DICOM, "phase02/0000.dcm": DICOM})
    put(out, mine := {"phase01/0001.dcm": "DICM scanner", "reference-to-frame-009.nrrd": "mine"})
    write(out, fields := {"frame-to-reference-000.nrrd": IMAGE})
    write(out, phases := {"phase00/0000.dcm": DICOM + " again"})
    assert held(out) == REVIEW | mine | fields | phases
    assert not (out / "phase02").exists()


@pytest.mark.parametrize("mine", [{"report.html": "<html>mine"}, {"frames.csv": "frame,comment"}])
@pytest.mark.parametrize("after_a_run", [True, False])
def test_a_file_that_the_user_wrote_or_changed_stops_the_write(out, mine, after_a_run):
    if after_a_run:
        write(out, REVIEW)
    put(out, mine)
    before = held(out)
    with pytest.raises(rmm.RespMotionError, match="not written by"):
        write(out, REVIEW | {"positions.csv": "position"})
    assert held(out) == before


def test_an_edited_only_file_is_the_users_and_a_folder_that_was_copied_back_is_ours(out, tmp_path):
    write(out / "itv", {"itv.nrrd": IMAGE})
    put(out / "itv", {"itv.nrrd": IMAGE + " edited"})
    with pytest.raises(rmm.RespMotionError, match="changed since"):
        write(out / "itv", {"itv.nrrd": IMAGE})
    write(tmp_path / "fields", FIELDS)
    put(tmp_path / "fields", dict.fromkeys(FIELDS, IMAGE + " of the backup"))
    write(tmp_path / "fields", FIELDS)


def test_an_input_is_not_removed_with_its_run(out):
    write(out, FIELDS)
    with pytest.raises(rmm.RespMotionError, match="is an input"):
        write(out, {"frame-to-reference-000.nrrd": IMAGE}, inputs=[out])
    assert held(out) == FIELDS


def test_a_run_of_any_names_is_replaced_and_a_run_below_it_is_not(out):
    write(out, {"a.bin": "1", "deep/b.bin": "1"})
    write(out / "other", FIELDS)
    with one_run([]):
        write(out, {"c.bin": "2"})
    assert held(out) == {"c.bin": "2"} | {f"other/{name}": IMAGE for name in FIELDS}


@pytest.mark.parametrize("step", range(6))
def test_an_interruption_between_two_moves_leaves_the_earlier_run(out, monkeypatch, step):
    write(out, FIELDS)
    replace, steps = Path.replace, iter(range(99))

    def interrupted(source, destination):
        replace(source, destination)
        if next(steps) == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(out, dict.fromkeys(FIELDS, IMAGE + " new"))
    assert held(out) == FIELDS


def test_a_write_that_is_under_way_is_not_cleared_and_has_its_folders_rights(out):
    (out / ".partial-x").mkdir(parents=True)
    with whole_file(out / "first") as first:
        first.write_text("1")
        assert first.parent.stat().st_mode == out.stat().st_mode
        with whole_file(out / "second") as second:
            second.write_text("2")
    assert sorted(path.name for path in out.iterdir()) == ["first", "second"]


@given(st.binary())
def test_a_damaged_record_costs_no_file_of_the_users(out, tmp_path, damage):
    shutil.rmtree(out, ignore_errors=True)
    write(out, FIELDS)
    put(out, {"notes.txt": "mine"})
    (record,) = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    record.write_bytes(damage)
    with one_run([]):
        write(out, REVIEW)
    assert held(out) == REVIEW | {"notes.txt": "mine"}
