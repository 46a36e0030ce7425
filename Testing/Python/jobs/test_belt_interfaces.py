"""The manual's recipe for a belt, and that Python, the logic and the command line agree on it."""

import re
import shlex

import numpy as np
import pytest
from belts import lesion_errors
from scenes import add_points, moved_by, new_scene
from support import ROOT, array, ncc

import RespMotionModelLib as rmm
from RespMotionModelLib.io.tables import write_table
from RespMotionModelLib.mrml.models import model_of
from RespMotionModelLib.mrml.tables import track_of
from RespMotionModelLib.mrml.transforms import add_motion
from RespMotionModelLib.mrml.volumes import add_series, image_of
from RespMotionModelLib.phantom.belt import COUGH, first_trace, later_trace
from RespMotionModelLib.phantom.pet import pet_frames

PAGE = (ROOT / "docs" / "belt.md").read_text()


@pytest.fixture(scope="module")
def folder(case, tmp_path_factory):
    folder, phantom = tmp_path_factory.mktemp("belt"), case.phantom
    for name, trace in (("belt", first_trace(phantom.breathing)), ("later", later_trace(phantom.breathing))):
        write_table({"time": trace.times, "signal": trace.values}, folder / f"{name}.csv")
    rmm.write_series(case.series[:14], folder / "scan.seq.nrrd")
    rmm.write_series(phantom.series(62 + 0.6 * np.arange(6), grid=phantom.plane()), folder / "few.seq.nrrd")
    rmm.write_series(pet_frames(phantom, 80 + 0.6 * np.arange(8), 0.6), folder / "pet.seq.nrrd")
    rmm.write_image(phantom.mask("lesion", case.times[0]), folder / "gtv.nrrd")
    rmm.save_motion(case.motion, folder / "motion.npz")
    return folder


def test_the_recipes_follow_the_lesion_and_correct_the_pet(folder, case, respmotion, monkeypatch):
    monkeypatch.chdir(folder)
    figures = [respmotion(*shlex.split(line)) for line in re.findall(r"^respmotion (.*)$", PAGE, re.MULTILINE)]
    for name in ("track.csv", "calibrated.csv"):
        track = rmm.read_track(name)
        assert lesion_errors(track, case.phantom)[track.applicable].mean() < 1.5
        assert not track.applicable[(track.times > COUGH[0]) & (track.times < COUGH[1] - 0.5)].any()
    assert "cough" in (folder / "track.html").read_text()
    corrected = next(each for each in figures if "frames_used" in each)
    assert 7 in corrected["frames_left_out_by_the_alarm"]
    still = pet_frames(case.phantom, [case.times[figures[0]["reference"]]], 0, counts=None)[0]
    blurred = rmm.average_image(rmm.read_series("pet.seq.nrrd")[: corrected["frames_used"]])
    assert ncc(rmm.read_image("pet/corrected.nii.gz"), still) > ncc(blurred, still)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})


def test_python_the_logic_and_the_command_agree(folder, case, logic, respmotion, monkeypatch, tmp_path):
    monkeypatch.chdir(folder)
    building = {"technique": "cycle-surrogate", "modes": 3}
    tracking = {"rate": 4, "baseline": "sensor", "margin": 4, "drawn_on": 2, "tolerance": 1.5}
    point, few = case.phantom.lesion(case.times[2]), rmm.read_series("few.seq.nrrd")

    model = rmm.build_surrogate_model(case.motion, rmm.read_trace("belt.csv", offset=0.1), **building)
    ours = rmm.track(model, rmm.read_trace("later.csv", offset=0.2), images=few, target=point, **tracking)

    motion = add_motion(logic.scene, case.motion, "Motion", add_series(logic.scene, case.series, "Volumes"))
    node = logic.build_surrogate_model(motion, logic.load_trace("belt.csv"), trace_offset=0.1, **building)
    inputs = {"images": add_series(logic.scene, few, "Few"), "target": add_points(logic.scene, point)}
    table = logic.track_trace(node, logic.load_trace("later.csv"), trace_offset=0.2, **inputs, **tracking)

    def flags(options):
        return [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]

    file, out = tmp_path / "model.npz", tmp_path / "track.csv"
    respmotion("build", "motion.npz", "--trace", "belt.csv", "--trace-offset", 0.1, *flags(building), "-o", file)
    more = flags(tracking | {"trace_offset": 0.2, "calibrate_on": "few.seq.nrrd"})
    respmotion("track", file, "later.csv", "--target", *point, *more, "-o", out)

    for other in (track_of(table), rmm.read_track(out)):
        assert list(other.reasons) == list(ours.reasons)
        for name in ("times", "positions", "uncertainty", "beam_on"):
            np.testing.assert_allclose(getattr(other, name), getattr(ours, name), atol=1e-3)
    transform, at_rest = logic.track_transforms(table).GetNthDataNode(9), model.target_points(point, 2)
    np.testing.assert_allclose(moved_by(transform, at_rest.reshape(1, 3))[0], ours.positions[9], atol=0.1)
    pet = rmm.read_series("pet.seq.nrrd")
    corrected = logic.correct_pet(add_series(logic.scene, pet, "PET"), table)
    np.testing.assert_allclose(
        array(image_of(corrected)), array(rmm.correct_pet_by_track(pet, model, ours).image), 1e-3
    )


def test_a_saved_scene_keeps_the_model_and_the_reasons(folder, case, logic, tmp_path):
    volumes = add_series(logic.scene, case.series, "Volumes")
    motion = add_motion(logic.scene, case.motion, "Motion", volumes)
    node = logic.build_surrogate_model(motion, logic.load_trace(folder / "belt.csv"))
    before = track_of(logic.track_trace(node, logic.load_trace(folder / "later.csv"), rate=1))
    delay = model_of(node).surrogate.delay
    for each in (motion, volumes):
        logic.scene.RemoveNode(each)
    assert logic.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene = new_scene()
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    after = track_of(scene.GetFirstNodeByName("Track"))
    assert (list(after.reasons), after.notes) == (list(before.reasons), before.notes)
    assert model_of(scene.GetFirstNodeByName("Surrogate model")).surrogate.delay == delay


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("build motion.npz --delay 0.2", "--delay"),
        ("track plain.npz later.csv", "built without a trace"),
        ("track plain.npz few.seq.nrrd --signal-gain 2", "--signal-gain"),
        ("track plain.npz later.csv --no-drift", "--no-drift"),
    ],
)
def test_what_does_not_apply_is_refused(folder, model, respmotion, monkeypatch, line, message):
    monkeypatch.chdir(folder)
    model.save("plain.npz")
    assert message in respmotion(*line.split(), "-o", "out", fails=True)
