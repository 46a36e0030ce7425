"""What the tracker estimates, and a Gaussian distribution over it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core.grid import Array

WEIGHTS, DRIFT = slice(None, -3), slice(-3, None)
"""Where the two parts of a state lie in its vector, and in the rows and columns of matrices over it."""


class State(NamedTuple):
    """What the tracker estimates.

    Attributes:
        weights: Each mode's weight, in mm of RMS motion.
        drift: The shift of the whole patient, as (3,) in LPS mm.
    """

    weights: Array
    drift: Array = np.zeros(3)

    @staticmethod
    def of(vector: Array) -> State:
        """Split a vector.

        Args:
            vector: The weights and then the drift, in mm.

        Returns:
            The state, which shares the vector's memory.
        """
        return State(vector[WEIGHTS], vector[DRIFT])

    @property
    def vector(self) -> Array:
        """The weights and then the drift, in mm."""
        return np.concatenate(self)

    def distance_to(self, other: State) -> float:
        """Measure how much two states differ.

        Args:
            other: A state with as many modes.

        Returns:
            The distance between their vectors, in mm.
        """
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
