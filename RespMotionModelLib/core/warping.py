"""Kernels that apply and invert a displacement field: [k, j, i, 3] float32, in LPS mm, on its own grid."""

import numpy as np

from .filters import apply_taps, spline_taps
from .grid import Array, Grid
from .interpolation import Triple, locate, spline_value, transform, turn, value, value_and_slope, vector
from .jit import inlined, kernel
from .threads import run_in_slabs

_INVERSE_TOLERANCE = 0.002  # mm
_INVERSE_STEPS = 60
_STILL = np.zeros((1, 1, 1, 3), np.float32)


def sample(array: Array, grid: Grid, points: Array) -> Array:
    """Interpolate a [k, j, i, ...] array at (..., 3) points. The result has shape (points' ..., array's ...)."""
    channels = np.ascontiguousarray(array, np.float32).reshape(*grid.shape, -1)
    rows = np.ascontiguousarray(points, np.float64).reshape(-1, 3)
    values = np.empty((len(rows), channels.shape[3]), np.float32)
    run_in_slabs(_sample, len(rows), len(rows), channels, grid.point_to_index, rows, values)
    return values.reshape(points.shape[:-1] + array.shape[3:])


@kernel
def _sample(start: int, stop: int, array: Array, to_index: Array, points: Array, values: Array) -> None:
    flat, components = array.reshape(-1), array.shape[3]
    for n in range(start, stop):
        i, j, k = transform(to_index, points[n, 0], points[n, 1], points[n, 2])
        cell = locate(array.shape, components, i, j, k)
        for component in range(components):
            values[n, component] = value(flat, cell, component)


def warp(voxels: Array, grid: Grid, target: Grid, field: Array, field_grid: Grid, *, order: int = 1) -> Array:
    """result(x) = voxels(x + field(x)) for each x of `target`.

    `order` is 0 for the nearest voxel, 1 for linear, or 3 if `voxels` come from `spline_coefficients`.
    """
    result = np.empty(target.shape, np.float32)
    run_in_slabs(
        _warp,
        target.size[1] * target.size[2],
        target.count,
        np.ascontiguousarray(voxels, np.float32),
        grid.point_to_index @ target.index_to_point,
        grid.point_to_index,
        field,
        field_grid.point_to_index @ target.index_to_point,
        order,
        result,
    )
    return result


def spline_coefficients(voxels: Array) -> Array:
    """What `warp` needs to interpolate these voxels by a cubic spline, which hardly blurs them."""
    return apply_taps(voxels, *map(spline_taps, voxels.shape))


def resample(voxels: Array, grid: Grid, target: Grid) -> Array:
    """The same anatomy on another grid."""
    return warp(voxels, grid, target, _STILL, grid)


def mask_on(inside: Array, grid: Grid, target: Grid) -> Array:
    """A mask on another grid, as a share from 0 to 1. Nothing beyond its own grid is inside."""
    return resample(np.pad(inside, 1), grid.padded(), target)


@kernel
def _warp(
    start: int,
    stop: int,
    voxels: Array,
    result_to_voxels: Array,
    point_to_voxels: Array,
    field: Array,
    result_to_field: Array,
    order: int,
    result: Array,
) -> None:
    flat_voxels, flat_field = voxels.reshape(-1), field.reshape(-1)
    sources = np.empty((result.shape[2], 3))
    for row in range(start, stop):
        k, j = divmod(row, result.shape[1])
        # Two short loops overlap their memory reads better than one long one.
        for i in range(result.shape[2]):
            node_i, node_j, node_k = transform(result_to_field, i, j, k)
            x, y, z = vector(flat_field, locate(field.shape, 3, node_i, node_j, node_k))
            shift, still = turn(point_to_voxels, x, y, z), transform(result_to_voxels, i, j, k)
            for axis in range(3):
                source = still[axis] + shift[axis]
                sources[i, axis] = np.floor(source + 0.5) if order == 0 else source
        for i in range(result.shape[2]):
            x, y, z = sources[i, 0], sources[i, 1], sources[i, 2]
            if order == 3:
                result[k, j, i] = spline_value(flat_voxels, voxels.shape, x, y, z)
            else:
                result[k, j, i] = value(flat_voxels, locate(voxels.shape, 1, x, y, z), 0)


def invert_points(field: Array, grid: Grid, points: Array) -> tuple[Array, Array]:
    """Solve x + field(x) = point for each of the (..., 3) points. Returns x and its residual in mm."""
    rows = np.ascontiguousarray(points, np.float64).reshape(-1, 3)
    sources, residuals = np.empty_like(rows), np.empty(len(rows))
    run_in_slabs(invert_rows, len(rows), 4 * len(rows), field, grid.point_to_index, rows, sources, residuals)
    return sources.reshape(points.shape), residuals.reshape(points.shape[:-1])


@inlined
def determinant(a: Triple, b: Triple, c: Triple) -> float:
    """The determinant of the matrix with these rows."""
    return a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) + a[2] * (b[0] * c[1] - b[1] * c[0])


@inlined
def _jacobian_column(to_index: Array, axis: int, slopes: tuple[Triple, Triple, Triple], live: Triple) -> Triple:
    """d(x + u)/dx along an LPS axis. `live` is 0 along grid axes on which the point lies beyond the field."""
    i, j, k = to_index[0, axis] * live[0], to_index[1, axis] * live[1], to_index[2, axis] * live[2]
    return (
        (axis == 0) + slopes[0][0] * i + slopes[0][1] * j + slopes[0][2] * k,
        (axis == 1) + slopes[1][0] * i + slopes[1][1] * j + slopes[1][2] * k,
        (axis == 2) + slopes[2][0] * i + slopes[2][1] * j + slopes[2][2] * k,
    )


@kernel
def invert_rows(
    start: int, stop: int, field: Array, to_index: Array, points: Array, sources: Array, residuals: Array
) -> None:
    """Newton's method on miss(x) = x + u(x) - point. A step that makes the miss larger is halved."""
    flat = field.reshape(-1)
    for n in range(start, stop):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        step, length, best, last = (0.0, 0.0, 0.0), 1.0, 1e30, 1e30
        for attempt in range(_INVERSE_STEPS):
            try_x, try_y, try_z = x - length * step[0], y - length * step[1], z - length * step[2]
            i, j, k = transform(to_index, try_x, try_y, try_z)
            cell = locate(field.shape, 3, i, j, k)
            u, slope_u = value_and_slope(flat, cell, 0)
            v, slope_v = value_and_slope(flat, cell, 1)
            w, slope_w = value_and_slope(flat, cell, 2)
            miss = (try_x + u - points[n, 0], try_y + v - points[n, 1], try_z + w - points[n, 2])
            distance = np.sqrt(miss[0] ** 2 + miss[1] ** 2 + miss[2] ** 2)
            if distance < best:
                best, sources[n, 0], sources[n, 1], sources[n, 2] = distance, try_x, try_y, try_z
            if distance < _INVERSE_TOLERANCE:
                break
            stuck = length < 0.1  # at a crease between cells, where only a step uphill gets across
            if distance >= last and not stuck:
                length *= 0.5
                continue
            x, y, z, last, length = try_x, try_y, try_z, distance, 1.0
            slopes, live = (slope_u, slope_v, slope_w), (1.0 * (i >= 0), 1.0 * (j >= 0), 1.0 * (k >= 0))
            a = _jacobian_column(to_index, 0, slopes, live)
            b = _jacobian_column(to_index, 1, slopes, live)
            c = _jacobian_column(to_index, 2, slopes, live)
            volume = determinant(a, b, c)
            step = (miss[0], miss[1], miss[2])
            if attempt > 0 and not stuck and volume > 0.02:
                step = (
                    determinant(miss, b, c) / volume,
                    determinant(a, miss, c) / volume,
                    determinant(a, b, miss) / volume,
                )
        residuals[n] = best
