import numpy as np
import pytest
import SimpleITK as sitk
from support import array, centred_grid, distances, ncc

import RespMotionModelLib as rmm


def ball(grid, radius, centre=0):
    return grid.image((distances(grid.points(), centre) < radius).astype(np.uint8))


def test_spheres_are_their_difference_in_radius_apart(direction):
    grid = centred_grid((70, 70, 40), (1, 1, 2), direction)
    mean, rms, p95 = rmm.surface_distance(ball(grid, 22), ball(grid, 30))
    assert 7.3 < mean <= rms <= p95 < 8.7


def test_dice_and_ncc_agree_with_simpleitk_and_numpy():
    grid = centred_grid((30, 30, 30), (2, 2, 2))
    first, second = ball(grid, 15), ball(grid, 18, 4)
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(first, second)
    assert rmm.dice(first, second) == pytest.approx(overlap.GetDiceCoefficient())
    assert rmm.ncc(first, second) == pytest.approx(ncc(first, second), abs=1e-5)
    with pytest.raises(rmm.RespMotionError, match="no surface"):
        rmm.surface_distance(first, 0 * second)
    with pytest.raises(rmm.RespMotionError, match="one grid"):
        rmm.dice(first, second[1:])


def test_measures_of_a_known_stretch():
    grid = centred_grid((9, 9, 9), (8, 8, 8))
    stretch = rmm.Deformation(grid.points() * (0, 0, 0.5), grid)
    np.testing.assert_allclose(array(rmm.jacobian_image(stretch)), 1.5, rtol=1e-5)
    np.testing.assert_allclose(rmm.landmark_error(stretch, [[0, 0, 10]], [[3, 0, 19]]), 5)
    np.testing.assert_allclose(rmm.inverse_consistency(stretch, [[0, 0, 8]], reverse=stretch), 10, rtol=1e-5)
    folded = rmm.Deformation(-2 * np.clip(grid.points(), -8, 8) * (0, 0, 1), grid)
    assert (
        rmm.inverse_consistency(stretch, [[0, 0, 5]])
        < 0.01
        < 1
        < rmm.inverse_consistency(folded, [[0, 0, 5], [0, 0, 11]]).max()
    )


@pytest.mark.parametrize("contrast", ["mri", "ct"])
def test_the_phantoms_lungs_are_found(contrast, direction):
    phantom = rmm.Phantom(seed=8)
    grid = centred_grid((130, 130, 130), (3.2, 3.2, 3.2), direction, (0, 0, 40))
    assert (
        rmm.dice(rmm.segment_lungs(phantom.image(2, grid=grid, contrast=contrast)), phantom.mask("lungs", 2, grid=grid))
        > 0.97
    )


def test_the_lungs_of_a_real_ct_have_a_likely_size_and_density(data):
    scan = rmm.read_image(data / "thorax-ct.nrrd")
    inside = array(rmm.segment_lungs(scan)) > 0
    assert 2 < inside.sum() * np.prod(scan.GetSpacing()) / 1e6 < 5
    assert -850 < array(scan)[inside].mean() < -600


def test_an_image_without_lungs_is_refused():
    with pytest.raises(rmm.RespMotionError, match="no lungs"):
        rmm.segment_lungs(ball(centred_grid((40, 40, 40), (4, 4, 4)), 50))
