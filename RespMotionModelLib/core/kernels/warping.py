"""Kernels that apply a displacement field: [k, j, i, 3] float32, in LPS mm, on its own grid."""

import numpy as np

from ..grid import Array, Grid
from .filters import apply_taps, spline_taps
from .interpolation import cell_steps, clamped_cell, lerp, locate, spline_value, transform, value, vector
from .jit import float32, inlined, int32, kernel, uint64
from .threads import run_in_slabs

_PARALLEL = 1e-8  # nodes that a row may stray from a row of nodes, for each voxel
_SPLINE_BORDER = 3  # coefficients that `spline_taps` adds to each axis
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


def resample_field(field: Array, grid: Grid, target: Grid) -> Array:
    """The same displacements at the nodes of another grid."""
    result = np.empty((*target.shape, 3), np.float32)
    for component in range(3):
        result[..., component] = resample(field[..., component], grid, target)
    return result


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
    """Each step is its own short loop over a row, so that all but the scattered reads vectorise."""
    _, height, width = result.shape
    flat, flat_field = voxels.reshape(-1), field.reshape(-1)
    node_row, shifts = np.empty(3 * field.shape[2], np.float32), np.empty((3, width), np.float32)
    offsets, fractions = np.empty(width, np.uint32), np.empty((3, width), np.float32)
    for row in range(start, stop):
        k, j = divmod(row, height)
        _shifts_along_row(flat_field, field.shape, result_to_field, j, k, node_row, shifts)
        _cells_along_row(shifts, point_to_voxels, result_to_voxels, j, k, voxels.shape, order, offsets, fractions)
        if order == 0:
            _nearest_row(flat, offsets, result[k, j])
        elif order == 1:
            _linear_row(flat, voxels.shape, offsets, fractions, result[k, j])
        else:
            _spline_row(flat, voxels.shape, offsets, fractions, result[k, j])


@inlined
def _shifts_along_row(
    field: Array, shape: tuple[int, ...], to_field: Array, j: int, k: int, node_row: Array, shifts: Array
) -> None:
    """Set shifts[component, i] to the flat field's value at voxel (i, j, k)."""
    x, y, z = shifts[0], shifts[1], shifts[2]
    if abs(to_field[1, 0]) + abs(to_field[2, 0]) > _PARALLEL:
        for i in range(len(x)):
            node_i, node_j, node_k = transform(to_field, i, j, k)
            x[i], y[i], z[i] = vector(field, locate(shape, 3, node_i, node_j, node_k))
        return
    # The row runs between four rows of nodes, which are blended once for all its voxels.
    node_i, node_j, node_k = transform(to_field, 0, j, k)
    at, (_, dj, dk), (_, fj, fk) = locate(shape, 3, 0.0, node_j, node_k)
    a, b, c, d = field[at:], field[at + dj :], field[at + dk :], field[at + dk + dj :]
    for n in range(len(node_row)):
        node_row[n] = lerp(lerp(a[n], b[n], fj), lerp(c[n], d[n], fj), fk)
    first, step, last = float32(node_i), float32(to_field[0, 0]), float32(shape[2] - 1)
    for i in range(len(x)):
        x[i], y[i] = clamped_cell(first + step * float32(int32(i)), last, last)
    ys, zs, end = node_row[1:], node_row[2:], uint64(len(node_row) - 3)
    for i in range(len(x)):
        here, along = uint64(3 * int32(x[i])), y[i]
        there = min(here + uint64(3), end)
        x[i], y[i] = lerp(node_row[here], node_row[there], along), lerp(ys[here], ys[there], along)
        z[i] = lerp(zs[here], zs[there], along)


@inlined
def _cells_along_row(
    shifts: Array,
    point_to_voxels: Array,
    to_voxels: Array,
    j: int,
    k: int,
    shape: tuple[int, ...],
    order: int,
    offsets: Array,
    fractions: Array,
) -> None:
    """For each voxel of a row, the first corner of the cell that it comes from, and its place in that cell."""
    x, y, z, stride = shifts[0], shifts[1], shifts[2], 1
    for i in range(len(offsets)):
        offsets[i] = 0
    for axis in range(3):
        size, fraction = shape[2 - axis] - _SPLINE_BORDER * (order == 3), fractions[axis]
        a, b, c = (
            float32(point_to_voxels[axis, 0]),
            float32(point_to_voxels[axis, 1]),
            float32(point_to_voxels[axis, 2]),
        )
        first = float32(to_voxels[axis, 1] * j + to_voxels[axis, 2] * k + to_voxels[axis, 3] + 0.5 * (order == 0))
        step, last, last_cell = float32(to_voxels[axis, 0]), float32(size - 1), float32(max(size - 1 - (order == 1), 0))
        for i in range(len(offsets)):
            index = first + step * float32(int32(i)) + (a * x[i] + b * y[i] + c * z[i])
            whole, fraction[i] = clamped_cell(index, last, last_cell)
            offsets[i] += whole * int32(stride)
        stride *= shape[2 - axis]


@inlined
def _nearest_row(flat: Array, offsets: Array, result: Array) -> None:
    for i in range(len(result)):
        result[i] = flat[offsets[i]]


@inlined
def _linear_row(flat: Array, shape: tuple[int, ...], offsets: Array, fractions: Array, result: Array) -> None:
    steps = cell_steps(shape)
    fi, fj, fk = fractions[0], fractions[1], fractions[2]
    for i in range(len(result)):
        result[i] = value(flat, (uint64(offsets[i]), steps, (fi[i], fj[i], fk[i])), 0)


@inlined
def _spline_row(flat: Array, shape: tuple[int, ...], offsets: Array, fractions: Array, result: Array) -> None:
    row, plane = uint64(shape[2]), uint64(shape[2] * shape[1])
    fi, fj, fk = fractions[0], fractions[1], fractions[2]
    for i in range(len(result)):
        result[i] = spline_value(flat, (uint64(offsets[i]), (uint64(1), row, plane), (fi[i], fj[i], fk[i])))
