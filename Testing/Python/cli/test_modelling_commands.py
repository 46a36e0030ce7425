import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import ROOT, SMALL, distances

import RespMotionModelLib as rmm


def test_the_demo_is_accurate_and_its_files_serve_the_other_commands(respmotion, tmp_path):
    figures = respmotion("demo", "-o", tmp_path, "--size", *SMALL, "--frames", 14)["unseen_breaths"]
    assert figures["mean_error_mm"] < 0.4 * figures["mean_motion_mm"]
    with Image.open(tmp_path / "demo.gif") as animation:
        assert animation.n_frames == figures["slices"]
    assert respmotion("info", tmp_path / "volumes.seq.nrrd")["seconds_a_frame"] == pytest.approx(0.9)
    assert respmotion("info", tmp_path / "model.npz")["frames"] == 14


def test_register_build_and_track_follow_the_lesion(respmotion, case, tmp_path):
    times = np.arange(30, 34, 0.5)
    rmm.write_series(case.series, tmp_path / "scan.nii.gz")
    rmm.write_series(case.phantom.series(times, grid=case.phantom.plane()), tmp_path / "cine.nii")
    motion = respmotion(
        "register", tmp_path / "scan.nii.gz", "--frames", "0:12", "--reference", 3, "-o", tmp_path / "motion"
    )
    assert (motion["frames"], motion["reference"]) == (12, 3)
    assert respmotion("build", tmp_path / "motion", "--modes", 4, "-o", tmp_path / "model")["modes"] == 4
    respmotion(
        "track",
        tmp_path / "model",
        tmp_path / "cine.nii",
        "--target",
        *case.phantom.lesion(case.times[3]),
        "-o",
        tmp_path / "a.csv",
    )
    table = np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["time"], times)
    assert (
        distances(
            table[["target_l", "target_p", "target_s"]].tolist(), [case.phantom.lesion(time) for time in times]
        ).mean()
        < 1
    )


def test_a_real_cine_is_modelled_and_tracked(respmotion, data, tmp_path):
    cine = data / "liver-cine-regular.nii.gz"
    respmotion("build", cine, "--frames", "0:200:2", "-o", tmp_path / "model.npz")
    figures = respmotion("track", tmp_path / "model.npz", cine, "--frames", "200:", "-o", tmp_path / "track.csv")
    assert figures["median_ncc"] > 0.95
    assert figures["not_applicable"] <= 0.02 * figures["slices"]


def test_output_is_kept_unless_forced_and_bad_input_is_one_message(respmotion, case, tmp_path):
    scan, output = tmp_path / "scan.nii", tmp_path / "output"
    rmm.write_series(case.series[:2], scan)
    output.write_text("precious")
    assert "--force" in respmotion("register", scan, "-o", output, fails=True)
    assert "is an input" in respmotion("register", scan, "-o", scan, "--force", fails=True)
    assert respmotion("build", scan, "-o", output, "--force", fails=True).count("\n") == 1
    assert output.read_text() == "precious"
    assert respmotion("register", scan, "-o", output, "--force")["frames"] == 2


def test_help_has_an_example_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "RespMotionModelLib.cli", "track", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    assert "example:" in result.stdout
    assert "numpy" not in result.stderr
