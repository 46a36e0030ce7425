"""The published remodelling: polynomial fits over the phases and along image lines, then PCA for each direction."""

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError
from ..model.pca import principal_components
from ..options import RemodelOptions


def _projection(count: int, degree: int) -> Array:
    """The matrix that replaces `count` evenly spaced values by their least-squares polynomial."""
    basis = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, count), min(degree, count - 1)))[0]
    return (basis @ basis.T).astype(np.float32)


def polynomial_fields(fields: Array, line_axis: int, options: RemodelOptions) -> Array:
    """F = w Ft + (1 - w) Fs, reduced to a few modes for each of L, P and S. Fs is fitted along `line_axis`."""
    degree, weight = options.degree, options.temporal_weight
    if len(fields) <= degree + 1:
        raise RespMotionError(
            f"Found {len(fields)} phases. A fit of degree {degree} needs at least {degree + 2}: lower the degree."
        )
    axis = 3 - line_axis
    in_time = np.tensordot(_projection(len(fields), degree), fields, 1)
    in_space = np.moveaxis(
        np.tensordot(_projection(fields.shape[axis], options.spatial_degree), fields, (1, axis)), 0, axis
    )
    blend, everywhere = weight * in_time + (1 - weight) * in_space, np.ones(fields.shape[1:4], bool)
    directions = (np.ascontiguousarray(blend[..., direction, None]) for direction in range(3))
    return np.concatenate(
        [principal_components(each, everywhere, options.modes).fields() for each in directions], axis=-1
    )
