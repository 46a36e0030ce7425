"""The main patterns of the fields found so far, on each level of the pyramid."""

from collections.abc import Sequence

import numpy as np

from ..core.grid import Array
from ..core.kernels.filters import apply_taps
from .pyramid import Level


class Modes:
    """The leading singular vectors of finest-level fields, each as large as its RMS share in them.

    Sums go through `einsum`, since BLAS would start threads of its own, and round differently for each number of them.
    """

    def __init__(self, fields: Sequence[Array], levels: Sequence[Level]) -> None:
        self._settings, stacked = levels[0].settings, np.array(fields)
        self._shares = [level.node_mask / max(level.node_mask.sum(), 1e-9) for level in levels]
        rows = (stacked * np.sqrt(self._shares[0])).reshape(len(fields), -1)
        leading = np.linalg.eigh(np.einsum("an,bn->ab", rows, rows).astype(float))[1][:, -self._settings.modes :]
        self._deepest = np.abs(leading[:, -1]).max() * np.sqrt(len(fields))
        finest = np.einsum("fm,f...->m...", (leading / np.sqrt(len(fields))).astype(np.float32), stacked)
        self._modes = [finest, *(apply_taps(finest, *level.taps_from(levels[0])) for level in levels[1:])]
        self._to_weights = [self._pseudo_inverse(depth) for depth in range(1, len(levels))]

    def weights(self, field: Array, depth: int) -> Array:
        """The weights that come nearest to a field, on any level but the finest."""
        return np.einsum("mn,n->m", self._to_weights[depth - 1], field.ravel())

    def field(self, weights: Array, depth: int) -> Array:
        return np.einsum("m,m...->...", weights, self._modes[depth])

    def explain(self, field: Array, depth: int) -> bool:
        """Whether the modes leave little of a field, and it is not much larger than those that they came from."""
        weights = self.weights(field, depth)
        left = field - self.field(weights, depth)
        before, after = (np.sqrt(np.sum(self._shares[depth] * each**2)) for each in (field, left))
        millimetres, share = self._settings.unexplained
        return bool(after < millimetres + share * before and abs(weights[-1]) < self._settings.deeper * self._deepest)

    def _pseudo_inverse(self, depth: int) -> Array:
        modes = self._modes[depth].reshape(len(self._modes[depth]), -1)
        weighted = (self._modes[depth] * self._shares[depth]).reshape(modes.shape)
        products = np.einsum("an,bn->ab", weighted, modes) + self._settings.mode_noise**2 * np.eye(len(modes))
        return np.einsum("ab,bn->an", np.linalg.inv(products).astype(np.float32), weighted)
