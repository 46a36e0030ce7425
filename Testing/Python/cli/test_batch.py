import csv
import json
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import RespMotionModelLib as rmm
from RespMotionModelLib.cli import cluster, receipts
from RespMotionModelLib.cli.main import main
from RespMotionModelLib.cli.subjects import read_subjects, split_options


@pytest.fixture
def cohort(case, tmp_path):
    for number in range(4):
        rmm.write_series(case.series[2 * number : 2 * number + 4], tmp_path / "cohort" / f"s{number}.nii")
    return tmp_path / "cohort"


def test_a_bad_subject_stops_no_other_and_a_rerun_does_only_what_changed(cohort, tmp_path, capsys):
    def batch(*options):
        status = main(["batch", "register", str(cohort), "-o", str(tmp_path / "out"), "--json", *options])
        figures = json.loads(capsys.readouterr().out)
        return status, figures["done"], figures["kept"], figures["failed"]

    (cohort / "=bad.nii").write_text("broken")
    assert batch() == (1, 4, 0, ["=bad"])
    rows = list(csv.DictReader((tmp_path / "out" / "summary.csv").read_text().splitlines()))
    assert (rows[0]["subject"], rows[0]["status"], rows[1]["frames"]) == ("'=bad", "failed", "4")
    (cohort / "=bad.nii").unlink()
    os.utime(cohort / "s1.nii", (1, 1))
    assert batch() == (0, 1, 3, [])
    assert batch("--options=--reference 1") == (0, 4, 0, [])


def test_a_table_gives_each_subject_its_own_options(respmotion, cohort, tmp_path):
    (cohort / "table.csv").write_text("My study\n\nSubject;Input;Options\nfirst;s0.nii;--modes 2\n;;\n")
    assert respmotion("batch", "build", cohort / "table.csv", "-o", tmp_path / "out")["done"] == 1
    assert rmm.load_model(tmp_path / "out" / "first" / "model.npz").mode_count == 2


def test_subjects_cannot_share_a_side_output(cohort, tmp_path, capsys):
    main(["batch", "build", str(cohort), "--options=--report fit.html", "-o", str(tmp_path / "out")])
    assert "each subject would overwrite it" in capsys.readouterr().err + "".join(
        map(Path.read_text, tmp_path.glob("out/*.csv"))
    )


def test_a_cluster_gives_the_local_results_even_when_a_worker_is_killed(respmotion, cohort, tmp_path):
    from distributed import Client, LocalCluster

    def die_at_the_first_task():
        from RespMotionModelLib.cli import receipts

        receipts.run = lambda _: ((tmp_path / "killed").touch(), os._exit(1))

    respmotion("batch", "register", cohort, "-o", tmp_path / "local")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as two,
        Client(two) as client,
    ):
        client.run(die_at_the_first_task, workers=list(client.nthreads())[:1])
        figures = respmotion("batch", "register", cohort, "--scheduler", two.scheduler_address, "-o", tmp_path / "far")
    assert (tmp_path / "killed").exists()
    assert figures["done"] + figures["kept"] == 4
    for number in range(4):
        np.testing.assert_array_equal(
            *(rmm.load_motion(tmp_path / run / f"s{number}" / "motion.npz").fields for run in ("local", "far"))
        )


@pytest.fixture
def quick(case, tmp_path, monkeypatch, capsys):
    """Run a batch of two subjects in `tmp_path`, with a job that only saves a motion. Returns status and rows."""

    def job(options):
        if options.mask and not (options.mask.is_absolute() and options.mask.is_file()):
            raise rmm.RespMotionError(f"There is no {options.mask}.")
        shutil.copy(tmp_path / "motion.npz", options.output)
        return {"mask": options.mask and options.mask.read_text()}

    def batch(*options, subjects="subjects"):
        status = main(["batch", "register", subjects, "-o", "out", *options])
        capsys.readouterr()
        summary = Path("out/summary.csv")
        return status, list(csv.DictReader(summary.read_text().splitlines())) if summary.exists() else None

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(receipts, "run", job)
    rmm.save_motion(case.motion, "motion.npz")
    Path("subjects").mkdir()
    for name in "ab":
        Path(f"subjects/{name}.nii").write_text(name)
    return batch


def column(run, name="status"):
    return [row[name] for row in run[1]]


@pytest.mark.parametrize("force", [(), ("--force",)])
def test_the_users_own_summary_and_notes_in_ours_are_kept(quick, force):
    summary = Path("out/summary.csv")
    assert quick()[0] == 0
    for text in (summary.read_text() + "c,my note\n", "subject,volume\na,3\n"):
        summary.write_text(text)
        assert quick(*force)[0] == 2
        assert summary.read_text() == text


def test_a_table_of_subjects_is_not_replaced_by_the_summary(quick):
    Path("out").mkdir()
    Path("out/summary.csv").write_text(text := "subject,status,error,input\na,,,../subjects/a.nii\n")
    assert quick("--force", subjects="out/summary.csv")[0] == 2
    assert Path("out/summary.csv").read_text() == text


def test_a_users_file_with_the_name_of_a_result_fails_that_subject(quick):
    Path("out/a").mkdir(parents=True)
    Path("out/a/motion.npz").write_text("mine")
    assert quick() == (2, None)
    assert column(quick("--force")) == ["failed", "done"]
    assert Path("out/a/motion.npz").read_text() == "mine"


@pytest.mark.parametrize("damage", [b"", b"{", b"[]", b"null", b"\xff\xfe\0", b'{"fingerprint": 1, "files": 2}'])
@pytest.mark.parametrize("file", ["register-done.json", "motion.npz"])
def test_a_subject_with_a_damaged_file_is_redone(quick, file, damage):
    quick()
    Path("out/a", file).write_bytes(damage)
    assert column(quick()) == ["done", "kept"]


def test_a_batch_that_was_killed_in_its_first_subject_resumes(quick, monkeypatch):
    def write_and_die(options):
        shutil.copy("motion.npz", options.output)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(receipts, "run", write_and_die)
        assert quick() == (130, None)
    Path("out/a/.partial-x").mkdir()
    assert column(quick()) == ["done", "done"]
    assert not list(Path("out").rglob(".*"))


def test_force_removes_the_results_of_subjects_that_have_left(quick):
    quick()
    Path("subjects/b.nii").unlink()
    Path("out/b/notes.txt").write_text("mine")
    quick()
    assert Path("out/b/motion.npz").exists()
    quick("--force")
    assert list(Path("out/b").iterdir()) == [Path("out/b/notes.txt")]


def test_paths_in_options_are_found_from_where_they_were_typed(quick):
    for path in ("here.nrrd", "subjects/O'Neil.nrrd", "both.nrrd", "subjects/both.nrrd"):
        Path(path).write_text(path)
    rows = "a,a.nii,--mask O'Neil.nrrd\nb,b.nii,--mask here.nrrd\nc,a.nii,--mask both.nrrd\nd,,\n"
    Path("subjects/t.csv").write_text("subject,input,options\n" + rows)
    run = quick(subjects="subjects/t.csv")
    assert column(run, "mask") == ["subjects/O'Neil.nrrd", "here.nrrd", "", ""]
    assert column(run) == ["done", "done", "failed", "failed"]
    assert column(quick("--options=--mask both.nrrd", subjects="subjects/t.csv"), "mask") == ["both.nrrd"] * 3 + [""]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        (r"C:\data\lung.nrrd", r"C:\data\lung.nrrd"),
        (r'"\\server\my data\"', "\\\\server\\my data\\"),
        ("'O'Neil 2.nrrd'", "O'Neil 2.nrrd"),
        ("\u201cmy lung #2.nrrd\u201d", "my lung #2.nrrd"),
    ],
)
def test_options_are_as_typed(typed, value):
    assert split_options(f" --mask {typed}  --a={typed}") == ["--mask", value, f"--a={value}"]


@given(st.lists(st.text("ab \\'=#-\u00e9"), max_size=4))
def test_any_words_in_double_quotes_come_back(words):
    assert split_options(" ".join(f'"{word}"' for word in words)) == words


@given(st.permutations(range(4)), st.sampled_from(",;\t"), st.sampled_from(["", "\ufeff", "My study\n\n"]))
def test_a_table_is_read_by_column_name(tmp_path, order, separator, start):
    rows = [("Subject", "INPUT", "options", "age"), ("007", "a b.nii", "--modes 2", "61"), ("M\u00fc", "b.nii", "", "")]
    lines = (separator.join(row[n] for n in order) for row in rows)
    (tmp_path / "t.csv").write_bytes((start + "\r\n".join(lines)).encode())
    assert [each[:3] for each in read_subjects(tmp_path / "t.csv", tmp_path / "out")] == [
        ("007", tmp_path / "a b.nii", "--modes 2"),
        ("M\u00fc", tmp_path / "b.nii", ""),
    ]


@pytest.mark.parametrize("cause", ["no workers", "was lost"])
def test_a_cluster_that_fails_leaves_a_summary_that_says_why(quick, monkeypatch, cause):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        if cause == "no workers":
            monkeypatch.setattr(cluster, "WORKER_SECONDS", 0)
        else:
            closing = threading.Thread(target=empty.close)
            monkeypatch.setattr(cluster, "CONNECTION_SECONDS", 1)
            monkeypatch.setattr(cluster, "tell", lambda *_: closing.ident or closing.start())
        run = quick("--scheduler", empty.scheduler_address)
    assert run[0] == 1
    assert [cause in error for error in column(run, "error")] == [True, True]
    assert column(quick()) == ["done", "done"]
