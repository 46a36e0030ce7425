"""What a slice says about the mode weights, gathered tile by tile.

A tile is a few pixels square. Its pixels t are compared with the moved reference p under a gain and an offset of the
tile's own, which is what makes the fit blind to contrast, shading and flicker. With g the gradient of the prediction,
less what gain and offset can mimic, and r the residual, the tile's displacement has the information H = g'g / var(r)
and the pull b = g'r / var(r). The modes at the tile carry both over to the weights.
"""

import numpy as np

from ..core.grid import Array
from ..core.interpolation import Triple, determinant, lerp, locate, transform, turn, value_and_slope, vector
from ..core.inversion import invert_runs
from ..core.jit import float32, inlined, int64, kernel, uint64
from .basis import combine

SIDE = 5
"""Pixels along a tile's edge."""

FIT, MATCH, STRUCTURE, SHIFT, SHIFT_WEIGHT = 0, 1, 2, slice(3, 6), 6
"""A tile's results: log-likelihood, squared correlation, predicted variance, the shift it asks for, its weight."""

_PIXELS = SIDE * SIDE
_LEAST_UNEXPLAINED = 0.08  # of a tile's variance: two scans never match better than this
_CONTRARY = 0.4  # weight of a tile whose contrast is reversed, which chance produces more often than physics
_LOOSE = 3.0  # mm; the prior spread of the shift that a tile reports


@inlined
def _between(corners: Array, ends: Array, axis: int, across: float, down: float) -> float:
    top = lerp(corners[ends[0], axis], corners[ends[1], axis], across)
    return lerp(top, lerp(corners[ends[2], axis], corners[ends[3], axis], across), down)


@inlined
def _solve(matrix: Array, scale: float, x: float, y: float, z: float) -> Triple:
    """(I + scale * matrix)^-1 (x, y, z), for a symmetric matrix."""
    a = (1 + scale * matrix[0, 0], scale * matrix[0, 1], scale * matrix[0, 2])
    b = (scale * matrix[0, 1], 1 + scale * matrix[1, 1], scale * matrix[1, 2])
    c = (scale * matrix[0, 2], scale * matrix[1, 2], 1 + scale * matrix[2, 2])
    right, factor = (x, y, z), 1 / determinant(a, b, c)
    return factor * determinant(right, b, c), factor * determinant(a, right, c), factor * determinant(a, b, right)


@kernel
def _covariances(rows: Array, result: Array) -> None:
    """Centre the five rows, and set `result` to their products."""
    for a in range(5):
        total = float32(0)
        for n in range(_PIXELS):
            total += rows[a, n]
        for n in range(_PIXELS):
            rows[a, n] -= total * float32(1 / _PIXELS)
        for b in range(a + 1):
            product = float32(0)
            for n in range(_PIXELS):
                product += rows[a, n] * rows[b, n]
            result[a, b] = result[b, a] = product


@kernel
def gather(
    slab: Array,
    to_slab: Array,
    mean: Array,
    modes: Array,
    to_nodes: Array,
    corners: Array,
    tile_corners: Array,
    emphasis: Array,
    pixels: Array,
    state: Array,
    noise: float,
    slack: float,
) -> tuple[Array, Array, Array, Array]:
    """The information matrix and the pull on `state`, each tile's results, and the predicted pixels.

    `state` is the weights, then a shift of the whole patient. `slab` is the reference around the slice, and `corners`
    are the tiles' corners in the scanner. `slack` is how many mm a tile may depart from the model in any case: it
    caps what one tile can claim to know.
    """
    count, size = len(modes), len(state)
    sources, residuals = np.empty_like(corners), np.empty(len(corners))
    for n, axis in np.ndindex(corners.shape):
        sources[n, axis] = corners[n, axis] - state[count + axis]
    invert_runs(int64(0), len(corners), combine(mean, modes, state), to_nodes, sources.copy(), sources, residuals)
    places = np.empty(corners.shape, np.float32)
    for n in range(len(corners)):
        places[n, 0], places[n, 1], places[n, 2] = transform(to_slab, sources[n, 0], sources[n, 1], sources[n, 2])

    information, pull = np.zeros((size, size)), np.zeros(size)
    results, predicted = np.zeros((len(pixels), 7)), np.empty_like(pixels)
    flat_slab, flat_modes, per_mm = slab.reshape(-1), modes.reshape(-1), to_slab.astype(np.float32)
    rows, products = np.empty((5, _PIXELS), np.float32), np.empty((5, 5))  # gradient along L, P and S; p; t
    local = np.empty((3, 3))
    local_pull = np.empty(3)
    capped = np.empty((3, 3))
    motions = np.zeros((3, size))
    for axis in range(3):
        motions[axis, count + axis] = 1
    for tile in range(len(pixels)):
        ends = tile_corners[tile]
        for n in range(_PIXELS):
            across, down = float32((n % SIDE + 0.5) / SIDE), float32((n // SIDE + 0.5) / SIDE)
            i, j = _between(places, ends, 0, across, down), _between(places, ends, 1, across, down)
            cell = locate(slab.shape, 1, i, j, _between(places, ends, 2, across, down))
            rows[3, n], (di, dj, dk) = value_and_slope(flat_slab, cell, 0)
            for axis in range(3):
                rows[axis, n] = di * per_mm[0, axis] + dj * per_mm[1, axis] + dk * per_mm[2, axis]
            predicted[tile, n], rows[4, n] = rows[3, n], pixels[tile, n]
        _covariances(rows, products)
        structure, seen = products[3, 3] + 1e-12, products[4, 4] + _PIXELS * noise**2
        gain = products[3, 4] / structure
        match = gain * products[3, 4] / seen
        weight = emphasis[tile] * (1.0 if gain > 0 else _CONTRARY)
        precision = _PIXELS / (seen * (1 - match + _LEAST_UNEXPLAINED))
        for a in range(3):
            local_pull[a] = -precision * gain * (products[a, 4] - gain * products[a, 3])
            for b in range(3):
                local[a, b] = precision * gain**2 * (products[a, b] - products[a, 3] * products[b, 3] / structure)
        for a in range(3):
            capped[a, 0], capped[a, 1], capped[a, 2] = _solve(local, slack**2, local[a, 0], local[a, 1], local[a, 2])
        force = _solve(local, slack**2, local_pull[0], local_pull[1], local_pull[2])
        shift = _solve(local, _LOOSE**2, local_pull[0], local_pull[1], local_pull[2])

        results[tile, 0] = -weight * np.log(1 - match / (1 + _LEAST_UNEXPLAINED))
        results[tile, 1], results[tile, 2] = match, structure / _PIXELS
        for axis in range(3):
            results[tile, 3 + axis] = _LOOSE**2 * shift[axis]
        results[tile, 6] = weight * (capped[0, 0] + capped[1, 1] + capped[2, 2])

        x, y = _between(sources, ends, 0, 0.5, 0.5), _between(sources, ends, 1, 0.5, 0.5)
        i, j, k = transform(to_nodes, x, y, _between(sources, ends, 2, 0.5, 0.5))
        first, steps, fractions = locate(mean.shape, 3, i, j, k)
        for mode in range(count):
            moved = vector(flat_modes, (first + uint64(mode * mean.size), steps, fractions))
            motions[0, mode], motions[1, mode], motions[2, mode] = moved
        for a in range(size):
            x, y, z = weight * motions[0, a], weight * motions[1, a], weight * motions[2, a]
            pull[a] += x * force[0] + y * force[1] + z * force[2]
            u, v, w = turn(capped, x, y, z)
            for b in range(size):
                information[a, b] += u * motions[0, b] + v * motions[1, b] + w * motions[2, b]
    return information, pull, results, predicted
