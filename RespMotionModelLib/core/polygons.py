"""Polygons in a plane, to pixels and back. A polygon is (n, 2) corners as (column, row), without a closing repeat."""

from collections.abc import Sequence

import numpy as np
import scipy

from .grid import Array

_NESTED = 0.98  # of a polygon's pixels; a hole may graze the outline around it
_FEWEST_CORNERS = 32


def filled(polygons: Sequence[Array], shape: Sequence[int], *, exclusive: bool = False) -> Array:
    """The pixels whose centres are inside. A polygon within another is a hole in it, and one within that an island.

    Polygons that only overlap, or that repeat each other, are united, unless they are `exclusive`: combined by XOR.
    """
    result, previous = np.zeros(shape, bool), None
    for polygon in sorted(polygons, key=area, reverse=True):
        inside = _inside(polygon, *shape)
        if exclusive:
            result ^= inside
        elif inside.any() and (previous is None or not np.array_equal(inside, previous)):
            result[inside] = result[inside].mean() < _NESTED
        previous = inside
    return result


def area(polygon: Array) -> float:
    x, y = (polygon - polygon[0]).T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


def _inside(polygon: Array, rows: int, columns: int) -> Array:
    """By the even-odd rule along each row, under which the two sides of a keyhole's channel cancel."""
    start, stop = polygon, np.roll(polygon, -1, axis=0)
    first, last = np.sort(np.clip(np.ceil([start[:, 1], stop[:, 1]]), 0, rows).astype(int), axis=0)
    counts = last - first
    edge = np.repeat(np.arange(len(polygon)), counts)
    row = first[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    (x, y), (dx, dy) = start[edge].T, (stop - start)[edge].T
    column = np.clip(np.ceil(x + (row - y) * dx / dy), 0, columns).astype(int)
    crossings = np.zeros((rows, columns + 1), bool)
    np.logical_xor.at(crossings, (row, column), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def traced(values: Array, step: float) -> list[Array]:
    """A polygon around each island of positive values, with corners about `step` pixels apart.

    Each hole is joined to its island by a keyhole, since readers disagree on what a polygon within another means.
    """
    import contourpy  # Slicer gets it with matplotlib, when a report is first needed

    islands = contourpy.contour_generator(z=values, fill_type="OuterOffset").filled(0, np.inf)
    polygons = []
    for points, offsets in zip(*islands, strict=True):
        outer, *holes = (_thinned(ring, step) for ring in np.split(points, offsets[1:-1]))  # type: ignore[arg-type, index]
        for hole in holes:
            distances, nearest = scipy.spatial.KDTree(outer).query(hole)
            on_hole = int(np.argmin(distances))
            on_outer = nearest[on_hole]
            outer = np.vstack([outer[: on_outer + 1], hole[on_hole:], hole[: on_hole + 1], outer[on_outer:]])
        polygons += [outer] * (len(outer) > 2)
    return polygons


def _thinned(ring: Array, step: float) -> Array:
    """Of a ring that ends where it starts, the first corner in each stretch of its length."""
    lengths = np.cumsum(np.linalg.norm(np.diff(ring, axis=0), axis=1))
    stretch = max(min(step, lengths[-1] / _FEWEST_CORNERS), 1e-3)
    return ring[1:][np.unique(lengths // stretch, return_index=True)[1]]
