"""Solving the systems that tie moments to their neighbours in time."""

from typing import Any

import numpy as np
import scipy

from ..core.grid import Array


def solved(matrix: Any, right: Array, shared: Array) -> Array:
    """For a positive definite matrix that is a band, once reordered, but for a few `shared` unknowns.

    Those are solved last, through their Schur complement. A general solver's pivoting fills the matrix in.
    """
    matrix, own = matrix.tocsr(), np.setdiff1d(np.arange(len(right)), shared)
    own = own[scipy.sparse.csgraph.reverse_cuthill_mckee(matrix[own][:, own], symmetric_mode=True)]
    rows = matrix[own]
    lower, coupling = scipy.sparse.tril(rows[:, own], format="coo"), rows[:, shared].toarray()
    band = np.zeros(((lower.row - lower.col).max() + 1, len(own)))
    band[lower.row - lower.col, lower.col] = lower.data
    parts = scipy.linalg.solveh_banded(band, np.c_[right[own], coupling], lower=True)
    complement, result = matrix[shared][:, shared].toarray() - coupling.T @ parts[:, 1:], np.empty(len(right))
    result[shared] = np.linalg.solve(complement, right[shared] - coupling.T @ parts[:, 0])
    result[own] = parts[:, 0] - parts[:, 1:] @ result[shared]
    return result
