import numpy as np
import pytest
from support import SMALL, array

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.regions import mask_of
from RespMotionModelLib.mrml.transforms import add_motion, motion_of
from RespMotionModelLib.mrml.volumes import add_series

PHANTOM = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"))


@pytest.mark.parametrize(("times", "name"), [([2.0], "lungs.nrrd"), ([0.0, 2.0], "lungs.seq.nrrd")])
def test_lungs_writes_the_true_lungs_of_each_frame_as_the_logic_finds_them(times, name, respmotion, logic, tmp_path):
    series = PHANTOM.series(times, contrast="ct")
    rmm.write_series(series, tmp_path / "ct.nii")
    figures = respmotion("lungs", tmp_path / "ct.nii", "-o", tmp_path / "out")
    found, truth = rmm.read_series(tmp_path / "out" / name)[-1], PHANTOM.mask("lungs", 2)
    assert rmm.dice(found, truth) > 0.95
    assert figures["volume_ml"][-1] == pytest.approx(array(truth).sum() * np.prod(truth.GetSpacing()) / 1000, rel=0.08)
    node = logic.segment_lungs(add_series(logic.scene, series, "CT"), len(times) - 1)
    assert array(found).sum() == np.count_nonzero(array(mask_of(node)))


def test_lungs_names_the_frame_without_any_and_writes_nothing(respmotion, tmp_path):
    frames = [PHANTOM.image(0), PHANTOM.grid.image(np.zeros(PHANTOM.grid.shape, np.int16))]
    rmm.write_series(rmm.Series(frames), tmp_path / "scan.nii")
    assert "Frame 1" in respmotion("lungs", tmp_path / "scan.nii", "-o", tmp_path / "out", fails=True)
    assert not (tmp_path / "out").exists()


def test_remodel_agrees_with_python_and_the_logic(respmotion, logic, tmp_path):
    series = PHANTOM.series(0.5 * np.arange(8), grid=PHANTOM.grid.resized((45, 25, 50))).loaded()
    motion = rmm.register(series, 0)
    rmm.save_motion(motion, tmp_path / "motion.npz")
    line = ("remodel", tmp_path / "motion.npz", "--method", "polynomial", "--degree", 3, "-o", tmp_path / "clean.npz")
    assert "--harmonics" in respmotion(*line, "--harmonics", 2, fails=True)
    assert 0.5 < respmotion(*line)["amplitude_kept"] < 1.1
    node = add_motion(logic.scene, motion, "Motion", add_series(logic.scene, series, "Phases"))
    for other in (rmm.remodel(motion, "polynomial", degree=3), motion_of(logic.remodel(node, "polynomial", degree=3))):
        np.testing.assert_allclose(rmm.load_motion(tmp_path / "clean.npz").fields, other.fields, atol=1e-4)
