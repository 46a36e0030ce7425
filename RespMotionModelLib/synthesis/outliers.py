"""Slices that disagree with the other phases, for whatever reason: a wrong phase, a shifted baseline, an empty bin.

They are judged against the median anatomy of all phases, so those of the reference phase are found too.
"""

import numpy as np

from ..core.grid import Array
from ..core.kernels.inversion import inverse_field
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import spline_coefficients, warp
from .median import median_of
from .stack import Stack

_USUAL = 30  # the percentile of squared differences that stands for a right slice
_WRONG, _CLEARLY_WRONG, _BLANK = 2.0, 3.0, 40.0  # times that
_ENDS = 0.1  # of the stack, where tissue that leaves the view is predicted poorly
_FEW, _MANY = 0.05, 0.15  # of the slices


def without_outliers(found: Array, fields: Array, stack: Stack, exhale: int, *, again: bool) -> Array | None:
    """The fields from the median anatomy, with a prediction in place of each wrong slice. None if hardly any is.

    `fields` are the model of those that were `found`. Each registration adds an error of its own, so doing it `again`
    is worth it only if many slices are wrong.
    """
    grid, nodes, phases = stack.grid, stack.nodes, range(len(fields))

    def moved(coefficients: Array, field: Array) -> Array:
        return warp(coefficients, grid, grid, field, nodes, order=3)

    aligned = map_threaded(lambda phase: moved(spline_coefficients(stack.volumes[phase]), fields[phase]), phases)
    anatomy = median_of(np.array(list(aligned)))
    coefficients = spline_coefficients(anatomy)
    predictions = list(
        map_threaded(lambda phase: moved(coefficients, inverse_field(fields[phase], nodes, nodes)), phases)
    )
    in_plane = tuple(other for other in range(3) if other != 2 - stack.axis)
    costs = np.array([np.square(stack.volumes[phase] - predictions[phase]).mean(axis=in_plane) for phase in phases])
    ratios = costs / (np.percentile(costs, _USUAL, axis=0) + 0.1 * np.median(costs) + 1e-20)
    ratios /= np.maximum(np.percentile(ratios, _USUAL, axis=1, keepdims=True), 1)  # deep phases fit less well
    end = round(_ENDS * ratios.shape[1])
    inner = ratios[exhale, end : ratios.shape[1] - end]
    if again and np.mean(ratios > _CLEARLY_WRONG) < _MANY:
        return None
    # The closed cycle alone evens out a few wrong slices, unless they are in the phase that all fields start from.
    if np.mean(ratios > _CLEARLY_WRONG) < _FEW and inner.max() < _CLEARLY_WRONG and ratios.max() < _BLANK:
        return None
    wrong = ratios > _WRONG
    mended = [np.where(np.expand_dims(wrong[n], in_plane), predictions[n], stack.volumes[n]) for n in phases]
    return stack.registered(
        mended, anatomy, [stack.start(found[n], fields[n], wrong[n] | wrong[exhale]) for n in phases]
    )
