"""Telling a shift of the whole patient from an error of the fit."""

from ..core.grid import Array
from ..core.kernels.jit import inlined, kernel
from .tiles import solve_symmetric

_LEAST_DRIFT = 1.0  # mm
_DRIFT_DEVIATIONS = 3.0


def mean_with_significant_drift(information: Array, weighted_mean: Array, normal: Array) -> Array:
    """A Gaussian's mean, less a drift that is small or that the slice hardly shows: that is an error of the fit.

    A drift d of covariance C has the significance z = d' (_LEAST_DRIFT^2 I + _DRIFT_DEVIATIONS^2 C)^-1 d. The share
    1 / (1 + z^2) of it is dropped, and the weights take their conditional mean for the drift that is left. Its
    part along `normal`, a unit vector or zero, goes by its own significance: a slice shows that part worst, and a clear
    shift within the plane must not vouch for it.
    """
    mean = weighted_mean.copy()
    _solve_for_significant_drift(information.copy(), mean, normal)
    return mean


@kernel
def _solve_for_significant_drift(matrix: Array, right: Array, normal: Array) -> None:
    """Eliminating the weights leaves C^-1 d = r for the drift. `right` becomes the mean, and `matrix` is spoilt."""
    size, first = len(right), len(right) - 3
    for pivot in range(first):
        for row in range(size):
            factor = (row != pivot) * matrix[row, pivot] / matrix[pivot, pivot]
            right[row] -= factor * right[pivot]
            for column in range(size):
                matrix[row, column] -= factor * matrix[pivot, column]
    precision, r = matrix[first:, first:], (right[first], right[first + 1], right[first + 2])
    x, y, z = solve_symmetric(precision, 1.0, 0.0, r)
    u, v, w = solve_symmetric(precision, _LEAST_DRIFT**2, _DRIFT_DEVIATIONS**2, r)
    a, b, c = n = normal[0], normal[1], normal[2]
    p, q, s = solve_symmetric(precision, 1.0, 0.0, n)
    through = a * x + b * y + c * z
    kept = _share_kept(x * u + y * v + z * w)
    kept_through = _share_kept(through**2 / (_LEAST_DRIFT**2 + _DRIFT_DEVIATIONS**2 * (a * p + b * q + c * s)))
    more = (kept_through - kept) * through
    right[first], right[first + 1], right[first + 2] = kept * x + more * a, kept * y + more * b, kept * z + more * c
    for row in range(first):
        for column in range(first, size):
            right[row] -= matrix[row, column] * right[column]
        right[row] /= matrix[row, row]


@inlined
def _share_kept(significance: float) -> float:
    return 1 - 1 / (1 + significance * significance)
