"""Gated PET in the panel."""

import numpy as np
from pet_files import GATED, suv_in, write_pet
from support import SMALL, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.volumes import add_series, add_volume
from RespMotionModelLib.phantom.pet import pet_frames, pet_gates


def test_gates_go_from_dicom_to_dicom_and_a_wrong_start_is_refused(user, tmp_path):
    phantom = rmm.Phantom(SMALL, breathing=rmm.Breathing("regular"))
    grid = centred_grid((30, 30, 36), (4, 4, 3), centre=(-68, 6, -30))
    write_pet(tmp_path / "gates", pet_gates(phantom, grid=grid), lambda t, _: GATED | {"TriggerTime": 600 * t})
    (tmp_path / "out").mkdir()
    user.panel.open_task("pet")
    user.choose(
        volumes=add_series(user.scene, phantom.series(np.arange(8) / 2, grid=grid), "Phases"),
        attenuation=add_volume(user.scene, phantom.image(0, grid=grid, contrast="attenuation"), "Map"),
    )
    user.paths, user.answers = [tmp_path / "gates", tmp_path / "gates", tmp_path / "out"], [0, 0]
    user.click("load_folder:gates", "correct_gates", "export_pet")
    assert user.shown("ABCD") == ["Uncorrected PET", "Corrected PET"] * 2
    assert np.abs(user.chart()["Seen in the gate"][1] - [0.9, 0.3, 0, 0, 0.2, 0.8]).max() < 0.15
    assert user.node("Attenuation", "vtkMRMLSequenceNode").GetNumberOfDataNodes() == 6
    assert suv_in(tmp_path / "out" / "pet").max() > 0.9 * pet_frames(phantom, [0], 0, counts=None).voxels(0).max()
    user.settings["gating"], user.settings["first_gate"], before = "phase", "exhale", user.names()
    user.click("correct_gates")
    assert "do not fit" in user.errors.pop()
    assert user.names() == before
