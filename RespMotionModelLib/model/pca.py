"""Principal components of displacement fields."""

from typing import NamedTuple

import numpy as np

from ..core.grid import Array

_EXACT_FRAMES = 400
_OVERSAMPLING = 24
_POWER_STEPS = 3
_NEGLIGIBLE = 1e-4  # of the first mode's spread: below this a mode is float32's rounding


class Components(NamedTuple):
    """fields ~ mean + weights @ modes. Each mode moves the counted nodes by 1 mm RMS, so weights are mm."""

    mean: Array  # [k, j, i, components]
    modes: Array  # [mode, k, j, i, components]
    weights: Array  # [frame, mode]
    total_variance: float  # mm^2, over all modes, kept or not

    @property
    def variances(self) -> Array:
        """Each mode's variance in mm^2: the eigenvalues."""
        return np.sum(self.weights**2, axis=0) / (len(self.weights) - 1)

    def fields(self, count: int | None = None) -> Array:
        """The frames' fields, as the first `count` modes give them."""
        return self.mean + np.tensordot(self.weights[:, :count].astype(np.float32), self.modes[:count], 1)


def principal_components(fields: Array, counted: Array, most: int) -> Components:
    """Up to `most` modes of [frame, k, j, i, components] fields, judged on the nodes that `counted` marks.

    The eigenvectors come from the small frames x frames problem. Beyond 400 frames, subspace iteration first cuts
    that down, which keeps the time linear in the number of frames.
    """
    frames, nodes = len(fields), np.count_nonzero(counted)
    flat, columns = fields.reshape(frames, -1), np.repeat(counted.ravel(), fields.shape[-1])
    mean = flat.mean(axis=0, dtype=np.float64).astype(np.float32)
    rows = flat.compress(columns, axis=1)
    rows -= mean[columns]
    span = None if frames <= _EXACT_FRAMES else _leading_span(rows, most + _OVERSAMPLING)
    squares, turn = np.linalg.eigh(_gram(rows if span is None else span.T @ rows))
    lengths = np.sqrt(np.maximum(squares[::-1], 0) / nodes)
    count = min(most, frames - 1, np.count_nonzero(lengths > max(_NEGLIGIBLE * lengths[0], 1e-6)))
    directions = (turn if span is None else span @ turn)[:, ::-1][:, :count]
    directions -= directions.mean(axis=0)
    # A positive weight moves away from the reference: for the first mode and end-exhale, it breathes in.
    directions *= np.where(rows @ mean[columns] @ directions < 0, -1, 1)
    modes = (directions / lengths[:count]).T.astype(np.float32) @ flat
    total = sum(float(row @ row) for row in rows) / nodes / (frames - 1)
    return Components(
        mean.reshape(fields.shape[1:]), modes.reshape(count, *fields.shape[1:]), directions * lengths[:count], total
    )


def _gram(rows: Array) -> Array:
    """rows @ rows.T in double precision, a block at a time."""
    blocks = (rows[:, start : start + 16384].astype(np.float64) for start in range(0, rows.shape[1], 16384))
    return np.sum([block @ block.T for block in blocks], axis=0)


def _leading_span(rows: Array, size: int) -> Array:
    span = np.random.default_rng(0).standard_normal((len(rows), size), np.float32)
    for _ in range(_POWER_STEPS):
        span = np.linalg.qr(rows @ (rows.T @ span))[0]
    return span
