"""What a slice says about the mode weights, gathered tile by tile.

A tile is a few pixels square. Its pixels t are compared with the moved reference p under a gain and an offset of the
tile's own, which is what makes the fit blind to contrast, shading and flicker. With g the gradient of the prediction,
less what gain and offset can mimic, and r the residual, the tile's displacement has the Hessian H = g'g / var(r)
and the log-likelihood's gradient b = g'r / var(r). The modes at the tile carry both over to the state.

Tiles are the last axis of the arrays, so that the loops over them vectorise.
"""

import numpy as np

from ..core.grid import Array
from ..core.kernels.interpolation import (
    Triple,
    cell_steps,
    clamped_cell,
    determinant,
    lerp,
    locate,
    transform,
    value,
    value_and_slope,
)
from ..core.kernels.jit import float32, inlined, int32, kernel, uint64

SIDE = 5
"""Pixels along a tile's edge."""

FIT, CORRELATION, STRUCTURE, SHIFT, SHIFT_WEIGHT = 0, 1, 2, slice(3, 6), 6
"""A tile's results: log-likelihood, correlation, predicted variance, the shift it asks for, its weight."""

PIXELS = SIDE * SIDE
_LEAST_UNEXPLAINED = 0.08  # of a tile's variance: two scans never match better than this
_CONTRARY = 0.4  # weight of a tile whose contrast is reversed, which chance produces more often than physics
_LOOSE = 3.0  # mm; the prior spread of the shift that a tile reports
_PREDICTED, _SEEN = 3, 4  # after the gradient's L, P and S, in the rows of a tile's products


def predict(slab: Array, to_slab: Array, sources: Array, tile_corners: Array) -> Array:
    """[gradient along L, P and S, then value; pixel; tile] of the reference, between the sources of the corners."""
    return predict_between(slab, to_slab, corner_indices(to_slab, sources, tile_corners))


@kernel
def predict_between(slab: Array, to_slab: Array, corners: Array) -> Array:
    """As `predict`, from the `corner_indices`. The scattered reads have a loop of their own, so the rest vectorises."""
    count, flat = corners.shape[2], slab.reshape(-1)
    rows, cells = np.empty((4, PIXELS, count), np.float32), np.empty(8 * count, np.float32)
    offsets, fractions = np.empty(count, np.uint32), np.empty((3, count), np.float32)
    fi, fj, fk, steps = fractions[0], fractions[1], fractions[2], (uint64(count), uint64(2 * count), uint64(4 * count))
    for pixel in range(PIXELS):
        cells_of_pixel(corners, pixel, slab.shape, offsets, fractions)
        _gather(flat, cell_steps(slab.shape), offsets, cells)
        x, y, z, predicted = rows[0, pixel], rows[1, pixel], rows[2, pixel], rows[_PREDICTED, pixel]
        for tile in range(count):
            cell = uint64(tile), steps, (fi[tile], fj[tile], fk[tile])
            predicted[tile], (x[tile], y[tile], z[tile]) = value_and_slope(cells, cell, 0)
        _to_patient_axes(to_slab, x, y, z)
    return rows


@inlined
def _gather(flat: Array, steps: tuple[int, int, int], offsets: Array, cells: Array) -> None:
    """Copy the voxels of the cell at each offset to `cells`, which is [k, j, i, tile], flat."""
    (di, dj, dk), count = steps, len(offsets)
    for k in range(2):
        plane, a = flat[uint64(k) * dk :], cells[4 * k * count :]
        b, c, d = a[count:], a[2 * count :], a[3 * count :]
        for tile in range(count):
            at = uint64(offsets[tile])
            a[tile], b[tile], c[tile], d[tile] = plane[at], plane[at + di], plane[at + dj], plane[at + dj + di]


@kernel
def corner_indices(to_voxels: Array, sources: Array, tile_corners: Array) -> Array:
    """[i, j and k; corner; tile]."""
    corners = np.empty((3, 4, len(tile_corners)), np.float32)
    for tile in range(len(tile_corners)):
        for corner in range(4):
            n = tile_corners[tile, corner]
            index = transform(to_voxels, sources[n, 0], sources[n, 1], sources[n, 2])
            corners[0, corner, tile], corners[1, corner, tile], corners[2, corner, tile] = index
    return corners


@inlined
def cells_of_pixel(corners: Array, pixel: int, shape: tuple[int, ...], offsets: Array, fractions: Array) -> None:
    """For one pixel of every tile, the first corner of the cell that it lies in, and its place in that cell."""
    across, down, stride = float32((pixel % SIDE + 0.5) / SIDE), float32((pixel // SIDE + 0.5) / SIDE), 1
    for tile in range(len(offsets)):
        offsets[tile] = 0
    for axis in range(3):
        a, b, c, d, fraction = corners[axis, 0], corners[axis, 1], corners[axis, 2], corners[axis, 3], fractions[axis]
        last, last_cell = float32(shape[2 - axis] - 1), float32(max(shape[2 - axis] - 2, 0))
        for tile in range(len(offsets)):
            index = lerp(lerp(a[tile], b[tile], across), lerp(c[tile], d[tile], across), down)
            whole, fraction[tile] = clamped_cell(index, last, last_cell)
            offsets[tile] += whole * int32(stride)
        stride *= shape[2 - axis]


@inlined
def _to_patient_axes(per_mm: Array, x: Array, y: Array, z: Array) -> None:
    """Turn slopes along i, j and k into slopes along L, P and S."""
    a, b, c = float32(per_mm[0, 0]), float32(per_mm[1, 0]), float32(per_mm[2, 0])
    d, e, f = float32(per_mm[0, 1]), float32(per_mm[1, 1]), float32(per_mm[2, 1])
    g, h, m = float32(per_mm[0, 2]), float32(per_mm[1, 2]), float32(per_mm[2, 2])
    for n in range(len(x)):
        i, j, k = x[n], y[n], z[n]
        x[n], y[n], z[n] = a * i + b * j + c * k, d * i + e * j + f * k, g * i + h * j + m * k


@kernel
def centred_products(rows: Array, pixels: Array) -> Array:
    """[a, b <= a, tile]: the sums of products about each tile's means, of the rows of `predict` and then `pixels`."""
    count = pixels.shape[1]
    means, products = np.zeros((5, count), np.float32), np.zeros((5, 5, count), np.float32)
    for a in range(5):
        first, first_mean = pixels if a == _SEEN else rows[a], means[a]
        for pixel in range(PIXELS):
            for tile in range(count):
                first_mean[tile] += first[pixel, tile] * float32(1 / PIXELS)
        for b in range(a + 1):
            second, second_mean, total = pixels if b == _SEEN else rows[b], means[b], products[a, b]
            for pixel in range(PIXELS):
                for tile in range(count):
                    total[tile] += (first[pixel, tile] - first_mean[tile]) * (second[pixel, tile] - second_mean[tile])
    return products


@inlined
def solve_symmetric(matrix: Array, scale: float, diagonal: float, right: Triple) -> Triple:
    """(scale * matrix + diagonal * I)^-1 right, for a symmetric 3x3 matrix."""
    a = (diagonal + scale * matrix[0, 0], scale * matrix[0, 1], scale * matrix[0, 2])
    b = (scale * matrix[0, 1], diagonal + scale * matrix[1, 1], scale * matrix[1, 2])
    c = (scale * matrix[0, 2], scale * matrix[1, 2], diagonal + scale * matrix[2, 2])
    factor = 1 / determinant(a, b, c)
    return factor * determinant(right, b, c), factor * determinant(a, right, c), factor * determinant(a, b, right)


@kernel
def tile_equations(products: Array, tile_weights: Array, noise: float, slack: float) -> tuple[Array, Array]:
    """Each tile's results, and [the three rows of H, then b; L, P and S; tile], weighted.

    `slack` is how many mm a tile may depart from the model in any case: it caps what one tile can claim to know.
    """
    results, terms = np.empty((len(tile_weights), 7)), np.empty((4, 3, len(tile_weights)), np.float32)
    local = np.empty((4, 3))
    for tile in range(len(tile_weights)):
        sums = products[:, :, tile]
        structure, seen = sums[_PREDICTED, _PREDICTED] + 1e-12, sums[_SEEN, _SEEN] + PIXELS * noise**2
        gain = sums[_SEEN, _PREDICTED] / structure
        match = gain * sums[_SEEN, _PREDICTED] / seen
        weight = tile_weights[tile] * (1.0 if gain > 0 else _CONTRARY)
        precision = PIXELS / (seen * (1 - match + _LEAST_UNEXPLAINED))
        for a in range(3):
            local[3, a] = -precision * gain * (sums[_SEEN, a] - gain * sums[_PREDICTED, a])
            for b in range(a + 1):
                own = sums[a, b] - sums[_PREDICTED, a] / structure * sums[_PREDICTED, b]
                local[a, b] = local[b, a] = precision * gain**2 * own
        for row in range(4):
            x, y, z = solve_symmetric(local, slack**2, 1.0, (local[row, 0], local[row, 1], local[row, 2]))
            terms[row, 0, tile], terms[row, 1, tile], terms[row, 2, tile] = weight * x, weight * y, weight * z
        x, y, z = solve_symmetric(local, _LOOSE**2, 1.0, (local[3, 0], local[3, 1], local[3, 2]))
        result = results[tile]
        result[FIT] = -weight * np.log(1 - match / (1 + _LEAST_UNEXPLAINED))
        result[CORRELATION], result[STRUCTURE] = np.sqrt(match) * (1 if gain > 0 else -1), structure / PIXELS
        result[3], result[4], result[5] = _LOOSE**2 * x, _LOOSE**2 * y, _LOOSE**2 * z
        result[SHIFT_WEIGHT] = terms[0, 0, tile] + terms[1, 1, tile] + terms[2, 2, tile]
    return results, terms


@kernel
def normal_equations(terms: Array, motions: Array) -> tuple[Array, Array]:
    """The Hessian and the gradient with respect to the state, from how each of its entries moves the tiles.

    `terms` are those of `tile_equations`, and `motions` is [entry; L, P and S; tile].
    """
    size, _, count = motions.shape
    hessian, gradient, weighted = np.empty((size, size)), np.empty(size), np.empty((3, count), np.float32)
    for a in range(size):
        x, y, z = motions[a, 0], motions[a, 1], motions[a, 2]
        for axis in range(3):
            result, from_x, from_y, from_z = weighted[axis], terms[axis, 0], terms[axis, 1], terms[axis, 2]
            for tile in range(count):
                result[tile] = from_x[tile] * x[tile] + from_y[tile] * y[tile] + from_z[tile] * z[tile]
        gradient[a] = _dot(terms[3], motions[a])
        for b in range(a + 1):
            hessian[a, b] = hessian[b, a] = _dot(weighted, motions[b])
    return hessian, gradient


@inlined
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for axis in range(3):
        for tile in range(first.shape[1]):
            total += first[axis, tile] * second[axis, tile]
    return total


@kernel
def tile_motions(modes: Array, to_nodes: Array, sources: Array, tile_corners: Array) -> Array:
    """[each mode, then a shift along L, P and S; component; tile]. `modes` is [k, j, i, mode and component]."""
    flat, values, count = modes.reshape(-1), modes.shape[3], len(tile_corners)
    motions = np.zeros((values + 9, count), np.float32)
    for tile in range(count):
        a, b = sources[tile_corners[tile, 0]], sources[tile_corners[tile, 3]]
        i, j, k = transform(to_nodes, (a[0] + b[0]) / 2, (a[1] + b[1]) / 2, (a[2] + b[2]) / 2)
        cell = locate(modes.shape, values, i, j, k)
        for n in range(values):
            motions[n, tile] = value(flat, cell, n)
        motions[values, tile] = motions[values + 4, tile] = motions[values + 8, tile] = 1
    return motions.reshape(-1, 3, count)
