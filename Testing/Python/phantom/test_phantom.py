import numpy as np
from hypothesis import given, strategies as st
from scipy import ndimage
from support import array, centred_grid, distances

import RespMotionModelLib as rmm


@given(st.floats(0, 100), st.floats(0, 100))
def test_its_motion_is_exactly_invertible(deep, start, end):
    points = np.random.default_rng(0).uniform(-1, 1, (200, 3)) * (170, 110, 240)
    assert distances(deep.move_points(deep.move_points(points, start, end), end, start), points).max() < 1e-6


def test_the_lesion_is_drawn_where_the_motion_puts_it(deep):
    grid = centred_grid((40, 40, 40), (1, 1, 1), centre=deep.lesion(3.0) + 3)
    drawn = grid.points_at(ndimage.center_of_mass(array(deep.mask("lesion", 3.0, grid=grid)))[::-1])
    assert distances(deep.lesion(3.0), deep.lesion(0.0)) > 20
    assert distances(drawn, deep.lesion(3.0)) < 0.2


def test_the_liver_slides_along_the_wall(deep):
    liver, wall = deep.move_points([[-136, 0, -50], [-140, 0, -50]], 0, 3.0)[:, 2] + 50
    assert liver < -20 < 0 < wall


def test_points_move_in_loops_and_the_motion_is_not_low_rank(case):
    times = np.arange(0, 60, 0.25)
    paths = np.array([case.phantom.move_points(case.points, 0, time).ravel() for time in times])
    spreads = np.linalg.svd(paths - paths.mean(axis=0), compute_uv=False)
    assert spreads[1] > 0.05 * spreads[0]
    assert spreads[10] > 1e-4 * spreads[0]


def test_patterns_differ_in_depth_and_rate():
    times = np.arange(0, 100, 0.1)
    normal, fast, deep = (rmm.Breathing(name) for name in ("normal", "fast", "deep"))
    assert deep.depth(times).mean() > 1.7 * normal.depth(times).mean()
    assert fast.phase(100) > 1.7 * normal.phase(100)
