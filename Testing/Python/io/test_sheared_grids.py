"""A gantry tilt of 20 degrees. Each voxel holds a linear function of its place, so any reader can be checked."""

import struct

import numpy as np
import pytest
import SimpleITK as sitk
from support import array

import RespMotionModelLib as rmm

COSINE, SINE = np.cos(np.radians(20)), np.sin(np.radians(20))
TILTED = rmm.Grid((9, 40, 24), (2, 1.5, 3), (10, -20, 30), (1, 0, 0, 0, COSINE, 0, 0, -SINE, 1))
SLOPES = np.array([[1, 2, 3], [0.5, -1, 0], [0, 1, 1]])
FIELD = TILTED.image((TILTED.points() @ SLOPES.T).astype(np.float32))
VOLUME = sitk.VectorIndexSelectionCast(FIELD, 0)
POINTS = TILTED.points_at(np.random.default_rng(0).uniform(3, np.subtract(TILTED.size, 4), (20, 3)))
ENDINGS = [".nii", ".nii.gz", ".nrrd", ".mha"]


def assert_in_place(image):
    found = np.array([image.EvaluateAtPhysicalPoint(point) for point in POINTS.tolist()])
    np.testing.assert_allclose(found, POINTS @ (SLOPES.T if found.ndim == 2 else SLOPES[0]), atol=1e-3)
    assert rmm.Grid.of(image).contains(TILTED.corners).all()


def in_mrml(scene, path, node_class, storage_class):
    node, storage = (scene.AddNewNodeByClass(f"vtkMRML{name}Node") for name in (node_class, storage_class + "Storage"))
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return node


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_image_and_a_field_stay_in_place(tmp_path, scene, ending):
    from scenes import moved_by

    from RespMotionModelLib.mrml.volumes import image_of

    for name, image in (("volume", VOLUME), ("field", FIELD)):
        rmm.write_image(image, path := tmp_path / f"{name}{ending}")
        assert_in_place(sitk.ReadImage(path))
        assert_in_place(rmm.read_image(path))
    assert_in_place(image_of(in_mrml(scene, tmp_path / f"volume{ending}", "ScalarVolume", "VolumeArchetype")))
    transform = in_mrml(scene, path, "Transform", "Transform")
    transform.Inverse()  # Slicer takes a field to lead from the parent
    np.testing.assert_allclose(moved_by(transform, POINTS), POINTS + POINTS @ SLOPES.T, atol=1e-2)


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".seq.nrrd"])
def test_a_series_stays_in_place(tmp_path, scene, ending):
    from RespMotionModelLib.mrml.volumes import series_of

    rmm.write_series(rmm.Series([VOLUME * 2, VOLUME], [0, 1]), path := tmp_path / f"a{ending}")
    assert_in_place(rmm.read_series(path)[1])
    if ending == ".seq.nrrd":
        assert_in_place(sitk.VectorIndexSelectionCast(sitk.ReadImage(path), 1))
        assert_in_place(series_of(in_mrml(scene, path, "Sequence", "VolumeSequence"))[1])
    else:
        assert_in_place(sitk.ReadImage(path)[..., 1])
        rmm.write_image(sitk.JoinSeries([VOLUME * 2, VOLUME]), path)
        assert_in_place(sitk.ReadImage(path)[..., 1])


def test_labels_keep_their_values_and_volumes(tmp_path):
    labels = np.zeros(TILTED.shape, np.uint8)
    labels[4:20, 10:20, 2:7], labels[4:20, 20:30, 2:7] = 3, 9
    rmm.write_image(TILTED.image(labels), tmp_path / "a.nii")
    values, counts = np.unique(array(sitk.ReadImage(tmp_path / "a.nii")), return_counts=True)
    assert (values.tolist(), counts[1:].tolist()) == ([0, 3, 9], [800, 800])


def test_directions_that_are_only_rounded_are_not_resampled(tmp_path):
    grid = rmm.Grid(TILTED.size, TILTED.spacing, direction=(1, 0, 0, 0, 0.9397, 0.342, 0, -0.3421, 0.9397))
    rmm.write_image(grid.image(array(VOLUME)), tmp_path / "a.nii")
    np.testing.assert_array_equal(array(rmm.read_image(tmp_path / "a.nii")), array(VOLUME))


@pytest.mark.parametrize("qform_code", [0, 1])
def test_another_tool_s_sheared_sform_is_read(tmp_path, qform_code):
    sitk.WriteImage(sitk.GetImageFromArray(array(VOLUME)), path := tmp_path / "a.nii")
    content = bytearray(path.read_bytes())
    struct.pack_into("2h", content, 252, qform_code, 1)
    struct.pack_into("12f", content, 280, *(TILTED.index_to_point[:3] * [[-1], [-1], [1]]).ravel())
    path.write_bytes(content)
    assert_in_place(rmm.read_image(path))
