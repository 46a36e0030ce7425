"""The Gauss-Newton fit of a state to one or more slices."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.grid import Array
from .basis import Basis
from .state import DRIFT, WEIGHTS, Gaussian, State
from .tiles import FIT
from .view import Linearisation, Scale, View

INDEPENDENCE = 0.15
"""Neighbouring tiles err alike, so each counts as this much of an independent one."""

_COARSE = (4, 0.4)  # most steps, and the step in mm below which the fit has settled
_FINE = (6, 0.08)
_STRIDE = 1.2  # noise in the reference's gradients makes plain steps fall short
_LEAST_DRIFT = 1.0  # mm
_DRIFT_DEVIATIONS = 3.0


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
    slices: list[tuple[Scale, Array]], basis: Basis, prior: Gaussian, state: State, steps: int, settled: float
) -> ScaleFit:
    """Gauss-Newton steps. Each takes the slices' likelihood as a Gaussian around the state so far."""
    for _ in range(steps):
        terms = [scale.linearised(pixels, state) for scale, pixels in slices]
        hessian = INDEPENDENCE * np.add.reduce([each.hessian for each in terms])
        gradient = _STRIDE * INDEPENDENCE * sum(each.gradient for each in terms)
        likelihood = Gaussian(hessian, hessian @ state.vector + gradient)
        posterior = prior.times(likelihood)
        previous, state = state, _mean_with_significant_drift(posterior)
        if basis.path is not None:
            state = _nearest_on_path(state, posterior, basis.path)
        if state.distance_to(previous) < settled:
            break
    return ScaleFit(state, likelihood, [pixels for _, pixels in slices], terms)


def _mean_with_significant_drift(posterior: Gaussian) -> State:
    """The posterior's mean, less a drift that is small or that the slice hardly shows: that is an error of the fit.

    A drift d of covariance C has the significance z = d' (_LEAST_DRIFT^2 I + _DRIFT_DEVIATIONS^2 C)^-1 d. The share
    1 / (1 + z^2) of it is dropped, and the weights take their conditional mean for the drift that is left.
    """
    covariance = np.linalg.inv(posterior.information)
    mean = covariance @ posterior.weighted_mean
    drift, drift_covariance = mean[DRIFT], covariance[DRIFT, DRIFT]
    threshold = _LEAST_DRIFT**2 * np.eye(3) + _DRIFT_DEVIATIONS**2 * drift_covariance
    significance = drift @ np.linalg.solve(threshold, drift)
    dropped = drift / (1 + significance**2)
    return State.of(mean - covariance[:, DRIFT] @ np.linalg.solve(drift_covariance, dropped))


def _nearest_on_path(state: State, posterior: Gaussian, path: Array) -> State:
    """The state with the row of `path` that is nearest to its weights, by the Mahalanobis distance."""
    misses = path - state.weights
    squares = np.sum(misses @ posterior.information[WEIGHTS, WEIGHTS] * misses, axis=1)
    return State(path[np.argmin(squares)], state.drift)
