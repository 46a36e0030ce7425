"""What a model knows of its breathing trace, and the weights that a later one stands for."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from ..breathing.trace_breaths import Pattern
from ..breathing.trace_signal import Signal
from ..core.grid import Array
from ..options.surrogate import SurrogateOptions, SurrogateTechnique
from .surrogate_maps import Readings, fit_map, reach_of

_PRECURSOR = 0.4  # seconds
_TURNING = 0.15  # of the fastest rate; slower than this, breathing in blends into breathing out
_MOST_FOLDS = 100
_NEAR = 0.25  # of a breath's depth, the sigma within which frames have like errors


@dataclass(frozen=True, eq=False)
class SurrogateFit:
    """The link from a breathing trace to a model's weights. `build_surrogate_model` makes one.

    Attributes:
        technique: "cycle-surrogate" or "pca-surrogate".
        delay: The seconds by which the trace lags the anatomy; negative if it leads.
        clock_error: The seconds by which the trace's clock was found to be ahead of the frames', beyond that delay.
        correlation: That of the trace with the first mode's weight, from 0 to 1.
        pattern: The levels, rates and rhythm of the trace that it has learned from.
        readings: [frame, 3]: the depth from 0 at end-exhale to 1 at end-inhale, that 0.4 s earlier, and from 0 to 1
            whether it was rising. Frames in the trace's gaps and saturation are left out.
        weights: [frame, mode]: those frames' weights, in mm.
    """

    technique: SurrogateTechnique
    delay: float
    clock_error: float
    correlation: float
    pattern: Pattern
    readings: Array
    weights: Array

    @property
    def learned(self) -> tuple[float, float]:
        """The least and the greatest depth among the frames."""
        return float(self.readings[:, 0].min()), float(self.readings[:, 0].max())

    @property
    def reach(self) -> tuple[float, float]:
        """The depths beyond which the motion is held."""
        return reach_of(self.readings[:, 0])

    @cached_property
    def slopes(self) -> Array:
        """The mm by which each weight grows from end-exhale to end-inhale."""
        return np.polyfit(self.readings[:, 0], self.weights, 1)[0]

    @cached_property
    def residuals(self) -> Array:
        """[frame, mode]: the error in mm of the weights of up to 100 frames, each by a link fitted without it."""
        frames, errors = np.arange(len(self.weights)), []
        for frame in _folds(self):
            errors.append(_predicted(self, frames != frame, Readings(*self.readings[frame])) - self.weights[frame])
        return np.array(errors)

    @property
    def error(self) -> float:
        """The RMS of `residuals`: the mm by which the trace misses the modes' motion over the body."""
        return float(np.sqrt(np.mean(np.sum(self.residuals**2, axis=1))))


def _folds(fit: SurrogateFit) -> Array:
    return np.arange(0, len(fit.weights), -(-len(fit.weights) // _MOST_FOLDS))


def errors_at(fit: SurrogateFit, errors: Array, depths: Array) -> Array:
    """The mean of `errors`, one for each of the fit's residuals, over the frames of about each depth."""
    steps = np.linspace(*fit.learned, 20)
    shares = np.exp(-0.5 * ((steps[:, None] - fit.readings[_folds(fit), 0]) / _NEAR) ** 2) + 1e-9
    return np.interp(depths, steps, shares @ errors / shares.sum(axis=1))


def _predicted(fit: SurrogateFit, frames: Array, readings: Readings) -> Array:
    """The weights for some readings, by a link that has learned from these frames."""
    weights = fit.weights[frames]
    fitted, mixes = fit_map(fit.technique, Readings(*fit.readings[frames].T), weights)
    return weights.mean(axis=0) + fitted.terms(readings) @ (mixes @ weights)


def readings_of(depth: Signal, times: Array, pattern: Pattern) -> Readings:
    rising = np.interp(times, depth.times, depth.rates) / (_TURNING * pattern.fastest)
    return Readings(depth.at(times), depth.at(times - _PRECURSOR), (1 + np.clip(rising, -1, 1)) / 2)


def weights_at(fit: SurrogateFit, depth: Signal, times: Array) -> Array:
    """[time, mode], in mm."""
    held = depth.with_values(np.clip(depth.values, *fit.reach))
    return _predicted(fit, np.arange(len(fit.weights)), readings_of(held, times, fit.pattern))


def depths_of(fit: SurrogateFit, weights: Array) -> Array:
    """The depth that each row of weights shows, by the first mode."""
    return fit.readings[:, 0].mean() + (weights[:, 0] - fit.weights[:, 0].mean()) / fit.slopes[0]


def pack_fit(fit: SurrogateFit) -> dict[str, str | Array]:
    """Its entries in a model file."""
    facts = asdict(fit)
    arrays = {f"surrogate_{name}": facts.pop(name) for name in ("readings", "weights")}
    return {"surrogate": json.dumps(facts), **arrays}


def unpack_fit(stored: dict[str, Array], mode_count: int) -> SurrogateFit:
    facts, readings, weights = (
        json.loads(str(stored["surrogate"])),
        *(stored[f"surrogate_{name}"].astype(float) for name in ("readings", "weights")),
    )
    pattern = Pattern(**facts["pattern"])
    SurrogateOptions(facts["technique"], facts["delay"])
    sizes = abs(pattern.span), pattern.shortest, pattern.longest, pattern.fastest, np.ptp(readings[:, 0])
    others: tuple[float, ...] = pattern.exhale, pattern.roughness, pattern.skew, pattern.wander
    others += facts["delay"], facts["clock_error"], facts["correlation"]
    if (readings.shape, weights.shape[1:]) != ((len(weights), 3), (mode_count,)) or not (
        np.isfinite([*sizes, *others]).all() and min(sizes) > 0 and len(weights) > 3
    ):
        raise ValueError("its link to the trace is not consistent")
    return SurrogateFit(**facts | {"pattern": pattern}, readings=readings, weights=weights)
