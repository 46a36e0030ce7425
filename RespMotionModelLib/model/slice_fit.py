"""The Gauss-Newton fit of a state, which is the mode weights and then a drift, to one or more slices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.grid import Array
from .basis import Basis
from .tiles import FIT
from .view import Evidence, Scale, View

INDEPENDENCE = 0.15
"""Neighbouring tiles err alike, so each counts as this much of an independent one."""

_COARSE = (4, 0.4)  # most steps, and the step in mm below which the fit has settled
_FINE = (6, 0.08)
_STRIDE = 1.2  # noise in the reference's gradients makes plain steps fall short
_LEAST_DRIFT = 1.0  # mm
_DRIFT_DEVIATIONS = 3.0
_STARTS = (-2.0, -1.0, 0.0, 1.0, 2.0, 3.5, 5.0)  # standard deviations along the first mode
_SUSPECT = 0.85  # of the usual fit; below it, the warm start may have led astray


class Belief(NamedTuple):
    """A Gaussian over the state, as its inverse covariance and that times its mean."""

    information: Array
    pull: Array

    def joined(self, other: "Belief") -> "Belief":
        return Belief(self.information + other.information, self.pull + other.pull)


class Descent(NamedTuple):
    """The state reached at one scale, what the slices alone say of it, and each slice's pixels and evidence."""

    state: Array
    seen: Belief
    pixels: list[Array]
    evidence: list[Evidence]

    @property
    def likelihood(self) -> float:
        return float(sum(evidence.tiles[:, FIT].sum() for evidence in self.evidence))


class Fit(NamedTuple):
    """The outcome at both scales, for the slices of these views."""

    views: list[View]
    coarse: Descent
    fine: Descent


def fit_slices(slices: Sequence[tuple[View, Array]], basis: Basis, prior: Belief, start: Array) -> Fit:
    """Fit from `start`, coarse then fine. If that fits worse than usual, search the whole depth of breathing too."""
    views = [view for view, _ in slices]
    coarse = [(view.coarse, view.coarse.tiles_of(voxels)) for view, voxels in slices]
    fine = [(view.fine, view.fine.tiles_of(voxels)) for view, voxels in slices]
    rough = _descend(coarse, basis, prior, start, *_COARSE)
    fit = Fit(views, rough, _descend(fine, basis, prior, rough.state, *_FINE))
    if fit.fine.likelihood < _SUSPECT * sum(view.usual_fit for view in views):
        tries = (_descend(coarse, basis, prior, state, *_COARSE) for state in basis.depths(np.array(_STARTS)))
        found = max(tries, key=lambda descent: descent.likelihood)
        if np.linalg.norm(found.state - rough.state) > _COARSE[1]:
            other = Fit(views, found, _descend(fine, basis, prior, found.state, *_FINE))
            fit = max(fit, other, key=lambda each: each.fine.likelihood)
    for view, evidence in zip(views, fit.fine.evidence, strict=True):
        reached = evidence.tiles[:, FIT].sum()
        view.usual_fit = max(reached, 0.97 * view.usual_fit) if np.isfinite(view.usual_fit) else reached or np.inf
    return fit


def _descend(
    slices: list[tuple[Scale, Array]], basis: Basis, prior: Belief, state: Array, steps: int, settled: float
) -> Descent:
    for _ in range(steps):
        evidence = [scale.evidence(pixels, state) for scale, pixels in slices]
        information = INDEPENDENCE * np.add.reduce([part.information for part in evidence])
        seen = Belief(information, information @ state + _STRIDE * INDEPENDENCE * sum(part.pull for part in evidence))
        previous, state = state, _most_likely(prior.joined(seen), basis)
        if np.linalg.norm(state - previous) < settled:
            break
    return Descent(state, seen, [pixels for _, pixels in slices], evidence)


def _most_likely(belief: Belief, basis: Basis) -> Array:
    """The best state. A drift that is small, or that the slice hardly shows, is taken for an error of the fit."""
    covariance = np.linalg.inv(belief.information)
    free, of_drift = covariance @ belief.pull, covariance[-3:, -3:]
    drift = free[-3:]
    clearness = (drift @ np.linalg.solve(_LEAST_DRIFT**2 * np.eye(3) + _DRIFT_DEVIATIONS**2 * of_drift, drift)) ** 2
    state = free - covariance[:, -3:] @ np.linalg.solve(of_drift, drift / (1 + clearness))
    if basis.path is not None:
        misses = basis.path - state[:-3]
        state[:-3] = basis.path[np.argmin(np.sum(misses @ belief.information[:-3, :-3] * misses, axis=1))]
    return state
