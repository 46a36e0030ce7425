import numpy as np
import pytest
from support import array

import RespMotionModelLib as rmm


def test_the_motion_score_follows_the_papers_sum(model):
    plane, rows = model.best_plane("coronal", criterion="motion"), []
    for mode, spread in enumerate(np.sqrt(model.variances)):
        for weight in np.linspace(-3, 3, 61) * spread:
            rows.append(model.deformation(weight * np.eye(model.mode_count)[mode]).field[..., 2] ** 2 * model.body)
    layers = model.grid.points()[0, :, 0, 1]
    expected = np.interp(plane.positions, layers, np.sqrt(np.mean(rows, axis=(0, 1, 3))))
    np.testing.assert_allclose(plane.scores, expected, rtol=0.02, atol=1e-6)


@pytest.mark.parametrize("name", ["coronal", "sagittal", "axial"])
def test_the_chosen_plane_tracks_well(case, model, name):
    plane = model.best_plane(name)
    assert plane.grid.plane_name == name
    frames = {time: case.phantom.image(time) for time in (30, 31, 32, 33)}
    assert (
        np.mean([case.errors(model.tracker().update(plane.cut(frame)), time) for time, frame in frames.items()]) < 1.3
    )


def test_cutting_gives_the_volumes_own_slice(case, model):
    plane = model.best_plane("sagittal")
    np.testing.assert_allclose(
        array(plane.cut(case.series[0]))[..., 0], array(case.series[0])[..., plane.index], atol=0.01
    )


def test_a_target_draws_the_plane_to_its_side(model):
    right, left = (model.best_plane("sagittal", target=(x, 0, -40)) for x in (-90, 90))
    assert right.scores[20] / right.scores[70] > left.scores[20] / left.scores[70]


def test_unknown_names_are_refused(model):
    with pytest.raises(rmm.RespMotionError, match="coronal, sagittal, axial"):
        model.best_plane("frontal")
