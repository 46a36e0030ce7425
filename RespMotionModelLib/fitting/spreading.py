"""The transpose of interpolation: each value is shared among the voxels or nodes around its point."""

import numpy as np

from ..core.grid import Array
from ..core.kernels.interpolation import Cell, cell_steps, locate, transform, value
from ..core.kernels.jit import inlined, kernel, uint64
from ..tracking.tiles import PIXELS, cells_of_pixel, corner_indices


@inlined
def _spread(flat: Array, cell: Cell, component: int, amount: float) -> None:
    first, (di, dj, dk), (fi, fj, fk) = cell
    at, far = first + uint64(component), amount * fk
    for plane in (amount - far, far):
        upper = plane * fj
        lower = plane - upper
        flat[at] += lower - lower * fi
        flat[at + di] += lower * fi
        flat[at + dj] += upper - upper * fi
        flat[at + dj + di] += upper * fi
        at += dk


@kernel
def spread_tiles(sums: Array, to_voxels: Array, sources: Array, tile_corners: Array, values: Array) -> None:
    """Add values[channel, pixel, tile] to sums[k, j, i, channel], between the sources of the tiles' corners."""
    count, flat, channels = len(tile_corners), sums.reshape(-1), uint64(sums.shape[3])
    corners = corner_indices(to_voxels, sources, tile_corners)
    offsets, fractions = np.empty(count, np.uint32), np.empty((3, count), np.float32)
    di, dj, dk = cell_steps(sums.shape[:3])
    steps, fi, fj, fk = (di * channels, dj * channels, dk * channels), fractions[0], fractions[1], fractions[2]
    for pixel in range(PIXELS):
        cells_of_pixel(corners, pixel, sums.shape[:3], offsets, fractions)
        for tile in range(count):
            cell = channels * uint64(offsets[tile]), steps, (fi[tile], fj[tile], fk[tile])
            for channel in range(sums.shape[3]):
                _spread(flat, cell, channel, values[channel, pixel, tile])


@kernel
def gather_tiles(voxels: Array, to_voxels: Array, sources: Array, tile_corners: Array, values: Array) -> None:
    """Add the volume's values to values[pixel, tile]: `predict` without its gradient."""
    count, flat, steps = len(tile_corners), voxels.reshape(-1), cell_steps(voxels.shape)
    corners = corner_indices(to_voxels, sources, tile_corners)
    offsets, fractions = np.empty(count, np.uint32), np.empty((3, count), np.float32)
    fi, fj, fk = fractions[0], fractions[1], fractions[2]
    for pixel in range(PIXELS):
        cells_of_pixel(corners, pixel, voxels.shape, offsets, fractions)
        for tile in range(count):
            values[pixel, tile] += value(flat, (uint64(offsets[tile]), steps, (fi[tile], fj[tile], fk[tile])), 0)


@kernel
def spread_points(sums: Array, to_nodes: Array, points: Array, values: Array) -> None:
    """Add values[point, channel] to sums[k, j, i, channel]."""
    flat, channels = sums.reshape(-1), sums.shape[3]
    for n in range(len(points)):
        i, j, k = transform(to_nodes, points[n, 0], points[n, 1], points[n, 2])
        cell = locate(sums.shape, channels, i, j, k)
        for channel in range(channels):
            _spread(flat, cell, channel, values[n, channel])
