"""Tapering tubes, and a lattice that names the nearest one, so that thousands cost as little to draw as one.

The lattice only chooses the tube. The distance to it is then exact, so a vessel may be much thinner than a cell.
"""

import numpy as np

from ..core.grid import Array
from ..core.kernels.interpolation import Triple, lerp
from ..core.kernels.jit import inlined, kernel

# A tube is a row: x, y, z and radius at its start, the same at its end, and then these.
LUMEN, WALL, WALL_SHARE = 8, 9, 10

_CELL = 2.5  # mm
_CORNER = (-142.5, -87.5, -280.0)
_SHAPE = (208, 70, 114)  # [k, j, i], around the cavity
_WIDEST_EDGE = 5.0  # mm
_REACH = 0.5 * (_WIDEST_EDGE + _CELL)


def as_tubes(segments: Array, lumen: int, wall: int = 0, wall_share: float = 0.0) -> Array:
    """Give tissues to (n, 2, 4) segments. The wall takes a share of the radius."""
    return np.column_stack([segments.reshape(-1, 8), np.tile((lumen, wall, wall_share), (len(segments), 1))])


def nearest_tubes(tubes: Array) -> Array:
    """The lattice: in each cell, the nearest tube's row plus one, or 0 if none is in reach."""
    ends, radii = tubes[:, :8].reshape(-1, 2, 4)[..., :3] - _CORNER, tubes[:, [3, 7], None] + _REACH
    boxes = np.stack([(ends - radii).min(axis=1), (ends + radii).max(axis=1)], axis=1)
    cells = np.clip(np.rint(boxes / _CELL), 0, _SHAPE[::-1]).astype(np.int64)
    nearest = np.zeros(_SHAPE, np.uint16)
    _mark_nearest(tubes, cells, np.full(_SHAPE, _REACH, np.float32), nearest)
    return nearest


@inlined
def from_axis(tubes: Array, n: int, point: Triple) -> tuple[float, float]:
    """A point's distance from the axis of tube n, and the tube's radius there."""
    x, y, z = point[0] - tubes[n, 0], point[1] - tubes[n, 1], point[2] - tubes[n, 2]
    a, b, c = tubes[n, 4] - tubes[n, 0], tubes[n, 5] - tubes[n, 1], tubes[n, 6] - tubes[n, 2]
    along = min(max((x * a + y * b + z * c) / (a * a + b * b + c * c + 1e-9), 0.0), 1.0)
    x, y, z = x - along * a, y - along * b, z - along * c
    return np.sqrt(x * x + y * y + z * z), lerp(tubes[n, 3], tubes[n, 7], along)


@kernel
def _mark_nearest(tubes: Array, boxes: Array, least: Array, nearest: Array) -> None:
    for n in range(len(tubes)):
        for k in range(boxes[n, 0, 2], boxes[n, 1, 2]):
            for j in range(boxes[n, 0, 1], boxes[n, 1, 1]):
                for i in range(boxes[n, 0, 0], boxes[n, 1, 0]):
                    x, y, z = (i + 0.5) * _CELL, (j + 0.5) * _CELL, (k + 0.5) * _CELL
                    distance, radius = from_axis(tubes, n, (x + _CORNER[0], y + _CORNER[1], z + _CORNER[2]))
                    if distance - radius < least[k, j, i]:
                        least[k, j, i], nearest[k, j, i] = distance - radius, n + 1


@inlined
def tube_near(nearest: Array, point: Triple) -> int:
    """The row of the tube nearest to a point, or -1."""
    i = int(min(max((point[0] - _CORNER[0]) / _CELL, 0.0), _SHAPE[2] - 1.0))
    j = int(min(max((point[1] - _CORNER[1]) / _CELL, 0.0), _SHAPE[1] - 1.0))
    k = int(min(max((point[2] - _CORNER[2]) / _CELL, 0.0), _SHAPE[0] - 1.0))
    return int(nearest[k, j, i] - 1)


@inlined
def filled_share(distance: float, radius: float, edge: float) -> float:
    """How much of a voxel a tube fills, at a distance from its axis, with a soft border `edge` mm wide.

    Across the tube it sums to pi r^2, so a thin vessel fades in coarse voxels, as it does in a scanner.
    """
    edge = min(edge, _WIDEST_EDGE)
    drawn = max(radius, 0.5 * edge)
    return min(max(0.5 + (drawn - distance) / edge, 0.0), 1.0) * radius * radius / (drawn * drawn + edge * edge / 12)
