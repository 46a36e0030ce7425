"""Inverting a displacement field: [k, j, i, 3] float32, in LPS mm, on its own grid."""

import numpy as np

from ..grid import Array, Grid
from .interpolation import Triple, determinant, locate, transform, value_and_slope
from .jit import inlined, int64, kernel
from .threads import run_in_slabs

_TOLERANCE = 0.002  # mm
_STEPS = 60
_STEPS_FROM_NEIGHBOUR = 5
_NEIGHBOUR = 16.0  # mm
_RUN = 64  # points that follow each other on one thread, however many threads there are


def invert_points(field: Array, grid: Grid, points: Array) -> tuple[Array, Array]:
    """Solve x + field(x) = point for each of the (..., 3) points. Returns x and its residual in mm."""
    rows = np.ascontiguousarray(points, np.float64).reshape(-1, 3)
    sources, residuals = np.empty_like(rows), np.empty(len(rows))
    run_in_slabs(
        _invert_runs, -(-len(rows) // _RUN), 4 * len(rows), field, grid.point_to_index, rows, sources, residuals
    )
    return sources.reshape(points.shape), residuals.reshape(points.shape[:-1])


def inverse_field(field: Array, grid: Grid, target: Grid) -> Array:
    """The displacement back to its source, for each node of `target`."""
    result = np.empty((*target.shape, 3), np.float32)
    run_in_slabs(
        _invert_grid,
        target.size[1] * target.size[2],
        4 * target.count,
        field,
        grid.point_to_index,
        target.index_to_point,
        result,
    )
    return result


@kernel
def _invert_grid(start: int, stop: int, field: Array, to_index: Array, to_point: Array, result: Array) -> None:
    _, height, width, _ = result.shape
    points, sources, residuals = np.empty((width, 3)), np.empty((width, 3)), np.empty(width)
    for row in range(start, stop):
        k, j = divmod(row, height)
        for i in range(width):
            points[i, 0], points[i, 1], points[i, 2] = transform(to_point, i, j, k)
        _invert_runs(int64(0), -(-width // _RUN), field, to_index, points, sources, residuals)
        for i in range(width):
            for axis in range(3):
                result[k, j, i, axis] = sources[i, axis] - points[i, axis]


@kernel
def _invert_runs(
    start: int, stop: int, field: Array, to_index: Array, points: Array, sources: Array, residuals: Array
) -> None:
    """Fill `sources` and `residuals` for these runs of points. Each first tries its neighbour's displacement."""
    flat, before, shift = field.reshape(-1), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for n in range(start * _RUN, min(stop * _RUN, len(points))):
        x, y, z = point = points[n, 0], points[n, 1], points[n, 2]
        near = n % _RUN > 0 and abs(x - before[0]) + abs(y - before[1]) + abs(z - before[2]) < _NEIGHBOUR
        while True:
            guess = (x + shift[0], y + shift[1], z + shift[2]) if near else point
            source, residuals[n] = _newton(flat, field.shape, to_index, point, guess, near)
            if residuals[n] < _TOLERANCE or not near:
                break
            near = False
        sources[n, 0], sources[n, 1], sources[n, 2] = source
        before, shift = point, (source[0] - x, source[1] - y, source[2] - z)


@inlined
def _jacobian_column(to_index: Array, axis: int, slopes: tuple[Triple, Triple, Triple], live: Triple) -> Triple:
    """d(x + u)/dx along an LPS axis. `live` is 0 along grid axes on which the point lies beyond the field."""
    i, j, k = to_index[0, axis] * live[0], to_index[1, axis] * live[1], to_index[2, axis] * live[2]
    return (
        (axis == 0) + slopes[0][0] * i + slopes[0][1] * j + slopes[0][2] * k,
        (axis == 1) + slopes[1][0] * i + slopes[1][1] * j + slopes[1][2] * k,
        (axis == 2) + slopes[2][0] * i + slopes[2][1] * j + slopes[2][2] * k,
    )


@inlined
def _newton(
    field: Array, shape: tuple[int, ...], to_index: Array, point: Triple, guess: Triple, near: bool
) -> tuple[Triple, float]:
    """The x with the least miss(x) = x + u(x) - point, and its length. A step that makes the miss larger is halved.

    Unless the guess is `near`, its slopes may be those of other tissue, so the first step does without them.
    """
    x, y, z = best = guess
    step, length, least, last = (0.0, 0.0, 0.0), 1.0, 1e30, 1e30
    for attempt in range(_STEPS_FROM_NEIGHBOUR if near else _STEPS):
        try_x, try_y, try_z = x - length * step[0], y - length * step[1], z - length * step[2]
        i, j, k = transform(to_index, try_x, try_y, try_z)
        cell = locate(shape, 3, i, j, k)
        u, slope_u = value_and_slope(field, cell, 0)
        v, slope_v = value_and_slope(field, cell, 1)
        w, slope_w = value_and_slope(field, cell, 2)
        miss = (try_x + u - point[0], try_y + v - point[1], try_z + w - point[2])
        square = miss[0] ** 2 + miss[1] ** 2 + miss[2] ** 2
        if square < least:
            least, best = square, (try_x, try_y, try_z)
        if square < _TOLERANCE**2:
            break
        stuck = length < 0.1  # at a crease between cells, where only a step uphill gets across
        if square >= last and not stuck:
            length *= 0.5
            continue
        x, y, z, last, length = try_x, try_y, try_z, square, 1.0
        slopes, live = (slope_u, slope_v, slope_w), (1.0 * (i >= 0), 1.0 * (j >= 0), 1.0 * (k >= 0))
        a = _jacobian_column(to_index, 0, slopes, live)
        b = _jacobian_column(to_index, 1, slopes, live)
        c = _jacobian_column(to_index, 2, slopes, live)
        volume, step = determinant(a, b, c), miss
        if (near or attempt > 0) and not stuck and volume > 0.02:
            step = determinant(miss, b, c) / volume, determinant(a, miss, c) / volume, determinant(a, b, miss) / volume
    return best, np.sqrt(least)
