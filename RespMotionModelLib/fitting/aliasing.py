"""Sweeps that keep time with the breathing.

Each position is then always imaged in much the same phase, so its own mean hides most of the breath. Only the rhythm
can restore that part of the weights, and only if the breaths are even.
"""

import numpy as np
import scipy

from ..core.grid import Array
from ..errors import RespMotionError
from .acquisition import Acquisition

_AT_REST = 5  # percentile of a position's weights
_SHORTEST_SWEEP = 4  # moments; a position that is imaged more often shows the breathing by itself
_PROMINENCE = 0.3  # of a breath, in standard deviations
_MOST_HIDDEN, _MOST_HIDDEN_IF_UNEVEN = 0.55, 0.07  # of the first weight's variance
_UNEVEN = 0.19  # the standard deviation of the logarithm of the breaths' lengths


def aligned_at_rest(acquisition: Acquisition, weights: Array) -> Array:
    """The weights, with the lowest first weights of each repeated position at one level, that of end-exhale."""
    own, lows = weights[acquisition.moments, 0], np.zeros(len(acquisition))
    for slices in (repeated := _repeated_positions(acquisition)):
        lows[slices] = np.percentile(own[slices], _AT_REST)
    if repeated:
        lows[acquisition.is_repeated] -= lows[acquisition.is_repeated].mean()
    return np.c_[np.bincount(acquisition.moments, own - lows) / np.bincount(acquisition.moments), weights[:, 1:]]


def require_unaliased(acquisition: Acquisition, weight: Array) -> None:
    """Refuse a fit whose first `weight`, for each moment, rests too much on what the slices do not show."""
    visits = [np.sort(acquisition.moments[slices]) for slices in _repeated_positions(acquisition)]
    if not visits or min(np.median(np.diff(moments)) for moments in visits) < _SHORTEST_SWEEP:
        return
    weight = (weight - weight.mean()) / weight.std()
    hidden = sum(len(moments) * weight[moments].mean() ** 2 for moments in visits) / len(acquisition)
    lengths = np.diff(acquisition.times[scipy.signal.find_peaks(weight, prominence=_PROMINENCE)[0]])
    is_uneven = len(lengths) < 2 or np.log(lengths).std() > _UNEVEN
    if hidden > (_MOST_HIDDEN_IF_UNEVEN if is_uneven else _MOST_HIDDEN):
        raise RespMotionError(
            "The slices alone cannot settle the motion: the sweeps keep time with the breathing, or are too few, so "
            "each position sees only a part of the breath. Acquire more sweeps, or try a surrogate or a navigator."
        )


def _repeated_positions(acquisition: Acquisition) -> list[Array]:
    """The slices of each."""
    found = scipy.ndimage.value_indices(np.where(acquisition.is_repeated, acquisition.positions, -1), ignore_value=-1)
    return [slices for (slices,) in found.values()]
