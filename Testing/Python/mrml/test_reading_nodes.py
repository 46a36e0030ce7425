"""Nodes that ride on our transforms, unplaced points, Slicer's DICOM sequences, and the parts of a model."""

import types

import numpy as np
import pytest
import slicer
from dicom_files import write_slice
from scenes import RAS, add_points, moved_by, saved_and_loaded
from support import ROOT, array, centred_grid, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml.models import add_model, model_of
from RespMotionModelLib.mrml.nodes import to_matrix
from RespMotionModelLib.mrml.regions import mask_of, target_of
from RespMotionModelLib.mrml.segments import add_segmentation
from RespMotionModelLib.mrml.sequences import browser_of, play
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.mrml.transforms import add_motion
from RespMotionModelLib.mrml.volumes import add_series, add_volume, series_of


@pytest.fixture
def motion(case, scene):
    return add_motion(scene, case.motion, "Motion", add_series(scene, case.series, "Volumes"))


@pytest.fixture(params=["motion", "tracked", "mid-position"])
def carrier(request, case, scene, logic, motion):
    """One of our transforms, away from the reference."""
    if request.param == "mid-position":
        return logic.mid_position(motion).GetNodeReference("RespMotionModel.field")
    deepest = int(np.argmax(case.phantom.breathing.depth(case.times)))
    if request.param == "tracked":
        slices = add_series(scene, case.phantom.series(case.times, grid=case.phantom.plane()), "Slices")
        motion = logic.track_transforms(logic.track(logic.build_model(motion), slices))
    proxy = play(motion)
    browser_of(motion).SetSelectedItemNumber(deepest)
    return proxy


def centre_of(mask):
    return rmm.Grid.of(mask).points()[array(mask) > 0].mean(axis=0)


def test_a_node_on_our_transform_is_read_in_its_reference_state_with_its_own_transforms(case, scene, carrier):
    lesion, shift = case.phantom.lesion(case.rest), np.array([3.0, 4, -5])
    assert distances(moved_by(carrier, lesion[None]), lesion) > 3
    own, matrix = scene.AddNewNodeByClass("vtkMRMLTransformNode"), np.eye(4)
    matrix[:3, 3] = shift * RAS
    own.SetMatrixTransformToParent(to_matrix(matrix))
    own.SetAndObserveTransformNodeID(carrier.GetID())
    mask, box = case.phantom.mask("lesion", case.rest), scene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    box.SetCenter(*centre_of(mask) * RAS)
    box.SetSize(10, 10, 10)
    point, series = add_points(scene, centre_of(mask)), add_series(scene, rmm.Series([mask]), "Masks")
    regions = [
        box,
        add_segmentation(scene, mask, "Lesion"),
        add_volume(scene, mask, "Labels", "vtkMRMLLabelMapVolumeNode"),
    ]
    for parent, expected in ((carrier, centre_of(mask)), (own, centre_of(mask) + shift)):
        for node in (point, play(series), *regions):
            node.SetAndObserveTransformNodeID(parent.GetID())
        found = [target_of(point)[0], centre_of(series_of(series)[0]), *(centre_of(mask_of(each)) for each in regions)]
        assert distances(found, expected).max() < 1e-3


def test_a_target_that_rides_is_taken_to_lie_in_the_reference(case, scene, logic, motion):
    point = add_points(scene, case.phantom.lesion(case.rest))
    with pytest.raises(rmm.RespMotionError, match="which frame"):
        logic.trajectory(motion, point)
    point.SetAndObserveTransformNodeID(play(motion).GetID())
    heights = columns_of(logic.trajectory(motion, point))["s"]
    assert np.abs(heights - [case.phantom.lesion(time)[2] for time in case.times]).max() < 2


def test_the_transforms_of_a_format_1_scene_are_known_as_ours(scene):
    assert scene.ReadFromMRB(str(ROOT / "Testing" / "Fixtures" / "panel-1.mrb"), True)
    breathing, point = scene.GetFirstNodeByName("Breathing"), add_points(scene, [-68, 6, -32])
    point.SetAndObserveTransformNodeID(breathing.GetID())
    assert distances(moved_by(breathing, np.array([[-68, 6, -32]])), [-68, 6, -32]) > 0.01
    np.testing.assert_array_equal(target_of(point), [[-68, 6, -32]])


def test_points_that_are_not_placed_are_left_out(scene, logic, motion):
    points = add_points(scene, [[1, 2, 3], [4, 5, 6], [7, 8, 9]])
    points.UnsetNthControlPointPosition(0)
    points.SetNthControlPointPositionMissing(2)
    np.testing.assert_array_equal(target_of(points), [[4, 5, 6]])
    points.UnsetNthControlPointPosition(1)
    with pytest.raises(rmm.RespMotionError, match="empty"):
        logic.trajectory(motion, points, drawn_on=0)


@pytest.fixture
def counted(scene):
    """Three frames under an index that only counts them, as Slicer's DICOM plugins make it."""
    return add_series(scene, rmm.Series([centred_grid((4, 4, 1), (1, 1, 1)).image(np.ones((1, 4, 4)))] * 3), "DICOM")


@pytest.mark.parametrize(
    ("tag", "unit", "times"),
    [("AcquisitionTime", "ms", [0, 0.4, 0.9]), ("DeltaStartTime", "sec", [0, 400, 900]), ("EchoTime", "ms", None)],
)
def test_a_multi_volume_sequence_has_the_times_of_its_labels(counted, tag, unit, times):
    names = ("FrameIdentifyingDICOMTagName", "FrameIdentifyingDICOMTagUnits", "FrameLabels", "NumberOfFrames")
    for name, text in zip(names, (tag, unit, "100.0,500.0,1000.0", "3"), strict=True):
        counted.SetAttribute(f"MultiVolume.{name}", text)
    found = series_of(counted).times
    assert (found is None) if times is None else np.allclose(found, times)
    counted.RemoveDataNodeAtValue("1")
    assert times is None or np.allclose(series_of(counted).times, times[::2])


def test_a_cine_sequence_has_its_trigger_times(counted):
    for item, text in enumerate(("0", "250", "500.5")):
        counted.GetNthDataNode(item).SetAttribute("DICOM.triggerTime", text)
    np.testing.assert_allclose(series_of(counted).times, [0, 0.25, 0.5005])


@pytest.mark.parametrize("plugin", ["multi-volume", "cine"])
def test_the_dicom_files_of_a_sequence_give_its_clock(counted, tmp_path, monkeypatch, plugin):
    files = [str(write_slice(tmp_path, 1, AcquisitionTime=time)) for time in ("100000.5", "100001", "100002")]
    if plugin == "cine":
        monkeypatch.setattr(
            slicer, "dicomDatabase", types.SimpleNamespace(fileForInstance=lambda uid: files[int(uid)]), raising=False
        )
        for item in range(3):
            counted.GetNthDataNode(item).SetAttribute("DICOM.instanceUIDs", str(item))
    else:
        counted.SetAttribute("MultiVolume.FrameFileList", ",".join(files))
        counted.SetAttribute("MultiVolume.NumberOfFrames", "3")
    assert (list(series_of(counted).times), series_of(counted).start) == ([0, 0.5, 1.5], 36000.5)


def test_a_model_is_exact_after_saving_and_says_if_a_part_is_gone(model, scene, tmp_path):
    add_model(scene, model, "Model")
    loaded = saved_and_loaded(scene, tmp_path)
    node = loaded.GetFirstNodeByName("Model")
    for ours, theirs in zip(model_of(node).components, model.components, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(array(model_of(node).reference), array(model.reference))
    loaded.RemoveNode(loaded.GetFirstNodeByName("Model modes"))
    node.Modified()
    with pytest.raises(rmm.RespMotionError, match="has been deleted"):
        model_of(node)
