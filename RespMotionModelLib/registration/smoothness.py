"""The regularisation of the displacement field, and the linear solver that balances it against the data term.

Each link between neighbouring nodes has a slope s: the difference of their displacements over their distance, less
the mean slope of the neighbourhood, so that an even stretch of the lung is free. Its penalty is quadratic for small
s and logarithmic for large s, which lets one surface take up a whole slide. It is minimised by reweighting.

Arrays are flat over the nodes, so that every loop is long and vectorises. A link belongs to its first node.
"""

import numpy as np

from ..core.grid import Array
from ..core.kernels.jit import float32, inlined, kernel

_ONE = float32(1)
_DAMPING = float32(6e-5)  # holds still what neither the images nor the neighbours pin down
_SLOWEST_DECAY = 0.97  # of the errors that the Chebyshev sweeps are tuned to remove


@inlined
def _strides(field: Array) -> tuple[int, int, int]:
    return field.shape[2] * field.shape[3], field.shape[3], 1


@kernel
def _slopes(field: Array, cell: Array, links: Array) -> Array:
    """[axis, component, node]: the field's slope along each link, and 0 where there is none."""
    flat = field.reshape(3, -1)
    slopes = np.zeros((3, 3, flat.shape[1]), np.float32)
    for axis, component in np.ndindex(3, 3):
        here, there = flat[component], flat[component, _strides(field)[axis] :]
        slope, link, per_mm = slopes[axis, component], links[axis], _ONE / cell[axis]
        for n in range(len(there)):
            slope[n] = (there[n] - here[n]) * per_mm * float32(link[n] > 0)
    return slopes


@kernel
def weighted_slopes(field: Array, cell: Array, links: Array, steep: float) -> Array:
    """[axis, 4, node]: the three components' slopes times a weight that drops those beyond `steep`, then the weight."""
    slopes, scale = _slopes(field, cell, links), float32(1 / steep**2)
    result = np.empty((3, 4, slopes.shape[2]), np.float32)
    for axis in range(3):
        a, b, c, link = slopes[axis, 0], slopes[axis, 1], slopes[axis, 2], links[axis]
        wa, wb, wc, weight = result[axis, 0], result[axis, 1], result[axis, 2], result[axis, 3]
        for n in range(len(link)):
            spread = _ONE + scale * (a[n] * a[n] + b[n] * b[n] + c[n] * c[n])
            w = float32(link[n] > 0) / (spread * spread)
            wa[n], wb[n], wc[n], weight[n] = w * a[n], w * b[n], w * c[n], w
    return result


@kernel
def regularisation_weights(
    field: Array,
    cell: Array,
    links: Array,
    facing: Array,
    mean_slope: Array,
    stiffness: float,
    smooth: float,
    sliding: float,
    coupling: float,
    stretch: float,
) -> Array:
    """[axis, kind, node]: each link's spring constant against shear (kind 0) and stretch (kind 1).

    `links` is 1 within a tissue, less across an edge in the image, and 0 where there is no link. An edge frees
    shear, and the stretch of links that lie along it, for which `facing` is low: tissues slide along each other, but do
    not part. The result has a plane of zeros before the nodes.
    """
    slopes, count, pad = _slopes(field, cell, links), links.shape[1], _strides(field)[0]
    squares, weights = np.zeros((3, count), np.float32), np.zeros((3, 2, pad + count), np.float32)
    for axis, component in np.ndindex(3, 3):
        square, slope, mean, link = squares[axis], slopes[axis, component], mean_slope[axis, component], links[axis]
        for n in range(count):
            square[n] += (slope[n] - mean[n]) * (slope[n] - mean[n]) * float32(link[n] > 0)
    floor, knee, mix, rigid = float32(smooth**2), float32(sliding**-2), float32(coupling), float32(stretch)
    for axis in range(3):
        own, second, third, link = squares[axis], squares[(axis + 1) % 3], squares[(axis + 2) % 3], links[axis]
        shear, normal, scale = weights[axis, 0, pad:], weights[axis, 1, pad:], float32(stiffness / cell[axis] ** 2)
        face = facing[axis]
        for n in range(count):
            square = own[n] + mix * (second[n] + third[n])
            total_variation = scale / np.sqrt(square + floor)
            shear[n] = link[n] * total_variation / np.sqrt(_ONE + knee * square)
            against_parting = face[n] * ((_ONE - link[n]) * total_variation + scale * rigid)
            normal[n] = (shear[n] + against_parting) * float32(link[n] > 0)
    return weights


@kernel
def _node_systems(field: Array, terms: Array, step: float, blocks: Array, right_sides: Array) -> None:
    """Set each node's 3x3 block to the Hessian H, and its right-hand side to H u - b."""
    plane, shorter = _strides(field)[0], float32(1 / step)
    flat_terms, flat_field = terms.reshape(len(terms), -1, plane), field.reshape(3, -1, plane)
    for k in range(len(terms)):
        for entry in range(6):
            block, term = blocks[entry, k * plane :], flat_terms[k, entry]
            damping = _DAMPING * float32(entry in (0, 3, 5))
            for n in range(plane):
                block[n] = shorter * term[n] + damping
        u, v, w = flat_field[0, k], flat_field[1, k], flat_field[2, k]
        for row, (first, second, third) in enumerate(((0, 1, 2), (1, 3, 4), (2, 4, 5))):
            a, b, c = blocks[first, k * plane :], blocks[second, k * plane :], blocks[third, k * plane :]
            right_side, gradient = right_sides[row, k * plane :], flat_terms[k, 6 + row]
            for n in range(plane):
                right_side[n] = a[n] * u[n] + b[n] * v[n] + c[n] * w[n] - gradient[n]


@kernel
def _invert_blocks(blocks: Array) -> None:
    kk, kj, ki, jj, ji, ii = blocks[0], blocks[1], blocks[2], blocks[3], blocks[4], blocks[5]
    for n in range(len(kk)):
        a, b, c, d, e, f = kk[n], kj[n], ki[n], jj[n], ji[n], ii[n]
        minor_a, minor_b, minor_c = d * f - e * e, c * e - b * f, b * e - c * d
        scale = _ONE / (a * minor_a + b * minor_b + c * minor_c)
        kk[n], kj[n], ki[n] = scale * minor_a, scale * minor_b, scale * minor_c
        jj[n], ji[n], ii[n] = scale * (a * f - c * c), scale * (b * c - a * e), scale * (a * d - b * b)


@kernel
def relax(field: Array, terms: Array, weights: Array, cell: Array, mean_slope: Array, step: float, sweeps: int) -> None:
    """Move `field` towards the balance of the data terms and the springs, by Chebyshev-accelerated Jacobi sweeps."""
    strides, flat = _strides(field), field.reshape(3, -1)
    (pad, row, _), count = strides, flat.shape[1]
    blocks = np.empty((6, count), np.float32)
    right_sides = np.empty((3, count), np.float32)
    totals = np.empty((3, count), np.float32)
    _node_systems(field, terms, step, blocks, right_sides)
    for axis, component in np.ndindex(3, 3):
        stride, length = strides[axis], cell[axis]
        spring, mean = weights[axis, int(axis == component), pad:], mean_slope[axis, component]
        diagonal, right_side = blocks[(0, 3, 5)[component]], right_sides[component]
        for n in range(count):
            diagonal[n] += spring[n]
            right_side[n] -= spring[n] * mean[n] * length
        diagonal, right_side = diagonal[stride:], right_side[stride:]
        for n in range(len(right_side)):
            diagonal[n] += spring[n]
            right_side[n] += spring[n] * mean[n] * length
    _invert_blocks(blocks)

    estimates = np.zeros((2, 3, count + 2 * pad), np.float32)
    for side, component in np.ndindex(2, 3):
        _copy(flat[component], estimates[side, component, pad : pad + count])
    momentum = 1.0
    for sweep in range(sweeps):
        for component in range(3):
            u, total, right_side = estimates[sweep % 2, component], totals[component], right_sides[component]
            wk = weights[0, int(component == 0)]
            wj = weights[1, int(component == 1)]
            wi = weights[2, int(component == 2)]
            w0, w1, w2, w3, w4, w5 = wk[pad:], wk, wj[pad:], wj[pad - row :], wi[pad:], wi[pad - 1 :]
            u0, u1, u2, u3, u4, u5 = u[2 * pad :], u, u[pad + row :], u[pad - row :], u[pad + 1 :], u[pad - 1 :]
            for n in range(count):
                total[n] = (
                    right_side[n]
                    + w0[n] * u0[n]
                    + w1[n] * u1[n]
                    + w2[n] * u2[n]
                    + w3[n] * u3[n]
                    + w4[n] * u4[n]
                    + w5[n] * u5[n]
                )
        x, y, z, gain = totals[0], totals[1], totals[2], float32(momentum)
        for component, (first, second, third) in enumerate(((0, 1, 2), (1, 3, 4), (2, 4, 5))):
            older, a, b, c = estimates[1 - sweep % 2, component, pad:], blocks[first], blocks[second], blocks[third]
            for n in range(count):
                older[n] += gain * (a[n] * x[n] + b[n] * y[n] + c[n] * z[n] - older[n])
        momentum = 1 / (1 - _SLOWEST_DECAY**2 * (momentum / 4 if sweep else 0.5))
    for component in range(3):
        _copy(estimates[sweeps % 2, component, pad : pad + count], flat[component])


@inlined
def _copy(source: Array, result: Array) -> None:
    """As result[:] = source, which takes numba seconds to compile."""
    for n in range(len(result)):
        result[n] = source[n]
