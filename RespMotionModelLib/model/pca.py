"""Principal components of displacement fields."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.grid import Array

_EXACT_FRAMES = 400
_SUBSPACE = 48
_POWER_STEPS = 3
_NEGLIGIBLE = 1e-4  # of the first mode's spread: below this a mode is float32's rounding


class Components(NamedTuple):
    """fields ~ mean + weights @ modes. Each mode moves the counted nodes by 1 mm RMS, so weights are mm.

    Attributes:
        mean: The mean field, as [k, j, i, component] in mm.
        modes: [mode, k, j, i, component], in mm for each mm of weight.
        weights: [frame, mode], in mm.
        total_variance: In mm^2, over all modes, kept or not.
    """

    mean: Array
    modes: Array
    weights: Array
    total_variance: float

    @property
    def variances(self) -> Array:
        """Each mode's variance in mm^2: the eigenvalues."""
        return np.sum(self.weights**2, axis=0) / (len(self.weights) - 1)

    def fields(self, count: int | None = None) -> Array:
        """Put the frames' fields together again.

        Args:
            count: How many of the first modes to use. None uses all.

        Returns:
            The fields as those modes give them: [frame, k, j, i, component] in mm.
        """
        return self.mean + np.tensordot(self.weights[:, :count].astype(np.float32), self.modes[:count], 1)


class FieldSpace:
    """Fields as points in a small space, in which a distance is RMS mm over `counted` nodes.

    The points come from the frames x frames eigenproblem, after which any subset of the frames is cheap to analyse.
    Beyond 400 frames, subspace iteration first cuts that problem down, which keeps the time linear.
    """

    def __init__(self, fields: Array, counted: Array) -> None:
        self._fields, nodes = fields, np.count_nonzero(counted)
        rows = fields.reshape(len(fields), -1).compress(np.repeat(counted.ravel(), fields.shape[-1]), axis=1)
        centre = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        rows -= centre
        span = None if len(rows) <= _EXACT_FRAMES else _leading_span(rows)
        squares, turn = np.linalg.eigh(_gram(rows if span is None else span.T @ rows))
        self.coordinates: Array = (turn if span is None else span @ turn) * np.sqrt(np.maximum(squares, 0) / nodes)
        self._squares = np.array([float(row @ row) for row in rows]) / nodes
        self._outwards = rows @ centre

    def mixed(self, frames: Array, mixes: Array) -> tuple[Array, Array]:
        """The mean of these frames' fields, and one weighted sum of them for each row of `mixes`."""
        shares = np.zeros((1 + len(mixes), len(self._fields)), np.float32)
        shares[0, frames], shares[1:, frames] = 1 / len(frames), mixes
        fields = np.tensordot(shares, self._fields, 1)
        return fields[0], fields[1:]

    def components(self, most: int, frames: Sequence[int] | None = None) -> Components:
        """Up to `most` principal modes of these frames, or of all."""
        chosen = np.arange(len(self._fields)) if frames is None else np.array(frames)
        centre = self.coordinates[chosen].mean(axis=0)
        directions, lengths, _ = np.linalg.svd(self.coordinates[chosen] - centre, full_matrices=False)
        count = min(most, len(chosen) - 1, int(np.sum(lengths > max(_NEGLIGIBLE * lengths[0], 1e-6))))
        # A positive weight moves away from the reference: for the first mode and end-exhale, it breathes in.
        directions = directions[:, :count] * np.where(self._outwards[chosen] @ directions[:, :count] < 0, -1, 1)
        total = (self._squares[chosen].sum() - len(chosen) * centre @ centre) / (len(chosen) - 1)
        return Components(
            *self.mixed(chosen, (directions / lengths[:count]).T), directions * lengths[:count], float(total)
        )


def principal_components(fields: Array, counted: Array, most: int) -> Components:
    """Up to `most` modes of the fields, judged on the nodes that `counted` marks."""
    return FieldSpace(fields, counted).components(most)


def _gram(rows: Array) -> Array:
    """rows @ rows.T in double precision, a block at a time."""
    blocks = (rows[:, start : start + 16384].astype(np.float64) for start in range(0, rows.shape[1], 16384))
    return np.sum([block @ block.T for block in blocks], axis=0)


def _leading_span(rows: Array) -> Array:
    span = np.random.default_rng(0).standard_normal((len(rows), _SUBSPACE), np.float32)
    for _ in range(_POWER_STEPS):
        span = np.linalg.qr(rows @ (rows.T @ span))[0]
    return span
