"""Interpolation, for use inside kernels. Beyond an array's edge, the edge value holds.

Corners are flat unsigned offsets, which spares numba its test for negative indices.
"""

import numpy as np

from ..grid import Array
from .jit import float32, inlined, int32, uint64

Triple = tuple[float, float, float]
Cell = tuple[int, tuple[int, int, int], Triple]
"""A cell's first corner, its steps along i, j and k, and the fractions of those steps."""


@inlined
def turn(matrix: Array, x: float, y: float, z: float) -> Triple:
    """Apply the top left 3x3 of a matrix to a vector."""
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@inlined
def transform(matrix: Array, x: float, y: float, z: float) -> Triple:
    """Apply a 4x4 matrix to a point."""
    a, b, c = turn(matrix, x, y, z)
    return a + matrix[0, 3], b + matrix[1, 3], c + matrix[2, 3]


@inlined
def determinant(a: Triple, b: Triple, c: Triple) -> float:
    """The determinant of the matrix with these rows."""
    return a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) + a[2] * (b[0] * c[1] - b[1] * c[0])


@inlined
def lerp(first: float, second: float, fraction: float) -> float:
    return first + fraction * (second - first)


@inlined
def _split(index: float, size: int, stride: int) -> tuple[int, int, float]:
    clamped = min(max(index, 0.0), size - 1.0)
    whole = int(clamped)
    return whole * stride, uint64(stride if whole < size - 1 else 0), float32(clamped - whole)


@inlined
def clamped_cell(index: float, last: float, last_cell: float) -> tuple[int, float]:
    """An index within 0 to `last`, as its cell and its place in that. It is all float32, so its callers vectorise."""
    clamped = min(max(index, float32(0)), last)
    whole = min(np.floor(clamped), last_cell)
    return int32(whole), clamped - whole


@inlined
def cell_steps(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """The steps along i, j and k of every cell of a [k, j, i] array."""
    depth, height, width = shape
    return uint64(width > 1), uint64(width * (height > 1)), uint64(width * height * (depth > 1))


@inlined
def locate(shape: tuple[int, ...], components: int, i: float, j: float, k: float) -> Cell:
    """The cell around index (i, j, k) of a [k, j, i, component] array."""
    first_i, step_i, fraction_i = _split(i, shape[2], components)
    first_j, step_j, fraction_j = _split(j, shape[1], components * shape[2])
    first_k, step_k, fraction_k = _split(k, shape[0], components * shape[2] * shape[1])
    return uint64(first_i + first_j + first_k), (step_i, step_j, step_k), (fraction_i, fraction_j, fraction_k)


@inlined
def value_and_slope(flat: Array, cell: Cell, component: int) -> tuple[float, Triple]:
    """One component's value in a cell, and its derivatives along i, j and k."""
    first, (di, dj, dk), (fi, fj, fk) = cell
    at = first + uint64(component)
    v000, v001, v010, v011 = flat[at], flat[at + di], flat[at + dj], flat[at + dj + di]
    at += dk
    v100, v101, v110, v111 = flat[at], flat[at + di], flat[at + dj], flat[at + dj + di]
    v00, v01, v10, v11 = lerp(v000, v001, fi), lerp(v010, v011, fi), lerp(v100, v101, fi), lerp(v110, v111, fi)
    v0, v1 = lerp(v00, v01, fj), lerp(v10, v11, fj)
    along_i = lerp(lerp(v001 - v000, v011 - v010, fj), lerp(v101 - v100, v111 - v110, fj), fk)
    return lerp(v0, v1, fk), (along_i, lerp(v01 - v00, v11 - v10, fk), v1 - v0)


@inlined
def value(flat: Array, cell: Cell, component: int) -> float:
    """One component's value in a cell."""
    return value_and_slope(flat, cell, component)[0]


@inlined
def vector(flat: Array, cell: Cell) -> Triple:
    """The value of a three-component array in a cell."""
    return value(flat, cell, 0), value(flat, cell, 1), value(flat, cell, 2)
