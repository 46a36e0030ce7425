"""Fitting every moment's weights at once, to the slices, the surrogates and the rhythm of breathing.

The slices at a repeated position are compared with their own average, so they show their weights only up to an offset
of that position. The offsets are therefore unknowns too, and it is the rhythm that settles them.
"""

from typing import Any

import numpy as np
import scipy

from ..core.grid import Array
from .acquisition import Acquisition
from .rhythm import Breaths, Rhythm
from .sparse_systems import solved

_INDEPENDENCE = 0.05  # neighbouring tiles err alike, so each counts as this much of an independent one
_OFFSET = 8.0  # the standard deviation of a position's offset
_BESIDE_RATE = 0.4  # how far the second weight strays from the first's rate of change
_SURROGATE_NOISE, _SURROGATE_SHARE = 0.1, 0.5  # at least, in standard deviations; and since its errors last a while
_ALONE = 1 / 16  # of a slice's information, where it has a position of its own and anatomy can pass for motion
_DRAWS = 64
_ROUNDS = 2  # of finding the breaths, and then the weights


class WeightFit:
    """`signals` is [moment, surrogate], each with mean 0 and variance 1; there may be none."""

    def __init__(self, acquisition: Acquisition, signals: Array) -> None:
        self._acquisition, self._signals = acquisition, signals

    def first_weights(self) -> Array:
        """[moment, 1]: what the surrogates share, or zeros."""
        if not self._signals.size:
            return np.zeros((len(self._signals), 1))
        return np.linalg.svd(self._signals, full_matrices=False)[0][:, :1] * np.sqrt(len(self._signals))

    def with_more_modes(self, weights: Array, count: int) -> Array:
        """The new ones start as the first's rate of change, what else the surrogates show, and slow chance."""
        rhythm, random = Rhythm(self._acquisition.times, weights[:, 0]), np.random.default_rng(0)
        others = np.linalg.svd(self._signals, full_matrices=False)[0].T[1:]
        chance = scipy.sparse.linalg.spsolve_triangular(
            rhythm.whitening(), random.standard_normal((len(weights), count))
        )
        return np.transpose([*weights.T, *[rhythm.rate()] * rhythm.is_smooth, *others, *chance.T][:count])

    def fitted(self, weights: Array, hessians: Array, gradients: Array, *, by_breaths: bool) -> tuple[Array, Array]:
        """The new weights [moment, mode], and each slice's part of their change that its position's average follows.

        `hessians` and `gradients` are each slice's, for the weights at zero.
        """
        acquisition, modes = self._acquisition, weights.shape[1]
        for _ in range(_ROUNDS if by_breaths else 1):
            rhythm = Rhythm(acquisition.times, weights[:, 0] / (weights[:, 0].std() + 1e-12))
            breaths = rhythm.breaths() if by_breaths else None
            unseen = self._offsets(rhythm, modes)
            spreads = np.full(unseen.shape[1], _OFFSET)
            prior, prior_target, extra = _prior(rhythm, breaths, modes)
            seen = scipy.sparse.hstack([_each_mode(acquisition.moments, len(weights), modes), -unseen], format="csr")
            data = _INDEPENDENCE * seen.T @ _blocks(hessians) @ seen
            sizes = weights.size, len(spreads), len(extra.means)
            data.resize(sum(sizes), sum(sizes))
            prior = scipy.sparse.hstack([prior, scipy.sparse.csr_matrix(sizes[:2]), extra.columns], format="csr")
            by_surrogates, pull = self._surrogate_terms(weights)
            own = scipy.sparse.block_diag([by_surrogates, scipy.sparse.diags(np.r_[spreads, extra.spreads] ** -2.0)])
            right = prior.T @ prior_target + np.r_[pull, 0 * spreads, extra.means / extra.spreads**2]
            right[: seen.shape[1]] += _INDEPENDENCE * seen.T @ gradients.ravel()
            shared = np.r_[sizes[0] : seen.shape[1], seen.shape[1] + extra.shared]
            found = solved(data + prior.T @ prior + own, right, shared)
            weights, changes = found[: sizes[0]].reshape(-1, modes), unseen @ found[sizes[0] : seen.shape[1]]
        return weights, changes.reshape(-1, modes)

    def uncertainty(self, weights: Array, hessians: Array) -> Array:
        """The standard deviation that is left in each moment's first weight, by random draws from its posterior."""
        acquisition, random = self._acquisition, np.random.default_rng(0)
        whitening = Rhythm(acquisition.times, weights[:, 0]).whitening()
        shares = _INDEPENDENCE * np.where(acquisition.is_repeated, 1, _ALONE)
        known = np.bincount(acquisition.moments, shares * np.maximum(hessians[:, 0, 0], 0))
        known += self._surrogate_terms(weights)[0].diagonal()[:: weights.shape[1]]
        noise = random.standard_normal((2, len(known), _DRAWS))
        precision = (whitening.T @ whitening + scipy.sparse.diags(known)).tocsc()
        draws = scipy.sparse.linalg.splu(precision).solve(whitening.T @ noise[0] + np.sqrt(known)[:, None] * noise[1])
        return np.sqrt(np.mean(draws**2, axis=1))

    def _offsets(self, rhythm: Rhythm, modes: int) -> Any:
        """[slice and mode, offset]: which offset each takes. With no rhythm, crossing slices are left to the images."""
        acquisition = self._acquisition
        free = acquisition.is_repeated & (rhythm.is_smooth or acquisition.stacked_axis is not None)
        offsets = _each_mode(acquisition.positions, acquisition.positions.max() + 1, modes)
        return offsets[:, (modes * np.unique(acquisition.positions[free])[:, None] + np.arange(modes)).ravel()]

    def _surrogate_terms(self, weights: Array) -> tuple[Any, Array]:
        """Each surrogate is a mix of the weights, plus noise. Both are as the present weights suggest."""
        signals = self._signals
        mixes = np.linalg.lstsq(weights, signals)[0]
        misses = signals - weights @ mixes
        precision = _SURROGATE_SHARE * np.linalg.inv(
            misses.T @ misses / len(misses) + _SURROGATE_NOISE**2 * np.eye(signals.shape[1])
        )
        return scipy.sparse.kron(scipy.sparse.eye(len(weights)), mixes @ precision @ mixes.T), (
            signals @ precision @ mixes.T
        ).ravel()


def _prior(rhythm: Rhythm, breaths: Breaths | None, modes: int) -> tuple[Any, Array, Breaths]:
    """The rows P and the target t of the cost |P weights + columns parameters - t|^2, and the breaths in those rows."""
    whitening = rhythm.whitening()
    count = whitening.shape[0]
    breaths = breaths or Breaths(scipy.sparse.csr_matrix((count, 1)), np.zeros(1), np.ones(1), np.ones(count))
    spreads, expected = np.ones((count, modes)), np.zeros((count, modes))
    spreads[:, 0] = breaths.misses
    if modes > 1 and rhythm.is_smooth:
        spreads[:, 1], expected[:, 1] = _BESIDE_RATE, rhythm.rate()
    rows = scipy.sparse.kron(whitening, scipy.sparse.eye(modes)) @ scipy.sparse.diags(1 / spreads.ravel())
    return (
        rows,
        rows @ expected.ravel(),
        breaths._replace(columns=-rows @ scipy.sparse.kron(breaths.columns, np.eye(modes, 1))),
    )


def _each_mode(indices: Array, count: int, modes: int) -> Any:
    """The matrix that picks, for each entry and mode, that mode of one of `count` rows."""
    picks = scipy.sparse.csr_matrix(
        (np.ones(len(indices)), indices, np.arange(len(indices) + 1)), (len(indices), count)
    )
    return scipy.sparse.kron(picks, scipy.sparse.eye(modes), format="csr")


def _blocks(matrices: Array) -> Any:
    return scipy.sparse.bsr_matrix((matrices, np.arange(len(matrices)), np.arange(len(matrices) + 1))).tocsr()
