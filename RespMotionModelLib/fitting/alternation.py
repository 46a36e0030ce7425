"""Estimating the reference volume, the weights and the modes in turn, from coarse to fine.

Meanwhile the reference is the mean state, where the weights are 0, since a change of a mode then moves it least.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ..core.grid import Array, Grid
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import sample
from ..errors import RespMotionError
from ..registration.region import around_body
from ..tracking.tiles import SIDE
from .acquisition import Acquisition
from .aliasing import aligned_at_rest
from .evidence import CONTRAST, COUNT, MATCHED, PREDICTED, PRODUCT, SEEN, Evidence
from .mode_fit import refine_modes
from .patches import Modes, Patch, patches_of
from .reconstruction import back_projection, weighted_mean
from .weight_fit import WeightFit

LEVELS = ((7.0, 7), (4.5, 6), (2.5, 4))
"""The pixel size in mm, and the number of passes."""

_BREATHS_FROM, _ALL_MODES_FROM, _HELD_UNTIL = 2, 3, 14  # passes
_PIXELS_A_CELL, _BLUR, _LAYERS_APART = 1.9, 0.8, 1.7  # the last in voxels
_FIRST_MODE = -3.0  # mm along z, everywhere: without a surrogate, a slice's first weight is its shift towards the feet
_ONE_HELD_IN = 12
_NEIGHBOURS = 11
_UNEXPLAINED, _EXPLAINED = 0.55, 0.8  # of the neighbours' similarity
_LEAST_SHARE = 0.01
_FEWEST_VIEWS = 2.5  # slices that show the usual voxel of the body


class Alternation:
    """`passes` does the work. It sets `uncorrected` and `corrected`: the misfit of the `held` slices, without
    motion and with it. They join the fit after that. `trusted` is what each slice counts for, from about 0 to 1.
    """

    def __init__(self, acquisition: Acquisition, signals: Array, mode_count: int) -> None:
        self.acquisition, self._weight_fit, self._count = acquisition, WeightFit(acquisition, signals), mode_count
        self._has_surrogate, self.weights = bool(signals.size), self._weight_fit.first_weights()
        self.modes = Modes(np.zeros((1, 1, 1, 1, 3), np.float32), Grid((1, 1, 1), (1, 1, 1)))
        self.modes.fields[..., 2] = 0 if self._has_surrogate else _FIRST_MODE
        self.gains, self.trusted, self.similarity = np.ones((3, len(acquisition)))
        self.held = acquisition.moments * 0.618034 % 1 > 1 - 1 / _ONE_HELD_IN  # out of step with any sweep
        self._neighbours, self._done = acquisition.neighbours(_NEIGHBOURS), 0
        self._balance = np.minimum(np.median(np.bincount(acquisition.positions)) / acquisition.repeats * 2, 1)
        self.body = self._find_body()

    @property
    def shares(self) -> Array:
        """A navigator, which is repeated far more often than the rest, must not outweigh them."""
        return self.trusted * self._balance * ~(self.held & (self._done <= _HELD_UNTIL))

    @property
    def uncertainty(self) -> Array:
        """For each moment, the standard deviation of its first weight, as a part of that over all moments."""
        return self._weight_fit.uncertainty(self.weights, self._hessians)

    def passes(self) -> Iterator[float]:
        """Yield the share of the work that is done."""
        levels = [(max(pixel, self.acquisition.pixel), passes) for pixel, passes in LEVELS]
        total, spent = sum(passes / pixel for pixel, passes in levels), 0.0
        for pixel, passes in levels:
            volume, patches = self.acquisition.volume(pixel), patches_of(self.acquisition, pixel, self.body)
            tiles = list(zip(patches, map_threaded(lambda patch: patch.pixels(_BLUR), patches), strict=True))
            nodes = volume.resized(
                np.maximum(np.round(volume.extent / np.maximum(_PIXELS_A_CELL * pixel, volume.spacing)), 3)
            )
            self.modes = Modes(sample(self.modes.fields, self.modes.nodes, nodes.points()), nodes)
            for number in range(passes):
                if self._done == _HELD_UNTIL:
                    self.uncorrected = self._misfit(self._compared(tiles, volume, pixel, 0 * self.weights, None)[1])
                steps = 4 if number == 0 or self._done == _HELD_UNTIL else 2
                self._improve(*self._compared(tiles, volume, pixel, self.weights, steps), volume, pixel)
                self._done, spent = self._done + 1, spent + 1 / pixel
                yield spent / total

    def _find_body(self) -> tuple[Array, Grid]:
        acquisition = self.acquisition
        pixel = max(LEVELS[0][0], acquisition.pixel)
        volume, patches = acquisition.volume(pixel), patches_of(acquisition, pixel)
        tiles = [(patch, partial(patch.pixels, _BLUR)) for patch in patches]
        sums = back_projection(tiles, volume, self._balance, self.gains, _LAYERS_APART)
        body, coarse = around_body(weighted_mean(sums), volume)
        inside = coarse.points()[(body > 0) & acquisition.box(pixel).contains(coarse.points())]
        if not self._has_surrogate:
            _require_overlap(acquisition, inside[:: len(inside) // 500 + 1])
        return body, coarse

    def _compared(
        self, tiles: Sequence[tuple[Patch, Array]], volume: Grid, pixel: float, weights: Array, steps: int | None
    ) -> tuple[Array, list[Evidence]]:
        """The reference under these weights, and what the tiles say of it. No `steps` puts them at rest."""
        own = weights[self.acquisition.moments]

        def follow(item: tuple[Patch, Array]) -> None:
            if steps is None:
                item[0].sources[:] = item[0].corners
            item[0].follow(self.modes, own, steps or 0)

        def compare(item: tuple[Patch, Array]) -> Evidence:
            return Evidence(*item, item[0].predicted_rows(reference, volume, _LAYERS_APART), pixel, self.modes)

        list(map_threaded(follow, tiles))
        given = [(patch, pixels.view) for patch, pixels in tiles]
        reference = weighted_mean(back_projection(given, volume, self.shares, self.gains, _LAYERS_APART))
        return reference, list(map_threaded(compare, tiles))

    def _improve(self, reference: Array, evidence: list[Evidence], volume: Grid, pixel: float) -> None:
        if self._done == _HELD_UNTIL:
            self.corrected = self._misfit(evidence)
        self._judge(self._by_slice(evidence, [each.sums for each in evidence]))
        moments, before = self.acquisition.moments, self.weights.shape[1]
        weights, unseen = self.weights, 0 * self.weights[moments]
        if self.modes.fields.any():
            terms = zip(*map_threaded(Evidence.weight_terms, evidence), strict=True)
            hessians, gradients = (self._by_slice(evidence, each) for each in terms)
            hessians, gradients = hessians * self.trusted[:, None, None], gradients * self.trusted[:, None]
            if self._done == _BREATHS_FROM and not self._has_surrogate:
                weights = aligned_at_rest(self.acquisition, weights)
            weights, unseen = self._weight_fit.fitted(
                weights, hessians, gradients, by_breaths=self._done >= _BREATHS_FROM
            )
            self._hessians = hessians
        centre = weights.mean(axis=0)
        if self._done == _ALL_MODES_FROM:
            weights = self._weight_fit.with_more_modes(weights, self._count)
        self.weights, mixing = _standardised(weights, before)
        if self._done <= _ALL_MODES_FROM and self._is_upside_down(mixing):
            self.weights[:, 0], mixing[0] = -self.weights[:, 0], -mixing[0]
        self.modes = self.modes._replace(fields=mixing.astype(np.float32) @ self.modes.fields)
        own = self.weights[moments]
        list(map_threaded(lambda each: each.take_weights(unseen - centre, mixing, own), evidence))
        refine_modes(self.modes, len(mixing), evidence, self.shares, (reference, volume), (SIDE * pixel) ** 2)

    def _is_upside_down(self, mixing: Array) -> bool:
        """Inhaling moves organs to the feet. A clear rest at one end is surer: headers can be wrong."""
        skewness = float(np.mean(self.weights[:, 0] ** 3))
        if abs(skewness) > 0.4:
            return skewness < 0
        return bool(np.sum((self.modes.fields[..., 2] @ mixing[0]) ** 3) > 0)

    def _judge(self, sums: Array) -> None:
        """Renew each slice's gain. After the first level, one that matches worse than its neighbours counts less."""
        self.tissue = sums[:, COUNT]
        shown = (sums[:, PREDICTED] > 0) & (sums[:, PRODUCT] > 0)
        gains = np.where(shown, sums[:, PRODUCT] / (sums[:, PREDICTED] + 1e-30), 1)
        self.gains = np.clip(gains / np.median(gains[self._neighbours], axis=1), 0.3, 3)
        self.similarity = np.where(sums[:, CONTRAST] > 0, sums[:, MATCHED] / (sums[:, CONTRAST] + 1e-30), 1)
        if self._done >= LEVELS[0][1] - 1:
            kept = self.similarity / (np.median(self.similarity[self._neighbours], axis=1) + 1e-9)
            self.trusted = np.interp(kept, (_UNEXPLAINED, _EXPLAINED), (_LEAST_SHARE, 1))

    def _misfit(self, evidence: list[Evidence]) -> float:
        """The RMS difference of the held-out slices from their prediction, under a gain of their own."""
        sums = self._by_slice(evidence, [each.sums for each in evidence])[self.held & (self.trusted > 0.5)]
        squares = sums[:, SEEN] - sums[:, PRODUCT] ** 2 / (sums[:, PREDICTED] + 1e-30)
        return float(self.acquisition.span * np.sqrt(max(squares.sum(), 0) / max(sums[:, COUNT].sum(), 1)))

    def _by_slice(self, evidence: Sequence[Evidence], values: Sequence[Array]) -> Array:
        result = np.zeros((len(self.acquisition), *values[0].shape[1:]))
        result[np.concatenate([each.slices for each in evidence])] = np.concatenate(values)
        return result


def _standardised(weights: Array, known: int) -> tuple[Array, Array]:
    """Weights of mean 0 and variance 1 that do not correlate, and the matrix that takes the `known` modes to theirs."""
    directions, mixing = np.linalg.qr((weights - weights.mean(axis=0)) / np.sqrt(len(weights)))
    signs = np.where(np.diag(mixing) < 0, -1, 1)
    return directions * signs * np.sqrt(len(weights)), (mixing * signs[:, None])[:, :known]


def _require_overlap(acquisition: Acquisition, points: Array) -> None:
    """Motion shows only where several slices see the same tissue."""
    views = np.zeros(len(points))
    for plane in acquisition.planes:
        views += plane.contains(points)
    if not views.any() or np.median(views[views > 0]) < _FEWEST_VIEWS:
        raise RespMotionError(
            "The slices alone cannot settle the motion, since most tissue is in fewer than 3 of them. Give a surrogate "
            "signal, or acquire each position several times."
        )
