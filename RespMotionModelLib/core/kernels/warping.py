"""Kernels that apply a displacement field: [k, j, i, 3] float32, in LPS mm, on its own grid."""

import numpy as np

from ..grid import Array, Grid
from .blocks import RUN, sum_block, sum_run
from .filters import apply_taps, is_costly_to_convert, linear_taps, spline_taps
from .interpolation import Triple, cell_steps, clamped_cell, lerp, locate, transform, value, vector
from .jit import float32, inlined, int32, kernel, uint64
from .threads import run_in_slabs

_PARALLEL = 1e-8  # nodes that a row may stray from a row of nodes, for each voxel
_SPLINE_BORDER = 3  # coefficients that `spline_taps` adds to each axis
_STAGGER = 16  # values between rows of weights, which would else share a few sets of the cache at widths such as 512
_SEPARABLE = 200_000  # voxels
_STILL = np.zeros((1, 1, 1, 3), np.float32)


def sample(array: Array, grid: Grid, points: Array) -> Array:
    """Interpolate a [k, j, i, ...] array at (..., 3) points. The result has shape (points' ..., array's ...)."""
    rows = np.ascontiguousarray(points, np.float64).reshape(-1, 3)
    array, grid = _part_around(array, grid, rows)
    channels = np.require(array, np.float32, ["C", "W"]).reshape(*grid.shape, -1)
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
        np.require(voxels, np.float32, ["C", "W"]),
        grid.point_to_index @ target.index_to_point,
        grid.point_to_index,
        field,
        field_grid.point_to_index @ target.index_to_point,
        order,
        _STAGGER if order == 3 else None,
        result,
    )
    return result


def spline_coefficients(voxels: Array, out: Array | None = None) -> Array:
    """What `warp` needs to interpolate these voxels by a cubic spline, which hardly blurs them."""
    return apply_taps(voxels, *map(spline_taps, voxels.shape), out=out)


def resample(voxels: Array, grid: Grid, target: Grid) -> Array:
    """The same anatomy on another grid. If that is large and parallel, each axis is interpolated on its own."""
    to_index = grid.point_to_index @ target.index_to_point
    steps, starts = np.diag(to_index)[:3], to_index[:3, 3]
    if _is_large(target, grid) and np.abs(to_index[:3, :3] - np.diag(steps)).max() < _PARALLEL:
        taps = map(linear_taps, grid.size, starts.tolist(), steps.tolist(), target.size)
        return apply_taps(voxels, *list(taps)[::-1])
    if is_costly_to_convert(voxels):
        voxels, grid = _part_around(voxels, grid, target.corners)
    return warp(voxels, grid, target, _STILL, target)


def _is_large(target: Grid, grid: Grid) -> bool:
    """Whether it has enough voxels to repay making the taps, and passing over whole planes of `grid`."""
    return target.count > _SEPARABLE and 2 * target.size[0] * target.size[1] > grid.size[0] * grid.size[1]


def resample_field(field: Array, grid: Grid, target: Grid) -> Array:
    """The same displacements at the nodes of another grid."""
    result = np.empty((*target.shape, 3), np.float32)
    for component in range(3):
        result[..., component] = resample(field[..., component], grid, target)
    return result


def _part_around(array: Array, grid: Grid, points: Array) -> tuple[Array, Grid]:
    """The box that interpolation at (n, 3) points can reach, if the array is large and would have to be converted."""
    if not is_costly_to_convert(array) or len(points) == 0:
        return array, grid
    indices, last = grid.indices_at(points), np.subtract(grid.size, 1)
    start, end = (np.clip(each, 0, last).astype(int) for each in (indices.min(axis=0) - 1, indices.max(axis=0) + 2))
    return array[tuple(map(slice, start[::-1], end[::-1] + 1))], grid.cropped(start, end + 1)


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
    stagger: int | None,
    result: Array,
) -> None:
    """Each step is its own short loop over a row, so that all but the scattered reads vectorise.

    Where the grids are parallel, the field is linear between two rows of nodes. It is then found only along those, and
    each stays in `lines`, odd and even in turn, until the rows of voxels have passed it.

    `stagger` is None except for a spline. numba drops the branches that this rules out, so the spline is compiled only
    by the jobs that use it.
    """
    _, height, width = result.shape
    flat, flat_field, to_field = voxels.reshape(-1), field.reshape(-1), result_to_field
    node_row, lines = np.empty(3 * field.shape[2], np.float32), np.empty((2, 3, width), np.float32)
    offsets, fractions = np.empty(width, np.uint32), np.empty((3, width), np.float32)
    shifts, held = np.empty((3, width), np.float32), np.empty(2, np.int64)
    held[0] = held[1] = -1
    if stagger is not None:
        weights = np.empty((3, 4, width + stagger), np.float32)
    skew = abs(to_field[1, 0]) + abs(to_field[2, 0]) + abs(to_field[0, 1]) + abs(to_field[2, 1])
    for row in range(start, stop):
        k, j = divmod(row, height)
        node_i, node_j, node_k = transform(to_field, 0, j, k)
        if skew > _PARALLEL:
            _shifts_of_oblique_row(flat_field, field.shape, to_field, j, k, shifts)
        else:
            node_j = min(max(node_j, 0.0), field.shape[1] - 1.0)
            before, after = int(node_j), int(np.ceil(node_j))
            for line in range(before, after + 1):
                if held[line % 2] != k * field.shape[1] + line:
                    held[line % 2], first = k * field.shape[1] + line, (node_i, float(line), node_k)
                    _shifts_along_nodes(flat_field, field.shape, first, to_field[0, 0], node_row, lines[line % 2])
            _blend(lines[before % 2], lines[after % 2], float32(node_j - before), shifts)
        _cells_along_row(shifts, point_to_voxels, result_to_voxels, j, k, voxels.shape, order, offsets, fractions)
        if stagger is not None:
            _spline_row(flat, voxels.shape, offsets, fractions, weights, result[k, j])
        elif order == 0:
            _nearest_row(flat, offsets, result[k, j])
        else:
            _linear_row(flat, voxels.shape, offsets, fractions, result[k, j])


@inlined
def _shifts_of_oblique_row(
    field: Array, shape: tuple[int, ...], to_field: Array, j: int, k: int, shifts: Array
) -> None:
    """Set shifts[component, i] to the flat field's value at voxel (i, j, k)."""
    for i in range(shifts.shape[1]):
        node_i, node_j, node_k = transform(to_field, i, j, k)
        shifts[0, i], shifts[1, i], shifts[2, i] = vector(field, locate(shape, 3, node_i, node_j, node_k))


@inlined
def _shifts_along_nodes(
    field: Array, shape: tuple[int, ...], first: Triple, step: float, node_row: Array, shifts: Array
) -> None:
    """Set shifts[component, i] to the flat field's value i steps along a row of nodes from the index `first`."""
    x, y, z = shifts[0], shifts[1], shifts[2]
    at, (_, _, dk), (_, _, fk) = locate(shape, 3, 0.0, first[1], first[2])
    below, above, last = field[at:], field[at + dk :], float32(shape[2] - 1)
    for n in range(len(node_row)):
        node_row[n] = lerp(below[n], above[n], fk)
    for i in range(len(x)):
        x[i], y[i] = clamped_cell(float32(first[0]) + float32(step) * float32(int32(i)), last, last)
    ys, zs, end = node_row[1:], node_row[2:], uint64(len(node_row) - 3)
    for i in range(len(x)):
        here, along = uint64(3 * int32(x[i])), y[i]
        there = min(here + uint64(3), end)
        x[i], y[i] = lerp(node_row[here], node_row[there], along), lerp(ys[here], ys[there], along)
        z[i] = lerp(zs[here], zs[there], along)


@inlined
def _blend(before: Array, after: Array, fraction: float, result: Array) -> None:
    for component in range(3):
        first, second, mixed = before[component], after[component], result[component]
        for i in range(len(mixed)):
            mixed[i] = lerp(first[i], second[i], fraction)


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
def _spline_row(
    flat: Array, shape: tuple[int, ...], offsets: Array, fractions: Array, weights: Array, result: Array
) -> None:
    for axis in range(3):
        _spline_weights(fractions[axis], weights[axis])
    row, plane, i = shape[2], shape[2] * shape[1], 0
    while i < len(result):
        stop = min(i + RUN, len(result))
        if stop - i == RUN and _follow_each_other(offsets, uint64(i)):  # as most do, where the field is smooth
            sum_run(flat, offsets[i], row, plane, weights, result, i)
        else:
            for n in range(i, stop):
                sum_block(flat, offsets[uint64(n)], row, plane, weights, result, n)
        i = stop


@inlined
def _follow_each_other(offsets: Array, first: int) -> bool:
    gaps = uint64(0)
    for n in range(1, RUN):
        gaps |= offsets[first + uint64(n)] ^ (offsets[first] + uint64(n))
    return gaps == 0


@inlined
def _spline_weights(fractions: Array, weights: Array) -> None:
    """The cubic B-spline's weights of four coefficients, at each fraction of the cell between the middle two."""
    one, sixth = float32(1), float32(1 / 6)
    first, second, third, fourth = weights[0], weights[1], weights[2], weights[3]
    for i in range(len(fractions)):
        f, g = fractions[i], one - fractions[i]
        first[i], fourth[i] = sixth * g * g * g, sixth * f * f * f
        second[i] = float32(2 / 3) - f * f * (one - float32(0.5) * f)
        third[i] = float32(2 / 3) - g * g * (one - float32(0.5) * g)
