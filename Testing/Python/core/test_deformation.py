import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, strategies as st
from scipy import ndimage
from support import OBLIQUE, array, centred_grid, distances, wave

import RespMotionModelLib as rmm
from RespMotionModelLib.core.images import is_label_image
from RespMotionModelLib.core.kernels.jacobian import jacobian, unfolded
from RespMotionModelLib.core.kernels.warping import spline_coefficients, warp

POINTS = np.random.default_rng(0).uniform(-35, 35, (300, 3))


def waving(direction):
    grid = centred_grid((36, 34, 32), (5, 5, 6), direction)
    return rmm.Deformation(wave(grid.points()), grid)


def ramp(grid):
    return grid.image((grid.points() @ (1, 2, 3)).astype(np.float32))


def test_points_follow_the_analytic_field(direction):
    assert distances(waving(direction).move_points(POINTS), POINTS + wave(POINTS)).max() < 0.05


def test_to_reference_equals_simpleitk_resampling(direction):
    image = sitk.AdditiveGaussianNoise(ramp(centred_grid((30, 28, 20), (2, 2, 3), OBLIQUE.T)), 20, seed=1)
    deformation = waving(direction)
    expected = sitk.Resample(image, deformation.as_transform(), sitk.sitkLinear, np.nan)
    seen = np.isfinite(array(expected))
    np.testing.assert_allclose(array(deformation.to_reference(image))[seen], array(expected)[seen], atol=0.01)


@given(st.tuples(*[st.integers(1, 12)] * 3), st.sampled_from([1, -1]), st.sampled_from(["linear", "nearest"]))
def test_rows_that_run_along_the_field_are_warped_as_simpleitk_does(size, way, interpolation):
    grid = centred_grid(size, (3.1, 4.3, 5.7), OBLIQUE * (way, 1, 1))
    image, deformation = grid.image(np.random.default_rng(0).random(grid.shape, np.float32)), waving(OBLIQUE)
    method = sitk.sitkLinear if interpolation == "linear" else sitk.sitkNearestNeighbor
    expected = array(sitk.Resample(image, deformation.as_transform(), method, np.nan))
    found = array(deformation.to_reference(image, interpolation=interpolation))
    np.testing.assert_allclose(found[np.isfinite(expected)], expected[np.isfinite(expected)], atol=1e-4)


def test_spline_warping_equals_scipy(direction):
    grid, deformation = centred_grid((30, 28, 26), (3, 3, 4)), waving(direction)
    voxels = np.random.default_rng(0).random(grid.shape, np.float32)
    indices = grid.indices_at(deformation.move_points(grid.points()))[..., ::-1]
    expected = ndimage.map_coordinates(voxels, np.moveaxis(indices, -1, 0), order=3, mode="reflect")
    found = warp(spline_coefficients(voxels), grid, grid, deformation.field, deformation.grid, order=3)
    inside = np.all((indices >= 0) & (indices <= np.subtract(grid.shape, 1)), axis=-1)
    np.testing.assert_allclose(found[inside], expected[inside], atol=1e-3)


def test_to_frame_takes_values_along_with_the_tissue(direction):
    image = ramp(centred_grid((50, 50, 50), (2, 2, 2)))
    moved = waving(direction).to_frame(image)
    found = [moved.EvaluateAtPhysicalPoint(point) for point in (POINTS + wave(POINTS)).tolist()]
    np.testing.assert_allclose(found, POINTS @ (1, 2, 3), atol=0.15)


@given(st.floats(-0.8, 2.5), st.floats(-30, 30))
def test_the_inverse_holds_under_strong_stretch_and_sliding(stretch, slide):
    grid = centred_grid((20, 8, 40), (6, 6, 6))
    x, _, z = np.moveaxis(grid.points(), -1, 0)
    deformation = rmm.Deformation(np.stack([0 * x, 0 * x, stretch * np.clip(z, -15, 15) + slide * (x > 0)], -1), grid)
    moved = deformation.move_points(POINTS)
    assert distances(deformation.move_points_back(moved), POINTS).max() < 0.03
    assert deformation.inverse_residual(moved).max() < 0.005


def test_labels_stay_labels_and_grey_values_are_interpolated():
    grid = centred_grid((40, 40, 40), (2, 2, 2))
    labels = grid.image(np.digitize(distances(grid.points(), 0), (12, 25)).astype(np.uint8) * 100)
    assert set(np.unique(array(waving(OBLIQUE).to_frame(labels)))) == {0, 100, 200}
    grey = grid.image(8 * np.random.default_rng(0).integers(0, 30, grid.shape).astype(np.int16))
    warped = waving(OBLIQUE).to_frame(grey)
    assert warped.GetPixelID() == sitk.sitkInt16
    assert np.any(array(warped) % 8)


def test_the_jacobian_of_an_affine_map_is_its_determinant(direction):
    grid = centred_grid((8, 9, 10), (4, 5, 6), direction)
    matrix = np.array([[0.1, 0.3, 0], [0, -0.2, 0.1], [0.2, 0, 0.4]])
    np.testing.assert_allclose(jacobian(grid.points() @ matrix.T, grid), np.linalg.det(np.eye(3) + matrix), rtol=1e-4)


def test_unfolding_removes_a_fold_and_leaves_the_rest(direction):
    smooth = waving(direction)
    field = smooth.field.copy()
    field[15:17, 15:17, 15:17] += 18
    assert jacobian(field, smooth.grid).min() < 0
    mended = unfolded(field, smooth.grid)
    assert jacobian(mended, smooth.grid).min() > 0
    np.testing.assert_array_equal(mended[:10], field[:10])


@pytest.mark.parametrize("points", [[1, 2], [[1, 2, np.nan]], "here"])
def test_bad_points_are_refused(points):
    with pytest.raises(rmm.RespMotionError, match="points"):
        waving(OBLIQUE).move_points(points)


GRID = centred_grid((60, 60, 60), (3, 3, 3))
BALLS = [distances(GRID.points(), (30 * (n % 5) - 60, 30 * (n // 5) - 45, 0)) for n in range(20)]
NOISE = np.random.default_rng(0).integers(0, 200, GRID.shape)


@pytest.mark.parametrize(
    ("voxels", "interpolation"),
    [
        (((BALLS[0] < 15) + 5 * (BALLS[7] < 15)).astype(np.float32), "nearest"),
        (sum((n + 1) * (ball < 6) for n, ball in enumerate(BALLS)).astype(np.int16), "nearest"),
        (sum((n + 1) * (ball < 3) for n, ball in enumerate(BALLS)).astype(np.float64), "nearest"),
        (np.kron(np.arange(15**3).reshape(15, 15, 15), np.ones((4, 4, 4))).astype(np.int16), "nearest"),
        (NOISE.astype(np.float32), "linear"),
        (np.where(BALLS[7] < 25, NOISE, -1000).astype(np.int16), "linear"),
        (np.round(2 * GRID.points()[..., 2]).astype(np.float32), "linear"),
        (0.5 * (BALLS[7] < 6).astype(np.float32), "linear"),
    ],
)
def test_labels_of_any_type_and_size_are_told_from_grey_values(voxels, interpolation):
    image, deformation = GRID.image(voxels), rmm.Deformation(np.full((*GRID.shape, 3), 4.0), GRID)
    np.testing.assert_array_equal(
        *(array(deformation.to_frame(image, interpolation=way)) for way in ("auto", interpolation))
    )


@pytest.mark.parametrize("name", ["thorax-ct.nrrd", "liver-mri/subject19", "liver-cine-regular.nii.gz"])
def test_real_scans_are_not_taken_for_labels(data, name):
    assert not is_label_image(rmm.read_series(data / name)[0])
