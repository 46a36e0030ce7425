import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from scenes import RAS, add_points, moved_by, saved_and_loaded
from support import OBLIQUE, array, centred_grid, distances, wave

import RespMotionModelLib as rmm
from RespMotionModelLib.mrml import RespMotionLogic
from RespMotionModelLib.mrml.nodes import to_matrix
from RespMotionModelLib.mrml.regions import mask_of
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.mrml.transforms import set_deformation
from RespMotionModelLib.mrml.volumes import add_series, add_volume, image_of, series_of


def test_the_main_job_survives_saving_and_loading(case, scene, logic, tmp_path):
    slices = case.phantom.series([30, 31, 32], grid=case.phantom.plane(), contrast="navigator")
    transforms = logic.register(add_series(scene, case.series[:10], "Volumes"), reference=3)
    lesion = add_points(scene, case.phantom.lesion(case.times[3]))
    table = columns_of(logic.track(logic.build_model(transforms), add_series(scene, slices, "Slices"), target=lesion))
    found = np.transpose([table[f"target_{axis}"] for axis in "lps"])
    assert distances(found, [case.phantom.lesion(time) for time in slices.times]).max() < 1.5

    loaded = saved_and_loaded(scene, tmp_path)
    logic, node = RespMotionLogic(loaded), loaded.GetFirstNodeByName
    points = case.phantom.points("liver", time=case.times[3], count=200)
    for item, time in [
        (node("Motion").GetNthDataNode(1), case.times[1]),
        (logic.track_transforms(node("Track")).GetNthDataNode(2), 32),
    ]:
        assert distances(moved_by(item, points), case.phantom.move_points(points, case.times[3], time)).mean() < 1.5
    for model in (node("Motion model"), logic.build_model(node("Motion"))):
        again = columns_of(logic.track(model, node("Slices"), target=node(lesion.GetName())))
        np.testing.assert_allclose(again["weight_1"], table["weight_1"], atol=0.01)


def test_slicer_warps_an_oblique_volume_as_the_library_does(scene, direction):
    nodes, grid = centred_grid((30, 30, 30), (6, 6, 6), direction), centred_grid((40, 40, 30), (2, 2, 3), OBLIQUE.T)
    deformation = rmm.Deformation(wave(nodes.points()), nodes)
    image = grid.image((grid.points() @ (1, 2, 3)).astype(np.float32))
    volume = add_volume(scene, image, "Volume")
    volume.SetAndObserveTransformNodeID(
        set_deformation(scene.AddNewNodeByClass("vtkMRMLTransformNode"), deformation).GetID()
    )
    inner = np.s_[6:-6, 6:-6, 6:-6]
    shown = sitk.Resample(image_of(volume), image)
    np.testing.assert_allclose(array(shown)[inner], array(deformation.to_frame(image))[inner], atol=0.2)


def test_volumes_under_a_parent_transform_give_motion_in_world_coordinates(case, scene, logic):
    volumes = add_series(scene, case.series[:2], "Volumes")
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(volumes.GetID())
    parent, matrix = scene.AddNewNodeByClass("vtkMRMLTransformNode"), np.eye(4)
    matrix[:3] = np.c_[OBLIQUE, (30, -40, 50)]
    parent.SetMatrixTransformToParent(to_matrix(matrix))
    browser.GetProxyNode(volumes).SetAndObserveTransformNodeID(parent.GetID())
    points = case.phantom.points("liver", time=case.times[0], count=200)
    truth = moved_by(parent, case.phantom.move_points(points, *case.times[:2]))
    assert (
        distances(moved_by(logic.register(volumes, 0).GetNthDataNode(1), moved_by(parent, points)), truth).mean() < 1.5
    )


def test_sequence_files_pass_both_ways_between_slicer_and_the_library(case, scene, tmp_path):
    series, storage = case.series[:3], scene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    rmm.write_series(series, tmp_path / "a.seq.nrrd")
    storage.SetFileName(str(tmp_path / "a.seq.nrrd"))
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    assert storage.ReadData(sequence)
    np.testing.assert_allclose(series_of(sequence).times, series.times)
    sequence.SetIndexUnit("ms")
    assert storage.WriteData(sequence)
    back = rmm.read_series(tmp_path / "a.seq.nrrd")
    np.testing.assert_allclose(back.times, series.times / 1000)
    np.testing.assert_array_equal(array(back[2]), array(series[2]))
    assert back.grid.matches(series.grid)


def test_slices_that_share_a_time_are_all_kept(case, scene):
    series = series_of(add_series(scene, rmm.Series(case.series[:3], [1, 1, 0]), "Slices"))
    assert list(series.times) == [1, 1, 0]


def test_rois_and_segments_become_masks_in_the_right_place(case, scene):
    roi = scene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    roi.SetCenter(*case.phantom.lesion(0) * RAS)
    roi.SetSize(20, 30, 40)
    labels = add_volume(
        scene,
        case.phantom.mask("lesion", 0, grid=case.phantom.grid.resized((225, 122, 250))),
        "Lesion",
        "vtkMRMLLabelMapVolumeNode",
    )
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labels, segmentation)
    for region in (roi, labels, segmentation, (segmentation, segmentation.GetSegmentation().GetNthSegmentID(0))):
        mask = mask_of(region)
        assert distances(rmm.Grid.of(mask).points()[array(mask) > 0].mean(axis=0), case.phantom.lesion(0)) < 0.5
    np.testing.assert_allclose(rmm.Grid.of(mask_of(roi)).extent, (20, 30, 40))


def test_failed_and_cancelled_jobs_leave_no_nodes(case, scene, logic):
    volumes = add_series(scene, case.series[:3], "Volumes")
    empty, count = scene.AddNewNodeByClass("vtkMRMLSequenceNode"), scene.GetNumberOfNodes()
    with pytest.raises(rmm.Cancelled):
        logic.register(volumes, 0, progress=lambda fraction, _: fraction < 0.5)
    for job, node in [
        (logic.register, None),
        (logic.register, empty),
        (logic.register, vtk.vtkImageData()),
        (logic.build_model, volumes),
    ]:
        with pytest.raises(rmm.RespMotionError, match="Expected"):
            job(node)
    assert scene.GetNumberOfNodes() == count
