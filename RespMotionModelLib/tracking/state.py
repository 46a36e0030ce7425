"""What the tracker estimates, and a Gaussian distribution over it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core.grid import Array

WEIGHTS, DRIFT = slice(None, -3), slice(-3, None)
"""Where the two parts of a state lie in its vector, and in the rows and columns of matrices over it."""


class State(NamedTuple):
    """Each mode's weight in mm of RMS motion, and the shift of the whole patient in LPS mm."""

    weights: Array
    drift: Array = np.zeros(3)

    @staticmethod
    def of(vector: Array) -> State:
        return State(vector[WEIGHTS], vector[DRIFT])

    @property
    def vector(self) -> Array:
        return np.concatenate(self)

    def distance_to(self, other: State) -> float:
        return float(np.linalg.norm(self.vector - other.vector))


class Gaussian(NamedTuple):
    """A distribution over the state in information form: the inverse covariance, and that times the mean."""

    information: Array
    weighted_mean: Array

    def times(self, other: Gaussian) -> Gaussian:
        """The product of the two densities, as of a prior and a likelihood."""
        return Gaussian(self.information + other.information, self.weighted_mean + other.weighted_mean)

    def widened(self, variances: Array) -> Gaussian:
        """The distribution after each entry of the state has changed by an unknown amount of this variance."""
        fading = np.linalg.inv(np.eye(len(variances)) + self.information * variances)
        return Gaussian(fading @ self.information, fading @ self.weighted_mean)
