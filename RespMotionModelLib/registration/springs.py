"""The springs between a field's nodes, which `smoothness` solves with. Fields are [component, k, j, i]."""

from typing import NamedTuple

import numpy as np

from ..core.grid import Array
from ..core.kernels.filters import smooth
from .settings import Settings
from .smoothness import regularisation_weights, weighted_slopes

_NORMAL_BLUR = 0.7  # cells


class Links(NamedTuple):
    """How the reference ties each node to the next, as [axis, node]."""

    strength: Array
    """1 between equally bright neighbours, falling with their ratio; 0 along an axis that is not free."""
    facing: Array
    """1 within a tissue, and for a link that meets an edge squarely. Less for one that grazes it."""


def edge_links(brightness: Array, cell: Array, free: Array, settings: Settings) -> Links:
    """The links between nodes of this brightness, from 0 to 1, that are `cell` mm apart."""
    logarithm = np.log(np.maximum(brightness, 0) + np.float32(settings.edge_floor))
    strength, slopes = np.zeros((2, 3, *brightness.shape), np.float32)
    for axis in np.flatnonzero(free):
        contrast = np.diff(np.moveaxis(logarithm, axis, 0), axis=0)
        np.moveaxis(strength[axis], axis, 0)[:-1] = 1 / (1 + (settings.edge_gain * contrast) ** 2)
        slopes[axis] = np.gradient(logarithm, cell[axis], axis=axis)
    squares = smooth(np.square(slopes), _NORMAL_BLUR * free)
    grazing = 1 - squares / (squares.sum(axis=0) + np.float32(1e-12))
    return Links(strength.reshape(3, -1), (1 - (1 - strength) * grazing).reshape(3, -1))


def mean_slope(field: Array, cell: Array, strength: Array, free: Array, settings: Settings) -> Array:
    """[axis, component, node]: the mean slope around each node, leaving out slides. It is smooth, so made small."""
    shape = field.shape[1:]
    small = tuple(-(-size // 4) if is_free else size for size, is_free in zip(shape, free, strict=True))
    slopes = weighted_slopes(field, cell, strength, settings.steepest_in_mean).reshape(3, 4, *shape)
    sums = smooth(slopes, 0.9 * settings.mean_slope_window * free, small)
    return smooth(sums[:, :3] / (sums[:, 3:] + 1e-6), 0, shape).reshape(3, 3, -1)


def spring_weights(
    field: Array, cell: Array, links: Links, slope: Array, stiffness: float, settings: Settings
) -> Array:
    """`regularisation_weights` under these settings, about the mean `slope`."""
    limits = settings.smooth_slope, settings.sliding_slope, settings.coupling, settings.stretch
    return regularisation_weights(field, cell, *links, slope, stiffness, *limits)
