"""How a surrogate gives the motion, in the two techniques of King et al. (2012, section 3.1).

Each is linear in a few terms of the surrogate: u = mean + (terms - their mean) @ mixes @ (the frames' motion).
"""

from typing import NamedTuple

import numpy as np

from ..core.grid import Array

REACH = (-0.2, 1.4)
"""How far the average cycle's parabolas go on, where its frames span 0 to 1."""

_BEYOND = 0.5  # of the learned range, on each side


class Readings(NamedTuple):
    """The surrogate at some moments: its value, its value a little earlier, and from 0 to 1 whether it is rising."""

    value: Array
    precursor: Array
    inhaling: Array

    def at(self, rows: Array) -> "Readings":
        return Readings(*(column[rows] for column in self))


class SurrogateMap(NamedTuple):
    """A technique's terms. `low` and `span` are of the values that it has learned from, and `centre` of the terms."""

    is_cycle: bool
    low: float
    span: float
    centre: Array

    def terms(self, readings: Readings) -> Array:
        """[..., term], less their mean.

        The cycle is u = a + b g + c g (1 - g), with g from 0 to 1 and one c for each direction: the two meet at the
        extremes. PCA takes the value and its precursor.
        """
        depth, earlier = ((values - self.low) / self.span for values in readings[:2])
        if not self.is_cycle:
            return np.stack([depth, earlier], axis=-1) - self.centre
        bow = np.clip(depth, *REACH) * (1 - np.clip(depth, *REACH))
        return np.stack([depth, bow * readings.inhaling, bow * (1 - readings.inhaling)], axis=-1) - self.centre


def reach_of(values: Array) -> tuple[float, float]:
    """The least and the greatest surrogate value for which a model of these still gives a motion."""
    return float(values.min() - _BEYOND * np.ptp(values)), float(values.max() + _BEYOND * np.ptp(values))


def fit_map(technique: str, readings: Readings, motion: Array) -> tuple[SurrogateMap, Array]:
    """The map, and its mixes as [term, frame]. `motion` is [frame, coordinate], in a space where distances are mm.

    The cycle is fitted by least squares. The other is one PCA of motion and terms together: of its two leading modes,
    u = mean + Eu inv(Es) (s - mean s).
    """
    low, span = float(readings.value.min()), float(np.ptp(readings.value))
    plain = SurrogateMap(technique.startswith("cycle"), low, span, np.zeros(1))
    fitted = plain._replace(centre=plain.terms(readings).mean(axis=0))
    terms, motion = fitted.terms(readings), motion - motion.mean(axis=0)
    if fitted.is_cycle:
        return fitted, np.linalg.pinv(terms)
    balance = np.linalg.norm(motion) / np.linalg.norm(terms[:, 0])  # so that the surrogate's unit does not matter
    leading = np.linalg.svd(np.c_[motion, balance * terms], full_matrices=False)[0][:, :2]
    return fitted, np.linalg.pinv(leading.T @ terms) @ leading.T
