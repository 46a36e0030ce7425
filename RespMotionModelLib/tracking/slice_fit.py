"""The Gauss-Newton fit of a state to one or more slices."""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from ..core.grid import Array
from .basis import Basis
from .drift import mean_with_significant_drift
from .state import WEIGHTS, Gaussian, State
from .tiles import FIT
from .view import Linearisation, Placement, Scale, View

INDEPENDENCE = 0.15
"""Neighbouring tiles err alike, so each counts as this much of an independent one."""

_COARSE = (4, 0.4, 3.5)
"""The most steps; the step in mm at which the fit has settled; the mm after which the field is inverted again."""
_FINE = (6, 0.2, 1.5)
_PARALLEL = 0.95  # cosine; planes at a wider angle show what passes through each other
_STRIDE = 1.2  # noise in the reference's gradients makes plain steps fall short


class ScaleFit(NamedTuple):
    """The state reached at one scale, its likelihood given the slices alone, and each slice's pixels and terms."""

    state: State
    likelihood: Gaussian
    pixels: list[Array]
    terms: list[Linearisation]

    @property
    def log_likelihood(self) -> float:
        return float(sum(each.tiles[:, FIT].sum() for each in self.terms))


class Fit(NamedTuple):
    """The outcome at both scales, for the slices of these views."""

    views: list[View]
    coarse: ScaleFit
    fine: ScaleFit


class Problem:
    """The slices of one moment, with what was expected of the state. Each slice is [1, j, i]."""

    def __init__(
        self, slices: Sequence[tuple[View, Array]], basis: Basis, prior: Gaussian, drift_spread: float
    ) -> None:
        self.slices, self.views = slices, [view for view, _ in slices]
        self._basis, self._prior, self._drift_spread = basis, prior, drift_spread
        self._coarse = [(view.coarse, view.coarse.tiles_of(voxels)) for view, voxels in slices]

    @cached_property
    def _fine(self) -> list[tuple[Scale, Array]]:
        return [(view.fine, view.fine.tiles_of(voxels)) for view, voxels in self.slices]

    def with_slices(self, slices: Sequence[tuple[View, Array]]) -> "Problem":
        return Problem(slices, self._basis, self._prior, self._drift_spread)

    def rough(self, start: State) -> ScaleFit:
        return _descend(self._coarse, self._basis, self._prior_around(start), start, *_COARSE)

    def fit(self, rough: ScaleFit) -> Fit:
        return Fit(
            self.views, rough, _descend(self._fine, self._basis, self._prior_around(rough.state), rough.state, *_FINE)
        )

    def _prior_around(self, start: State) -> Gaussian:
        """The drift is expected near where it starts, so that a large one is not drawn towards zero."""
        pull = State(0 * start.weights, start.drift / self._drift_spread**2).vector
        return Gaussian(self._prior.information, self._prior.weighted_mean + pull)


def _descend(
    slices: list[tuple[Scale, Array]],
    basis: Basis,
    prior: Gaussian,
    state: State,
    steps: int,
    settled: float,
    reach: float,
) -> ScaleFit:
    """Gauss-Newton steps. Each takes the slices' likelihood as a Gaussian around the state so far."""
    vector, placements = state.vector, list[Placement]()
    normal = slices[0][0].normal
    if any(abs(normal @ scale.normal) < _PARALLEL for scale, _ in slices[1:]):
        normal = np.zeros(3)
    for _ in range(steps):
        if not placements or math.dist(vector, placements[0].vector) > reach:
            placements = [scale.placed(vector) for scale, _ in slices]
        terms = [
            scale.linearised(pixels, near, vector) for (scale, pixels), near in zip(slices, placements, strict=True)
        ]
        hessian = INDEPENDENCE * reduce(np.add, [each.hessian for each in terms])
        gradient = _STRIDE * INDEPENDENCE * reduce(np.add, [each.gradient for each in terms])
        likelihood = Gaussian(hessian, hessian @ vector + gradient)
        posterior = prior.times(likelihood)
        previous, vector = vector, mean_with_significant_drift(*posterior, normal)
        if basis.path is not None:
            vector = _nearest_on_path(State.of(vector), posterior, basis.path).vector
        if math.dist(vector, previous) < settled:
            break
    return ScaleFit(State.of(vector), likelihood, [pixels for _, pixels in slices], terms)


def _nearest_on_path(state: State, posterior: Gaussian, path: Array) -> State:
    """The state with the row of `path` that is nearest to its weights, by the Mahalanobis distance."""
    misses = path - state.weights
    squares = np.sum(misses @ posterior.information[WEIGHTS, WEIGHTS] * misses, axis=1)
    return State(path[np.argmin(squares)], state.drift)
