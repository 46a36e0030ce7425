import json
import shutil
import struct
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import write_slice
from scenes import moved_by, new_scene
from support import OBLIQUE, ROOT, array, centred_grid, distances, wave

import RespMotionModelLib as rmm

POINTS = np.random.default_rng(0).uniform(-20, 20, (50, 3))
GRID = centred_grid((30, 32, 24), (3, 3, 4), OBLIQUE)
SERIES = rmm.Series([GRID.image((1000 + GRID.points() @ (1, 2, n)).astype(np.int16)) for n in (3, 4)])
FIELD = wave(GRID.points())


def motion_on(direction):
    nodes = centred_grid((30, 30, 28), (5, 5, 6), direction)
    return rmm.Motion([0 * nodes.points(), wave(nodes.points())], nodes, SERIES[0], 0)


def through(field, points):
    transform = sitk.DisplacementFieldTransform(sitk.Cast(field, sitk.sitkVectorFloat64))
    return np.array([transform.TransformPoint(point) for point in points.tolist()])


def assert_valid(path):
    if shutil.which("dciodvfy") is None:
        pytest.skip("dciodvfy, from dicom3tools, is not installed")
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True, check=False).stderr
    assert report
    assert "Error" not in report, report


@pytest.mark.parametrize("form", ["nii.gz", "nrrd"])
def test_exported_fields_move_points_rightly_in_simpleitk_and_come_back(respmotion, tmp_path, direction, form):
    rmm.save_motion(motion_on(direction), tmp_path / "motion.npz")
    rmm.write_image(centred_grid((30, 30, 30), (4, 4, 2)).image(np.ones((30, 30, 30))), tmp_path / "pet.nii")
    for maps, (start, end) in {
        "reference-to-frame": (POINTS, POINTS + wave(POINTS)),
        "frame-to-reference": (POINTS + wave(POINTS), POINTS),
    }.items():
        respmotion(
            "export",
            "fields",
            tmp_path / "motion.npz",
            "--maps",
            maps,
            "--grid",
            tmp_path / "pet.nii",
            "--format",
            form,
            "-o",
            tmp_path / maps,
        )
        assert distances(through(sitk.ReadImage(tmp_path / maps / f"{maps}-001.{form}"), start), end).max() < 0.06
        assert (
            distances(
                rmm.read_motion(tmp_path / maps, SERIES, 0, maps=maps)[1].move_points(POINTS), POINTS + wave(POINTS)
            ).max()
            < 0.1
        )


def test_fields_in_other_conventions_are_read_or_asked_about(tmp_path):
    for name in ("bare", "niftyreg", "transform"):
        (tmp_path / name).mkdir()
    sitk.WriteImage(
        sitk.JoinSeries([GRID.image(FIELD[..., n] * (-1, -1, 1)[n]) for n in range(3)]), tmp_path / "bare" / "1.nii"
    )
    sitk.WriteImage(GRID.image((GRID.points() + FIELD) * (-1, -1, 1)), file := tmp_path / "niftyreg" / "1.nii")
    content = bytearray(file.read_bytes())
    content[56:60], content[328:338] = struct.pack("<f", 0), b"NREG_TRANS"
    file.write_bytes(content)
    sitk.WriteTransform(sitk.DisplacementFieldTransform(GRID.image(FIELD)), tmp_path / "transform" / "1.h5")
    with pytest.raises(rmm.RespMotionError, match="LPS or RAS"):
        rmm.read_motion(tmp_path / "bare", SERIES, 0, maps="reference-to-frame")
    for name, space in (("bare", "ras"), ("niftyreg", None), ("transform", None)):
        motion = rmm.read_motion(tmp_path / name, SERIES, 0, maps="reference-to-frame", space=space)
        assert distances(motion[1].move_points(POINTS), POINTS + wave(POINTS)).max() < 0.06


@pytest.mark.parametrize("modality", ["CT", "MR"])
def test_phases_become_valid_derived_series_that_simpleitk_reads(tmp_path, modality):
    source = write_slice(tmp_path / "source", 0, Modality=modality)
    rmm.write_dicom_series(SERIES, tmp_path / "out", like=source.parent)
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "out" / "phase01"))
    for image in (sitk.ReadImage(files), rmm.read_series(tmp_path / "out")[1]):
        assert rmm.Grid.of(image).matches(GRID)
        np.testing.assert_array_equal(array(image), array(SERIES[1]))
    tags = pydicom.dcmread(files[0])
    assert (tags.ImageType[0], tags.StudyInstanceUID, tags.FrameOfReferenceUID) == ("DERIVED", "1.2.3", "1.2.4")
    assert not tags.SeriesInstanceUID.startswith("1.2.5")
    assert_valid(files[0])


def test_a_registration_object_maps_registered_points_to_the_source(tmp_path, direction):
    rmm.write_dicom_registrations(motion_on(direction), tmp_path / "out", like=write_slice(tmp_path, 0))
    tags = pydicom.dcmread(tmp_path / "out" / "registration001.dcm")
    (item,) = tags.DeformableRegistrationSequence
    (lattice,) = item.DeformableRegistrationGridSequence
    axes = np.reshape(lattice.ImageOrientationPatient, (2, 3)).astype(float)
    grid = rmm.Grid(
        lattice.GridDimensions, lattice.GridResolution, lattice.ImagePositionPatient, np.c_[axes.T, np.cross(*axes)]
    )
    field = grid.image(np.frombuffer(lattice.VectorGridData, "<f4").reshape(*grid.shape, 3))
    assert distances(through(field, POINTS), POINTS + wave(POINTS)).max() < 0.06
    assert tags.FrameOfReferenceUID == item.SourceFrameOfReferenceUID == "1.2.4"
    assert_valid(tags.filename)


def test_landmarks_arrive_in_lps_from_every_form(tmp_path):
    forms = {
        "a.csv": "Landmarks\n\nName;L (mm);P (mm);S (mm)\na;1,5;2;3\nb;4;5;6\n",
        "b.csv": "label,r,a,s\na,-1.5,-2,3\nb,-4,-5,6",
        "c.fcsv": "# Markups fiducial file version = 4.10\n# CoordinateSystem = 0\n1,-1.5,-2,3,0,0,0,1,1,1,0,a,,\n2,-4,-5,6,0,0,0,1,1,1,0,b,,",  # noqa: E501
        "d.mrk.json": json.dumps({"markups": [{"coordinateSystem": "LPS", "controlPoints": [{"position": [1.5, 2, 3]}, {"position": [4, 5, 6]}]}]}),  # noqa: E501
    }  # fmt: skip
    for name, text in (forms | {"e.csv": "x,y,z\n1.5,2,3\n4,5,6"}).items():
        (tmp_path / name).write_text(text)
        np.testing.assert_allclose(rmm.read_landmarks(tmp_path / name, space="lps"), [[1.5, 2, 3], [4, 5, 6]])
    with pytest.raises(rmm.RespMotionError, match="LPS or RAS"):
        rmm.read_landmarks(tmp_path / "e.csv")


def test_a_model_and_a_scene_of_format_1_still_open():
    from RespMotionModelLib.mrml.models import model_of

    folder, scene = ROOT / "Testing" / "Fixtures", new_scene()
    assert scene.ReadFromMRB(str(folder / "scene-1.mrb"))
    for model in (rmm.load_model(folder / "model-1.npz"), model_of(scene.GetFirstNodeByName("Motion model"))):
        np.testing.assert_allclose(model.deformation(model.weights[2]).move_points([1, 2, 3]), [1, 2, -7], atol=1e-4)
    np.testing.assert_allclose(
        moved_by(scene.GetFirstNodeByName("Motion").GetNthDataNode(2), np.array([[1, 2, 3]])), [[1, 2, -7]]
    )


def test_a_motion_of_format_1_opens_whole_and_asks_where_a_target_was_drawn():
    motion = rmm.load_motion(ROOT / "Testing" / "Fixtures" / "motion-1.npz")
    assert (list(motion.times), motion.region.sum(), motion.reference.GetSize()) == ([0, 1, 2, 3], 27, (6, 6, 6))
    np.testing.assert_allclose(rmm.trajectory(motion, [0, 0, 0], drawn_on=0).amplitude, [0, 4, 10])
    with pytest.raises(rmm.RespMotionError, match="which frame"):
        rmm.trajectory(motion, [0, 0, 0])
