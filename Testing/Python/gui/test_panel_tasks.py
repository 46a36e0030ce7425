"""Files, synthesis, planning, PET and validation in the panel."""

import numpy as np
import pytest
from dicom_files import write_slice
from dicom_objects import write_waveform
from scenes import RAS, add_points, moved_by
from support import array, distances
from vtk.util.numpy_support import vtk_to_numpy

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.segments import add_segmentation
from RespMotionModelLib.mrml.sequences import browser_of
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.mrml.volumes import add_series, add_volume, series_of
from RespMotionModelLib.phantom.acquisitions import STACK, multi_slice_cine
from RespMotionModelLib.phantom.pet import pet_frames


def test_files_load_and_save_with_their_endings(user, frames, phantom, tmp_path):
    rmm.write_series(frames[:4], tmp_path / "scan.nii")
    rmm.write_series(phantom.series([30, 31], grid=phantom.plane()), tmp_path / "cine.nrrd")
    user.paths += [
        tmp_path / name for name in ("scan.nii", "cine.nrrd", "track", "model", "model.npz", "scan.nii", "model")
    ]
    user.click("load_file:volumes", "load_file:slices", "run_track", "save_track", "save_model")
    user.consents.append(False)
    user.click("open_model", "load_file:more_volumes", "update_model", "save_model")
    assert (len(rmm.load_model(tmp_path / "model.npz").weights), user.status) == (4, "Cancelled.")
    assert list(rmm.read_track(tmp_path / "track.csv").times) == [30, 31]


def test_a_folder_of_several_series_offers_them_in_a_list(user, tmp_path):
    for number, (name, count) in enumerate((("Cine one", 2), ("Other cine", 3)), start=1):
        for frame in range(count):
            tags = {"SeriesInstanceUID": f"1.2.{number}", "SeriesNumber": number, "SeriesDescription": name}
            write_slice(tmp_path, 1, AcquisitionTime=f"10000{frame}", **tags)
    user.paths.append(tmp_path)
    user.answers.append(1)
    user.click("load_folder:slices")
    assert ["Cine one" in user.offered[0], "Other cine" in user.offered[1]] == [True, True]
    assert list(series_of(user.settings["slices"]).times) == [0, 1, 2]


def test_synthesis_shows_the_original_beside_the_synthetic_and_uses_edited_peaks(user, phantom, tmp_path):
    user.choose(images=add_series(user.scene, multi_slice_cine(phantom, STACK.resized((64, 64, 12))), "Slices"))
    user.settings["reports"] = True
    user.paths.append(tmp_path)
    user.click("sort_slices")
    user.settings["reports"] = False
    assert (tmp_path / "sorting.html").stat().st_size > 10_000
    count = len(user.chart()["End-inhale"][0])
    user.settings["peaks"].RemoveRow(3)
    user.click("sort_and_remodel")
    assert user.settings["peaks"].GetNumberOfRows() == count - 1
    assert [name.split()[0] for name in user.shown("ABCD")] == ["Phases", "Synthetic"] * 2
    browser = browser_of(user.settings["exported"])
    browser.SetPlaybackActive(False)
    seen = []
    for phase in (0, 5):
        browser.SetSelectedItemNumber(phase)
        seen.append([user.pixels(letter)[:, :300] for letter in "AB"])
    assert np.abs(seen[1][0] - seen[1][1]).mean() < 0.7 * np.abs(seen[0][0] - seen[1][1]).mean()
    heights = []
    for value in (5, 50):
        user.ui["phase"].value = value
        heights.append(moved_by(user.node("Breathing"), phantom.lesion(0)[None])[0, 2])
    assert np.diff(heights) > 6
    user.click("synthesize_as_registered")
    assert user.shown("B") == ["Synthetic"]


def test_the_contours_play_inside_the_itv(loaded, phantom):
    loaded.choose(target=add_segmentation(loaded.scene, phantom.mask("lesion", 0, grid=STACK), "Lesion"))
    loaded.answers.append(0)
    loaded.click("plan")
    browser = browser_of(loaded.settings["volumes"])
    assert browser.GetPlaybackActive()
    assert loaded.node("ITV").GetDisplayNode().GetVisibility()
    browser.SetPlaybackActive(False)
    for frame in (0, 2):
        browser.SetSelectedItemNumber(frame)
        coloured = np.ptp(loaded.pixels("B"), axis=-1) > 30
        assert distances(loaded.points("B")[coloured].mean(axis=0), phantom.lesion(0.9 * frame)) < 3
        assert loaded.chart()["Now"][0][0] == frame
    loaded.click("mid_position")
    assert loaded.shown("AB") == ["Volumes", "Mid-position"]


def test_a_target_that_moves_with_the_anatomy_has_one_path_at_any_frame_of_the_playback(loaded, phantom):
    loaded.ui["reference"].value = 0
    loaded.click("run_track")
    point, paths = add_points(loaded.scene, phantom.lesion(0)), []
    loaded.choose(moved=point, target=point)
    loaded.click("attach")
    for row in (0, 3):
        browser_of(loaded.settings["slices"]).SetSelectedItemNumber(row)
        shown = np.array(point.GetNthControlPointPositionWorld(0)) * RAS
        loaded.click("plan")
        paths.append((shown[2], *columns_of(loaded.node("Trajectory"))["s"]))
    assert abs(paths[0][0] - paths[1][0]) > 3
    assert paths[0][1:] == paths[1][1:]


def test_results_are_exported_and_read_back(loaded, phantom, tmp_path):
    loaded.ui["reference"].value, loaded.settings["fields_map"] = 3, "reference-to-frame"
    loaded.choose(target=add_points(loaded.scene, phantom.lesion(2.7)), exported=loaded.settings["volumes"])
    loaded.click("plan")
    first = columns_of(loaded.node("Trajectory"))["s"]
    assert np.ptp(first) == pytest.approx(np.ptp([phantom.lesion(0.9 * frame)[2] for frame in range(10)]), abs=1.5)
    for name in ("fields", "dicom"):
        (tmp_path / name).mkdir()
    (tmp_path / "trace.csv").write_text("time,belt\n5,0\n6,1\n7,0")
    loaded.paths += [
        *[tmp_path / "fields"] * 2,
        write_slice(tmp_path / "source", 0),
        tmp_path / "dicom",
        tmp_path / "trace.csv",
        write_waveform(tmp_path / "study" / "breathing.dcm", {"Belt": [3, 1, 2]}).parent,
    ]
    loaded.answers.append(2)
    ours = loaded.settings["motion"]
    loaded.click("export_fields", "load_fields", "export_dicom", "load_trace")
    assert list(loaded.chart()["Signal"][0]) == [5, 6, 7]
    loaded.click("load_trace_folder")
    assert list(loaded.chart()["Signal"][1]) == [3, 1, 2]
    loaded.click("plan")
    assert loaded.settings["motion"] is not ours
    np.testing.assert_allclose(columns_of(loaded.node("Trajectory"))["s"], first, atol=0.2)
    assert (len(rmm.read_series(tmp_path / "dicom")), len(list(tmp_path.glob("fields/*.nrrd")))) == (10, 10)


def test_pet_is_shown_before_and_after_and_its_attenuation_moves(loaded, phantom):
    pet = pet_frames(phantom, 30 + 0.5 * np.arange(5), 0.5, counts=None)
    loaded.choose(
        pet=add_series(loaded.scene, pet, "PET"),
        attenuation=add_volume(loaded.scene, phantom.image(0, contrast="attenuation"), "Map"),
    )
    loaded.click("correct_pet")
    assert loaded.shown("ABCD") == ["Uncorrected PET", "Corrected PET"] * 2
    assert loaded.logic("B").GetSliceNode().GetFieldOfView()[1] < 300
    loaded.click("move_attenuation")
    assert loaded.shown("A") == ["Attenuation"]


def test_each_lung_segment_is_edited_on_its_own_frame(loaded):
    loaded.click("segment_lungs")
    editor, browser = loaded.node("Lung editor"), browser_of(loaded.settings["volumes"])
    reference = int(loaded.settings["motion"].GetAttribute("RespMotionModel.Reference"))
    for which, other, frame in (("reference", "frame", reference), ("frame", "reference", 2)):
        loaded.click(f"edit_lungs:{which}")
        lungs = loaded.settings[f"{which}_lungs"]
        assert (editor.GetSegmentationNode(), editor.GetSourceVolumeNode().GetName()) == (lungs, "Volumes")
        assert (browser.GetSelectedItemNumber(), loaded.shown("A")) == (frame, ["Volumes"])
        assert [loaded.settings[f"{name}_lungs"].GetDisplayNode().GetVisibility() for name in (which, other)] == [1, 0]


def test_compare_shows_the_surface_its_legend_and_figures_of_the_corrected_segment(loaded):
    loaded.click("compare_lungs")
    before, surface = float(loaded.figures()["Dice"][0]), loaded.node("Surface distance")
    displays = [surface.GetNthDisplayNode(n) for n in range(surface.GetNumberOfDisplayNodes())]
    assert [each.GetClassName() for each in displays] == ["vtkMRMLModelDisplayNode", "vtkMRMLColorLegendDisplayNode"]
    assert all(each.GetVisibility() and each.IsDisplayableInView(loaded.view("V").GetID()) for each in displays)
    edited = loaded.settings["frame_lungs"]
    labels = edited.GetBinaryLabelmapInternalRepresentation("Lungs of frame 2")
    vtk_to_numpy(labels.GetPointData().GetScalars())[: labels.GetNumberOfPoints() // 2] = 0
    labels.Modified()
    loaded.click("compare_lungs")
    assert float(loaded.figures()["Dice"][0]) < 0.8 < 0.95 < before
    loaded.click("segment_lungs")
    assert loaded.scene.IsNodePresent(edited)


def test_validation_shows_its_table_with_the_landmarks(loaded, phantom, tmp_path):
    files = [tmp_path / f"frame{frame + 1}.csv" for frame in range(10)]
    for frame, file in enumerate(files):
        points = phantom.move_points([[-68, 6, -32], [60, 10, -50]], 0, 0.9 * frame)
        np.savetxt(file, points * (-1, -1, 1), delimiter=",", header="x,y,z", comments="")
    loaded.paths.append(sorted(files))
    loaded.settings["landmarks_space"] = "ras"
    loaded.settings["techniques"], loaded.settings["positions"] = ["pca-image"], 0
    loaded.click("load_landmarks", "validate")
    before, after = map(float, loaded.figures()["Landmark error (mm)"])
    assert after < 1.5 < before
    assert list(loaded.chart()) == ["PCA, by slice", "Uncorrected"]


def test_the_review_passes_our_motion_and_fails_a_shrunken_one(loaded, tmp_path):
    from RespMotionModelLib.mrml.transforms import add_motion, motion_of

    loaded.settings["reports"] = True
    loaded.paths.append(tmp_path)
    loaded.click("review")
    assert loaded.figures()["Matched features (mm)"][0] == "pass"
    assert (loaded.figures()["Landmark error (mm)"][0], (tmp_path / "review.html").is_file()) == ("not measured", True)
    motion, loaded.settings["reports"] = motion_of(loaded.settings["motion"]), False
    loaded.choose(
        motion=add_motion(loaded.scene, motion.with_fields(0.3 * motion.fields), "Shrunk", loaded.settings["volumes"])
    )
    loaded.click("review")
    assert (loaded.figures()["Matched features (mm)"][0], "Not passed" in loaded.status) == ("FAIL", True)


def test_a_bad_frame_is_refused_by_its_number_and_can_be_left_out(user, frames):
    images = [*frames[:6], frames.grid.image(np.ascontiguousarray(array(frames[6])[::-1])), *frames[7:]]
    user.choose(volumes=add_series(user.scene, rmm.Series(images, frames.times), "Volumes"))
    user.click("register")
    assert "rame 6" in user.errors.pop()
    user.ui["leave_out"].text = "6"
    user.click("drop_frames", "register")
    np.testing.assert_allclose(series_of(user.settings["volumes"]).times, np.delete(frames.times, 6))
    assert user.settings["motion"].GetNumberOfDataNodes() == 9
