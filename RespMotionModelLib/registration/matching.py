"""The data term: warp the frame, compare it with the reference, and sum the Gauss-Newton terms for each node.

With residual r = frame(x + u) - reference(x), g the mean of both images' gradients, the Cauchy weight
w = 1 / (1 + (r / c)^2) and each node's tent function t, a node's terms are the means under t of
w g g', which is the Gauss-Newton Hessian H, and of w g r, which is the gradient b of the data term.
Everything here is ordered k, j, i, and displacements are mm along those axes.
"""

import numpy as np

from ..core.grid import Array
from ..core.kernels.filters import Taps, add_scaled, filter_rows
from ..core.kernels.interpolation import lerp
from ..core.kernels.jit import float32, inlined, int32, int64, kernel

TERMS = 9
"""The terms at a node: H's kk, kj, ki, jj, ji and ii, then b's k, j and i."""

DIAGONAL = (0, 3, 5)
"""Where H's kk, jj and ii are among them."""

GRADIENT_TERMS = 3
"""The last of them, which are the gradient b. The Hessian changes slowly, so most passes renew these alone."""

_FACTORS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2), (0, 3), (1, 3), (2, 3))  # of g and r, in each term
_STEPS = 30.0  # levels of a packed byte for each unit of normalised intensity
_ZERO, _ONE = float32(0), float32(1)
_BYTE = int32(255)


@kernel
def pack_corners(image: Array) -> Array:
    """Store each voxel with its neighbours along i and j as four bytes, so that interpolation takes 2 reads, not 8."""
    depth, height, width = image.shape
    flat, count = image.reshape(-1), image.size
    levels, packed = np.zeros(count + width + 1, np.uint8), np.empty(count, np.int32)
    for n in range(count):
        levels[n] = int32(min(max(flat[n] * float32(_STEPS) + float32(128.5), _ZERO), float32(255)))
    right, below, across = levels[1:], levels[width:], levels[width + 1 :]
    for n in range(count):
        packed[n] = levels[n] | (right[n] << 8) | (below[n] << 16) | (across[n] << 24)
    return packed.reshape(depth, height, width)


@inlined
def _byte(corners: int, place: int) -> float:
    return float32(int32((corners >> (8 * place)) & _BYTE))


@inlined
def _bilinear(corners: int, along_i: float, along_j: float) -> float:
    return lerp(
        lerp(_byte(corners, 0), _byte(corners, 1), along_i),
        lerp(_byte(corners, 2), _byte(corners, 3), along_i),
        along_j,
    )


@inlined
def _clamp(index: float, size: int) -> tuple[float, float, float]:
    """An index's whole and fractional part inside the image, and a weight that falls to 0 one voxel outside it."""
    clamped = min(max(index, _ZERO), float32(size - 1))
    whole = np.floor(clamped)
    return whole, clamped - whole, max(_ONE - abs(index - clamped), _ZERO)


@inlined
def _between(taps: Taps, n: int, count: int) -> tuple[int, int, float]:
    """The two nodes, of `count`, that voxel n lies between, and how far it is towards the second."""
    node = int64(taps.first[n])
    return node, min(node + 1, count - 1), _ONE - taps.weights[0, n]


@inlined
def _warp_plane(
    k: int,
    packed: Array,
    widened: Array,
    towards_k: float,
    to_voxels_j: Taps,
    spans: Array,
    per_mm: Array,
    scratch: tuple[Array, Array],
    warped: Array,
    in_view: Array,
) -> None:
    """Each step is its own short loop over a row, so that all but the two reads vectorise."""
    (depth, height, width), (floats, ints) = in_view.shape, scratch
    plane, last = int32(height * width), int32(packed.size - 1)
    dk, dj, di, along_k, along_j, along_i = floats[0], floats[1], floats[2], floats[3], floats[4], floats[5]
    offsets, near, far = ints[0], ints[1], ints[2]
    for j in range(height):
        lo, count = spans[k, j, 0], spans[k, j, 1]
        j0, j1, towards_j = _between(to_voxels_j, j, widened.shape[2])
        for axis in range(3):
            a, b = widened[0, axis, j0, lo:], widened[0, axis, j1, lo:]
            c, d = widened[1, axis, j0, lo:], widened[1, axis, j1, lo:]
            shift, scale = floats[axis], per_mm[axis]
            for i in range(count):
                shift[i] = scale * lerp(lerp(a[i], b[i], towards_j), lerp(c[i], d[i], towards_j), towards_k)
        seen, result = in_view[k, j, lo:], warped[k + 1, j + 1, lo + 1 :]
        for i in range(count):
            whole_k, along_k[i], seen_k = _clamp(float32(k) + dk[i], depth)
            whole_j, along_j[i], seen_j = _clamp(float32(j) + dj[i], height)
            whole_i, along_i[i], seen_i = _clamp(float32(int32(lo + i)) + di[i], width)
            offsets[i] = int32(whole_k) * plane + int32(whole_j * float32(width) + whole_i)
            seen[i] = seen_k * seen_j * seen_i
        for i in range(count):
            near[i], far[i] = packed[np.uint32(offsets[i])], packed[np.uint32(min(offsets[i] + plane, last))]
        for i in range(count):
            fi, fj = along_i[i], along_j[i]
            level = lerp(_bilinear(near[i], fi, fj), _bilinear(far[i], fi, fj), along_k[i])
            result[i] = (level - float32(128)) * float32(1 / _STEPS)


@kernel
def warp_frame(
    start: int,
    stop: int,
    packed: Array,
    field: Array,
    to_voxels: tuple[Taps, Taps, Taps],
    spans: Array,
    per_mm: Array,
    warped: Array,
    in_view: Array,
) -> None:
    """Within each row's span, set `warped` to the frame at x + u, and `in_view` to whether the frame reaches there.

    `field` is [component, k, j, i] on the nodes. `warped` has a border of one voxel.
    """
    (_, node_planes, node_rows, _), width, along_i = field.shape, packed.shape[2], to_voxels[2]
    widened, held = np.empty((2, 3, node_rows, width), np.float32), np.full(2, -1)  # even and odd planes of nodes
    scratch = (np.empty((6, width), np.float32), np.empty((3, width), np.int32))
    flat = packed.reshape(-1)
    for k in range(start, stop):
        k0, k1, towards_k = _between(to_voxels[0], k, node_planes)
        for side in range(2):
            node = k0 if side == k0 % 2 else k1
            if held[side] != node:
                held[side] = node
                for axis in range(3):
                    filter_rows(field[axis, node], along_i.first, along_i.weights, widened[side, axis])
        towards_odd = _ONE - towards_k if k0 % 2 else towards_k
        _warp_plane(k, flat, widened, towards_odd, to_voxels[1], spans, per_mm, scratch, warped, in_view)


@inlined
def _slope(reference: Array, warped: Array, at: int, step: int, scale: float, result: Array) -> None:
    """The mean of both flat images' central differences along a row."""
    a, b, c, d = reference[at + step :], reference[at - step :], warped[at + step :], warped[at - step :]
    for i in range(len(result)):
        result[i] = float32(0.25) * scale * (a[i] - b[i] + c[i] - d[i])


@inlined
def _add_products(first: Array, second: Array, weight: Array, share: float, near: Array, far: Array) -> None:
    """Share weight * first * second between two rows of nodes."""
    for i in range(len(weight)):
        product = weight[i] * first[i] * second[i]
        near[i] += product - share * product
        far[i] += share * product


@inlined
def _clear(array: Array) -> None:
    flat = array.flat
    for n in range(array.size):
        flat[n] = 0


@inlined
def _sum_plane(
    k: int,
    images: tuple[Array, Array, Array, Array],
    to_voxels_j: Taps,
    spans: Array,
    per_mm: Array,
    cauchy: float,
    factors: Array,
    plane: Array,
) -> None:
    """Set plane[term, node j, voxel i] to the sums over one plane of voxels. `factors` is room for g, r and w."""
    reference, warped, in_view, mask = images
    _, height, width = mask.shape
    steps = ((height + 2) * (width + 2), width + 2, 1)
    _clear(plane)
    for j in range(height):
        lo, count = spans[k, j, 0], spans[k, j, 1]
        if count == 0:
            continue
        at = (k + 1) * steps[0] + (j + 1) * steps[1] + lo + 1
        for axis in range(3):
            _slope(reference, warped, at, steps[axis], per_mm[axis], factors[axis, :count])
        fixed, moved, seen, in_mask = reference[at:], warped[at:], in_view[k, j, lo:], mask[k, j, lo:]
        residual, weight = factors[3], factors[4, :count]
        for i in range(count):
            residual[i] = moved[i] - fixed[i]
            weight[i] = seen[i] * in_mask[i] / (_ONE + cauchy * residual[i] * residual[i])
        j0, j1, towards_j = _between(to_voxels_j, j, plane.shape[1])
        for term in range(len(plane)):
            a, b = _FACTORS[TERMS - len(plane) + term]
            _add_products(factors[a], factors[b], weight, towards_j, plane[term, j0, lo:], plane[term, j1, lo:])


@kernel
def mean_terms(
    start: int,
    stop: int,
    reference: Array,
    warped: Array,
    in_view: Array,
    mask: Array,
    to_voxels: tuple[Taps, Taps, Taps],
    to_nodes_i: Taps,
    spans: Array,
    per_mm: Array,
    outlier: float,
    scale: float,
    count: int,
    terms: Array,
) -> None:
    """Renew the last `count` terms in planes `start` to `stop` of terms[k, term, j, i].

    `scale` turns the sums over k and j into means.
    """
    (depth, _, width), (node_planes, _, node_rows, node_columns) = mask.shape, terms.shape
    images = (reference.reshape(-1), warped.reshape(-1), in_view, mask)
    factors = np.empty((5, width), np.float32)
    plane = np.empty((count, node_rows, width), np.float32)
    sums = np.zeros((2, count * node_rows, width), np.float32)
    k = int64(0)
    for node in range(max(start - 1, 0), stop):
        here, next_one = sums[node % 2], sums[1 - node % 2]
        _clear(next_one)
        while k < depth and to_voxels[0].first[k] < node:
            k += 1
        while k < depth and to_voxels[0].first[k] == node:
            _sum_plane(k, images, to_voxels[1], spans, per_mm, float32(outlier**-2), factors, plane)
            towards_k = _between(to_voxels[0], k, node_planes)[2]
            add_scaled(here.reshape(-1), plane.reshape(-1), float32(scale * (1 - towards_k)))
            add_scaled(next_one.reshape(-1), plane.reshape(-1), float32(scale * towards_k))
            k += 1
        if node >= start:
            filter_rows(
                here,
                to_nodes_i.first,
                to_nodes_i.weights,
                terms[node].reshape(-1, node_columns)[(TERMS - count) * node_rows :],
            )


@kernel
def mismatch_change(
    reference: Array, before: Array, after: Array, weight: Array, in_view: Array, spans: Array, result: Array
) -> None:
    """Within each row's span, how r^2 / (r^2 + 1) rises from one warped frame to another, times both weights."""
    for k in range(spans.shape[0]):
        for j in range(spans.shape[1]):
            lo = spans[k, j, 0]
            fixed, old, new = (
                reference[k + 1, j + 1, lo + 1 :],
                before[k + 1, j + 1, lo + 1 :],
                after[k + 1, j + 1, lo + 1 :],
            )
            counts, seen, change = weight[k, j, lo:], in_view[k, j, lo:], result[k, j, lo:]
            for i in range(spans[k, j, 1]):
                a, b = (old[i] - fixed[i]) * (old[i] - fixed[i]), (new[i] - fixed[i]) * (new[i] - fixed[i])
                change[i] = counts[i] * seen[i] * (b - a) / ((a + _ONE) * (b + _ONE))
