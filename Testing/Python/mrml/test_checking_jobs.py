import numpy as np
import pytest

from RespMotionModelLib.mrml.segments import add_segmentation
from RespMotionModelLib.mrml.tables import columns_of
from RespMotionModelLib.mrml.transforms import add_motion
from RespMotionModelLib.mrml.volumes import add_series


@pytest.fixture
def nodes(case, scene):
    volumes = add_series(scene, case.series, "Volumes")
    return volumes, add_motion(scene, case.motion, "Motion", volumes)


def test_lung_segments_are_compared_through_a_transform(case, scene, logic, nodes):
    volumes, transforms = nodes
    frame = int(np.argmax(case.phantom.breathing.depth(case.times)))
    reference = logic.segment_lungs(volumes, case.motion.reference_index)
    truth = add_segmentation(scene, case.phantom.mask("lungs", case.times[frame]), "Truth")
    before, after = (
        logic.compare_segments(reference, truth, transform) for transform in (None, transforms.GetNthDataNode(frame))
    )
    assert columns_of(before)["dice"] < 0.94 < 0.96 < columns_of(after)["dice"]
    assert before.GetNodeReference("RespMotionModel.surface").GetPolyData().GetScalarRange()[1] > 12
    assert scene.GetNumberOfNodesByClass("vtkMRMLSegmentEditorNode") == 0


def test_validation_uses_the_segments_that_it_is_given(case, scene, logic, tmp_path):
    motion = logic.register(add_series(scene, case.series[:8], "Volumes"), reference=0)
    wrong = {0: add_segmentation(scene, case.phantom.mask("liver", 0), "Liver")}
    table = logic.validate(motion, masks=wrong, report=tmp_path, techniques=["cycle-surrogate"], positions=0)
    assert np.all(columns_of(table)["dice"] < 0.1)
    assert (tmp_path / "report.html").is_file()


def test_the_best_plane_and_an_update_are_offered(model, scene, logic, nodes, deep):
    node = logic.build_model(nodes[1])
    with logic.as_one_job() as results:
        scores = columns_of(logic.best_plane(node, "sagittal"))["score"]
    np.testing.assert_allclose(scores, model.best_plane("sagittal").scores)
    np.testing.assert_allclose(results[0].grid.centre, model.best_plane("sagittal").grid.centre)
    updated = logic.update_model(node, add_series(scene, deep.series([2.5, 3]), "Deep"))
    slices = add_series(scene, deep.series([2.9], grid=deep.plane()), "Slices")
    assert [columns_of(logic.track(each, slices))["applicable"][0] for each in (node, updated)] == [0, 1]
