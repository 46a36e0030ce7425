"""A border between two sets of seeds that follows edges, and runs smoothly where there are none (Grady, 2006)."""

import numpy as np
import scipy

from ..core.grid import Array, Grid

_WEAKEST_LINK = 1e-4


def share_inside(values: Array, inside: Array, outside: Array, grid: Grid, slope: float) -> Array:
    """The chance that a random walk from each voxel meets `inside` before `outside`.

    A step of h mm across a difference d in the values has the weight exp(-|d| / (h slope)) / h^2.
    """
    free = ~inside & ~outside
    count = np.count_nonzero(free)
    numbers = np.full(free.shape, -1, np.int32)
    numbers[free] = np.arange(count)
    totals, towards_inside = np.zeros(count), np.zeros(count)
    links = scipy.sparse.csr_matrix((count, count))
    for axis, step in enumerate(grid.spacing):
        if axis == grid.plane_axis:
            continue
        value, number, seed = (np.moveaxis(each, 2 - axis, 0) for each in (values, numbers, inside))
        for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
            starts = number[here] >= 0
            rows, columns = number[here][starts], number[there][starts]
            differences = np.abs(value[here][starts] - value[there][starts])
            weights, linked = (np.exp(-differences / (step * slope)) + _WEAKEST_LINK) / step**2, columns >= 0
            totals[rows] += weights
            towards_inside[rows] += weights * seed[there][starts]
            links += scipy.sparse.csr_matrix((weights[linked], (rows[linked], columns[linked])), links.shape)
    result = inside.astype(np.float32)
    result[free] = scipy.sparse.linalg.cg(
        scipy.sparse.diags(totals) - links, towards_inside, rtol=1e-3, maxiter=500, M=scipy.sparse.diags(1 / totals)
    )[0]
    return result.clip(0, 1)
