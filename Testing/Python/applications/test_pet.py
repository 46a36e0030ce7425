import numpy as np
import pytest
from dicom_files import clock
from pet_files import SCAN, suv_in, write_pet
from support import array, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.io.tables import write_table
from RespMotionModelLib.mrml.volumes import add_series, add_volume, image_of, series_of
from RespMotionModelLib.phantom.pet import PET_GRID, pet_frames

STARTS = 30 + 0.4 * np.arange(12)
GRID = centred_grid((6, 6, 10), (4, 4, 4))


def shift(down):
    return rmm.Deformation(np.zeros((*GRID.shape, 3)) + np.array([0, 0, -down]), GRID)


def test_frames_count_by_duration_and_only_where_they_are_in_view():
    frames = [GRID.image(np.full(GRID.shape, value, np.int16)) for value in (10, 30)]
    corrected = array(rmm.correct_pet(frames, [shift(0), shift(12)], durations=[1, 3]))
    np.testing.assert_allclose(corrected[:, 0, 0], [10] * 3 + [25] * 7, atol=1e-3)
    for deformations, durations in (([shift(0)], None), ([shift(0)] * 2, [1, -1])):
        with pytest.raises(rmm.RespMotionError, match="for each"):
            rmm.correct_pet(frames, deformations, durations)


@pytest.fixture(scope="module")
def study(case):
    slices = case.phantom.series(np.arange(29.8, 35.2, 0.15), grid=case.phantom.plane(), contrast="navigator").loaded()
    peak = array(pet_frames(case.phantom, [case.rest], 0, counts=None)[0]).max()
    return slices, pet_frames(case.phantom, STARTS, 0.4, counts=1e7).loaded(), peak


def test_the_command_restores_the_lesions_peak_and_moves_the_attenuation(respmotion, case, model, study, tmp_path):
    slices, frames, peak = study
    model.save(tmp_path / "model.npz")
    write_table(rmm.track_table(model.tracker().track(slices)), tmp_path / "track.csv")
    rmm.write_series(rmm.Series(frames, STARTS - 30), tmp_path / "pet.nii")
    rmm.write_image(case.phantom.image(case.rest, grid=PET_GRID, contrast="attenuation"), tmp_path / "mu.nii")
    arguments = "correct", tmp_path / "pet.nii", tmp_path / "model.npz", tmp_path / "track.csv", "-o", tmp_path / "out"
    assert "offset" in respmotion(*arguments, fails=True)
    assert respmotion(*arguments, "--offset", 30, "--attenuation", tmp_path / "mu.nii")["frames_used"] == 12
    assert np.mean([array(frame) for frame in frames], axis=0).max() < 0.8 * peak
    assert array(rmm.read_image(tmp_path / "out" / "corrected.nii.gz")).max() > 0.88 * peak
    inhale = int(np.argmax(case.phantom.breathing.depth(STARTS + 0.2)))
    truth = array(case.phantom.image(STARTS[inhale] + 0.2, grid=PET_GRID, contrast="attenuation"))
    before = rmm.read_image(tmp_path / "mu.nii")
    after = rmm.read_series(tmp_path / "out" / "attenuation.nii.gz")[inhale]
    assert np.abs(array(after) - truth).mean() < 0.4 * np.abs(array(before) - truth).mean()


def test_the_command_gives_dicom_for_dicom_or_says_why_not(respmotion, model, study, tmp_path):
    model.save(tmp_path / "model.npz")
    write_table(rmm.track_table(model.tracker().track(study[0])), tmp_path / "track.csv")
    frames = rmm.Series([frame[20:45, 20:45, 30:54] for frame in study[1]])

    def correct(name, **tags):
        tags["ActualFrameDuration"] = 400
        write_pet(tmp_path / name, frames, lambda t, _: tags | {"AcquisitionTime": clock(SCAN + 0.4 * t)})
        inputs = (tmp_path / each for each in (name, "model.npz", "track.csv"))
        return respmotion("correct", *inputs, "--offset", 30, "-o", tmp_path / "out", "--force")["dicom"]

    assert correct("whole") == "pet"
    assert 0.88 < suv_in(tmp_path / "out" / "pet").max() / study[2] < 1.05
    assert "lacks Units" in correct("stripped", Units=None)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["corrected.nii.gz"]


def test_frames_under_an_alarm_are_left_out(model, study):
    table = rmm.track_table(model.tracker().track(study[0]))
    table["applicable"][(table["time"] > 30.5) & (table["time"] < 30.7)] = False
    assert np.flatnonzero(~rmm.match_pet(study[1], model, table).applicable).tolist() == [1]


def test_the_logic_corrects_pet_on_nodes(case, model, study, scene, logic, tmp_path):
    model.save(tmp_path / "model.npz")
    track = logic.track(logic.load_model(tmp_path / "model.npz"), add_series(scene, study[0], "Slices"))
    frames = add_series(scene, study[1], "PET")
    assert array(image_of(logic.correct_pet(frames, track))).max() > 0.88 * study[2]
    attenuation = add_volume(scene, case.phantom.image(case.rest, grid=PET_GRID, contrast="attenuation"), "Attenuation")
    np.testing.assert_allclose(series_of(logic.move_attenuation(attenuation, frames, track)).times, STARTS)
