"""Local change of volume, and the removal of folds."""

import numpy as np

from ..grid import Array, Grid
from .interpolation import Triple, determinant
from .jit import inlined, kernel

_LEAST_VOLUME = 0.03  # of the original, at any corner of a cell
_ROUNDS = 200


def jacobian(field: Array, grid: Grid) -> Array:
    """det(I + du/dx) at each node, by central differences: 1 where volume is kept, and negative in a fold."""
    components, edges = np.moveaxis(field, -1, 0).copy(), []
    for axis, step in enumerate(grid.index_to_point[:3, :3].T.astype(np.float32)):
        is_free = axis != grid.plane_axis and grid.size[axis] > 1
        edges.append(
            step[:, None, None, None] + (np.gradient(components, axis=3 - axis) if is_free else 0 * components)
        )
    a, b, c = edges
    volumes = (
        a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) + a[2] * (b[0] * c[1] - b[1] * c[0])
    )
    return volumes / np.float32(np.linalg.det(grid.index_to_point))


def unfolded(field: Array, grid: Grid) -> Array:
    """The field, smoothed just where it turns a cell inside out. All else keeps its value."""
    result = field.copy()
    reach = [int(axis != grid.plane_axis and grid.size[axis] > 1) for axis in (2, 1, 0)]
    _unfold(result, np.ascontiguousarray(grid.index_to_point[:3, 2::-1].T), *reach)
    return result


@inlined
def _edge(field: Array, step: Array, start: tuple[int, int, int], end: tuple[int, int, int]) -> Triple:
    """The moved edge between two nodes."""
    (a, b, c), (k, j, i) = start, end
    return (
        step[0] + field[k, j, i, 0] - field[a, b, c, 0],
        step[1] + field[k, j, i, 1] - field[a, b, c, 1],
        step[2] + field[k, j, i, 2] - field[a, b, c, 2],
    )


@kernel
def _steep_cells(field: Array, steps: Array, dk: int, dj: int, di: int) -> Array:
    """The cells with an edge whose ends move apart by over half its length. No other cell can fold."""
    depth, height, width, _ = field.shape
    flat, steep = field.reshape(-1), np.zeros((depth - dk, height - dj, width - di), np.bool_)
    for axis in range(3):
        ek, ej, ei = dk * (axis == 0), dj * (axis == 1), di * (axis == 2)
        limit, there = (
            (steps[axis, 0] ** 2 + steps[axis, 1] ** 2 + steps[axis, 2] ** 2) / 4,
            3 * ((ek * height + ej) * width + ei),
        )
        for k in range(depth - ek):
            for j in range(height - ej):
                first, second = flat[3 * (k * height + j) * width :], flat[3 * (k * height + j) * width + there :]
                for i in range(width - ei):
                    x, y, z = (
                        second[3 * i] - first[3 * i],
                        second[3 * i + 1] - first[3 * i + 1],
                        second[3 * i + 2] - first[3 * i + 2],
                    )
                    if x * x + y * y + z * z > limit:
                        steep[max(k - dk, 0) : k + 1, max(j - dj, 0) : j + 1, max(i - di, 0) : i + 1] = True
    return steep


@kernel
def _unfold(field: Array, steps: Array, dk: int, dj: int, di: int) -> None:
    """Draw the corners of each folded cell towards their mean, and look again at the cells around it."""
    step_k, step_j, step_i = steps[0], steps[1], steps[2]
    origin = (0, 0, 0)
    volume = determinant(
        _edge(field, step_k, origin, origin), _edge(field, step_j, origin, origin), _edge(field, step_i, origin, origin)
    )
    suspect = _steep_cells(field, steps, dk, dj, di)
    for _ in range(_ROUNDS):
        folded = False
        for k, j, i in np.ndindex(suspect.shape):
            if not suspect[k, j, i]:
                continue
            suspect[k, j, i], least = False, 1.0
            for corner in range(8):
                a, b, c = k + dk * (corner >> 2), j + dj * (corner >> 1 & 1), i + di * (corner & 1)
                along_k = _edge(field, step_k, (k, b, c), (k + dk, b, c))
                along_j = _edge(field, step_j, (a, j, c), (a, j + dj, c))
                along_i = _edge(field, step_i, (a, b, i), (a, b, i + di))
                least = min(least, determinant(along_k, along_j, along_i) / volume)
            if least < _LEAST_VOLUME:
                folded = True
                _draw_together(field[k : k + dk + 1, j : j + dj + 1, i : i + di + 1])
                suspect[max(k - dk, 0) : k + dk + 1, max(j - dj, 0) : j + dj + 1, max(i - di, 0) : i + di + 1] = True
        if not folded:
            return


@inlined
def _draw_together(corners: Array) -> None:
    depth, height, width, _ = corners.shape
    for component in range(3):
        total = 0.0
        for k, j, i in np.ndindex(depth, height, width):
            total += corners[k, j, i, component]
        for k, j, i in np.ndindex(depth, height, width):
            corners[k, j, i, component] += 0.2 * (total / (depth * height * width) - corners[k, j, i, component])
