import csv
import json
import os

import numpy as np
import pytest

import RespMotionModelLib as rmm
from RespMotionModelLib.cli.main import main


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


def test_a_cluster_gives_the_local_results_even_when_a_worker_is_killed(respmotion, cohort, tmp_path):
    from distributed import Client, LocalCluster

    def die_at_the_first_task():
        from RespMotionModelLib.cli import cohorts

        cohorts.run = lambda _: ((tmp_path / "killed").touch(), os._exit(1))

    respmotion("batch", "register", cohort, "-o", tmp_path / "local")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        client.run(die_at_the_first_task, workers=list(client.nthreads())[:1])
        figures = respmotion(
            "batch", "register", cohort, "--scheduler", cluster.scheduler_address, "-o", tmp_path / "far"
        )
    assert (tmp_path / "killed").exists()
    assert figures["done"] + figures["kept"] == 4
    for number in range(4):
        np.testing.assert_array_equal(
            *(rmm.load_motion(tmp_path / run / f"s{number}" / "motion.npz").fields for run in ("local", "far"))
        )
