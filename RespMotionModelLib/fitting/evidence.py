"""What the tiles of a patch say about the motion, once they have been compared with the reference.

Each tile has the tracker's Hessian H and gradient b about its present displacement d, so its cost for another
displacement u is u'Hu / 2 - (b + Hd)'u. That stays good while first the weights and then the modes are fitted.
"""

import numpy as np

from ..core.grid import Array, Grid
from ..tracking.tiles import CORRELATION, STRUCTURE, centred_products, tile_equations
from .patches import Modes, Patch
from .spreading import spread_points

_NOISE = 0.004  # of the intensity range: contrast below this does not count
_SLACK = 0.12  # pixels that a tile may depart from the model
_STRIDE = 1.2  # each slice is part of the reference that it is compared with, so plain steps fall short
_HESSIAN_ENTRIES = ([2, 2, 2, 1, 1, 0], [2, 1, 0, 1, 0, 0])  # in the order that `relax` takes

MATCHED, CONTRAST, PRODUCT, PREDICTED, SEEN, COUNT = range(6)
"""Sums over a slice's tiles: of contrast times correlation^2, and of contrast; of pixels times their prediction, and of
the square of each; and the number of pixels."""


class Evidence:
    def __init__(self, patch: Patch, pixels: Array, rows: Array, pixel: float, modes: Modes) -> None:
        """`rows` are the patch's predicted ones."""
        self._patch = patch
        results, terms = tile_equations(centred_products(rows, pixels), np.ones(len(patch)), _NOISE, _SLACK * pixel)
        present = (patch.corners_to_tiles @ (patch.corners - patch.sources).astype(np.float32)).T
        self._hessian = terms[:3]
        self._gradient = np.float32(_STRIDE) * terms[3] + self._times(present)
        self._modes = patch.at_tiles(modes.fields, modes.nodes)  # [mode, component, tile]
        self._starts = np.flatnonzero(np.diff(patch.slices, prepend=-1))
        self.slices = patch.slices[self._starts]
        self.sums = self._by_slice(_likeness(results, pixels, rows[-1]))

    def weight_terms(self) -> tuple[Array, Array]:
        """The Hessian [slice, mode, mode] and the gradient at zero [slice, mode] of each of `slices`."""
        hessians = np.einsum("mat,nat->mnt", self._modes, np.array([*map(self._times, self._modes)]))
        return self._by_slice(hessians), self._by_slice(np.einsum("mat,at->mt", self._modes, self._gradient))

    def take_weights(self, unseen: Array, mixing: Array, weights: Array) -> None:
        """Go on to the gradient about new `weights`, for the modes `mixing @ modes`.

        `unseen` is the part of each slice's change, in the old modes, that the reference will follow.
        """
        own = self._patch.slices
        self._weights = np.ascontiguousarray(weights[own].T, np.float32)
        change = (unseen - weights @ mixing)[own].T.astype(np.float32)
        self._gradient += self._times(np.einsum("mt,mat->at", change, self._modes))
        self._modes = np.einsum("nm,mat->nat", mixing.astype(np.float32), self._modes)

    def add_node_terms(self, mode: int, shares: Array, sums: Array, nodes: Grid) -> None:
        """Add one mode's data terms to sums[k, j, i, term]. `shares` is what each slice counts for."""
        weights = self._weights[mode] * shares[self._patch.slices].astype(np.float32)
        terms = np.vstack(
            [weights * self._weights[mode] * self._hessian[_HESSIAN_ENTRIES], -weights * self._gradient[::-1]]
        )
        spread_points(sums, nodes.point_to_index, self._patch.sources, self._patch.corners_to_tiles.T @ terms.T)

    def take_mode(self, mode: int, field: Array, nodes: Grid) -> None:
        self._gradient -= self._times(self._weights[mode] * (self._patch.at_tiles(field, nodes) - self._modes[mode]))

    def _times(self, vectors: Array) -> Array:
        return np.einsum("abt,at->bt", self._hessian, vectors)

    def _by_slice(self, values: Array) -> Array:
        return np.moveaxis(np.add.reduceat(values, self._starts, axis=-1, dtype=float), -1, 0)


def _likeness(results: Array, pixels: Array, predicted: Array) -> Array:
    """[sum, tile]."""
    contrast, correlation = np.sqrt(results[:, STRUCTURE]), np.maximum(results[:, CORRELATION], 0)
    pairs = (pixels, predicted), (predicted, predicted), (pixels, pixels)
    products = (np.einsum("pt,pt->t", *pair) for pair in pairs)
    return np.array([contrast * correlation**2, contrast, *products, np.full(len(contrast), len(pixels))])
