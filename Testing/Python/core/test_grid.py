import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

import RespMotionModelLib as rmm
from RespMotionModelLib.core.kernels.filters import smooth


def triples(elements):
    return st.tuples(elements, elements, elements)


@st.composite
def grids(draw):
    turn = Rotation.from_rotvec(draw(triples(st.floats(-3, 3)))).as_matrix() * draw(triples(st.sampled_from([1, -1])))
    return rmm.Grid(
        draw(triples(st.integers(1, 9))), draw(triples(st.floats(0.3, 9))), draw(triples(st.floats(-500, 500))), turn
    )


@given(grids(), triples(st.floats(-20, 20)))
def test_indices_and_points_agree_with_simpleitk(grid, index):
    point = grid.image(np.zeros(grid.shape)).TransformContinuousIndexToPhysicalPoint(index)
    np.testing.assert_allclose(grid.points_at(index), point, atol=1e-8)
    np.testing.assert_allclose(grid.indices_at(point), index, atol=1e-8)


@given(grids(), triples(st.integers(1, 9)))
def test_resizing_keeps_the_box(grid, size):
    resized = grid.resized(size)
    np.testing.assert_allclose(resized.points_at([-0.5] * 3), grid.points_at([-0.5] * 3), atol=1e-8)
    np.testing.assert_allclose(resized.centre, grid.centre, atol=1e-8)


@given(grids(), st.integers(0, 2))
def test_moving_an_axis_last_keeps_every_voxel_in_place(grid, axis):
    np.testing.assert_allclose(grid.with_last_axis(axis).points(), np.moveaxis(grid.points(), 2 - axis, 0), atol=1e-8)


@pytest.mark.parametrize(
    ("size", "spacing", "axis"),
    [
        ((64, 1, 64), (2, 8, 2), 1),
        ((64, 64, 2), (1, 1, 45), 2),
        ((6, 64, 64), (20, 2, 2), 0),
        ((64, 64, 9), (1, 1, 10), None),
        ((64, 64, 20), (3, 3, 15), None),
        ((64, 64, 10), (3, 3, 30), None),
        ((64, 64, 5), (3, 3, 30), 2),
        ((64, 12, 64), (3, 20, 3), None),
        ((22, 64, 64), (15, 3, 3), None),
        ((9, 64, 64), (15, 3, 3), 0),
    ],
)
def test_slices_and_distant_planes_are_told_from_volumes(size, spacing, axis):
    assert rmm.Grid(size, spacing).plane_axis == axis


def test_a_2d_image_is_refused_with_the_way_to_cut_a_slice():
    with pytest.raises(rmm.RespMotionError, match="one voxel thick"):
        rmm.Series([sitk.Image(8, 8, sitk.sitkUInt8)])


def test_smoothing_agrees_with_scipy():
    values = np.random.default_rng(0).random((20, 23, 26), np.float32)
    inner = np.s_[5:-5, 5:-5, 5:-5]
    expected = ndimage.gaussian_filter(values, (1, 0, 2), truncate=2.2)
    np.testing.assert_allclose(smooth(values, (1, 0, 2))[inner], expected[inner], atol=1e-5)
