import numpy as np
import pytest
import SimpleITK as sitk
from support import array, centred_grid, distances, wave

import RespMotionModelLib as rmm
from RespMotionModelLib.io.labels import read_masks

GRID = centred_grid((24, 24, 24), (3, 3, 3))
BALLS = {
    name: GRID.image((distances(GRID.points(), centre) < radius).astype(np.uint8))
    for name, centre, radius in (("GTV", (0, 0, 0), 7), ("CTV", (0, 0, 0), 14), ("Lésion", (22, 0, 0), 6))
}


def on_grid(mask):
    return array(sitk.Resample(mask, BALLS["GTV"], interpolator=sitk.sitkNearestNeighbor))


def saved_by_slicer(scene, path, *names):
    from RespMotionModelLib.mrml.segments import add_segmentation

    node = add_segmentation(scene, {name: BALLS[name] for name in names}, "Drawn")
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(path))
    assert storage.WriteData(node)
    return path


@pytest.fixture
def layered(scene, tmp_path):
    path = saved_by_slicer(scene, tmp_path / "drawn.seg.nrrd", *BALLS)
    assert sitk.ReadImage(path).GetNumberOfComponentsPerPixel() == 2
    return path


def test_segments_are_read_by_name_with_layers_or_without(scene, layered, tmp_path):
    flat = saved_by_slicer(scene, tmp_path / "flat.seg.nrrd", "GTV", "Lésion")
    for path, names in ((layered, BALLS), (flat, ("GTV", "Lésion"))):
        found = {name: on_grid(mask) for name, mask in rmm.read_labels(path).items()}
        np.testing.assert_equal(found, {name: array(BALLS[name]) for name in names})
    assert list(rmm.read_labels(layered, label="ctv")) == ["CTV"]
    with pytest.raises(rmm.RespMotionError, match=r"'PTV'.* GTV"):
        rmm.read_labels(layered, label="PTV")


def test_an_old_segmentation_has_a_layer_for_each_segment(tmp_path):
    image = sitk.Compose([BALLS["GTV"], BALLS["CTV"]])
    image.SetMetaData("Segment0_Name", "GTV"), image.SetMetaData("Segment1_Name", "CTV")
    sitk.WriteImage(image, tmp_path / "old.seg.nrrd")
    np.testing.assert_array_equal(array(rmm.read_labels(tmp_path / "old.seg.nrrd")["CTV"]), array(BALLS["CTV"]))


def test_compare_picks_segments_and_takes_a_plain_mask_whole(respmotion, layered, tmp_path):
    rmm.write_image(BALLS["GTV"], tmp_path / "gtv.nii")
    small, large = (array(BALLS[name]).sum() for name in ("GTV", "CTV"))
    assert respmotion("compare", layered, tmp_path / "gtv.nii", "--label", "GTV")["dice"] == 1
    both = respmotion("compare", layered, layered, "--label", "GTV", "--second-label", "CTV")
    assert both["dice"] == pytest.approx(2 * small / (small + large), abs=0.001)


def test_a_segment_limits_a_registration(respmotion, layered, tmp_path):
    rmm.write_series(rmm.Series([GRID.image(9 + wave(7 * GRID.points()).sum(axis=-1))] * 2), tmp_path / "scan.nii")
    line = "register", tmp_path / "scan.nii", "--reference", 0, "--mask", layered, "--force", "-o", tmp_path / "m.npz"
    for option, reach in (((), 28), (("--label", "GTV"), 7), (("--mask-label", "CTV"), 14)):
        respmotion(*line, *option)
        motion = rmm.load_motion(tmp_path / "m.npz")
        assert motion.grid.points()[motion.region][:, 0].max() == pytest.approx(reach, abs=3.4)


def test_layers_give_an_itv_for_each_segment_and_one_of_all(respmotion, layered, tmp_path):
    rmm.save_motion(
        rmm.Motion([0 * GRID.points(), 0 * GRID.points() + (0, 0, 3)], GRID, BALLS["GTV"], 0), tmp_path / "m.npz"
    )
    files = respmotion(
        "export", "itv", tmp_path / "m.npz", "--labels", layered, "--drawn-on", 0, "-o", tmp_path / "out"
    )
    for file, drawn in ((files["labels"]["GTV"], BALLS["GTV"]), ("itv.nii.gz", BALLS["CTV"] | BALLS["Lésion"])):
        found = on_grid(rmm.read_image(tmp_path / "out" / file))
        np.testing.assert_array_equal(found, array(drawn) | np.roll(array(drawn), 1, axis=0))


def test_each_frames_mask_comes_from_its_own_segmentation_and_never_from_a_layer(scene, layered, tmp_path):
    saved_by_slicer(scene, tmp_path / "later.seg.nrrd", "Lésion", "GTV")
    np.testing.assert_array_equal(
        list(map(on_grid, read_masks(tmp_path, "GTV")[:].without(()))), [array(BALLS["GTV"])] * 2
    )
    with pytest.raises(rmm.RespMotionError, match="one segmentation"):
        read_masks(layered)
