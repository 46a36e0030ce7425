"""Fitting the modes to the tiles, under the registration's penalty, which lets tissue slide."""

from collections.abc import Sequence
from operator import methodcaller

import numpy as np

from ..core.grid import Array, Grid
from ..core.kernels.filters import smooth
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample
from ..registration.matching import TERMS
from ..registration.settings import Settings
from ..registration.smoothness import relax
from ..registration.springs import edge_links, mean_slope, spring_weights
from .evidence import Evidence
from .patches import Modes, summed

_SETTINGS = Settings(mean_slope_window=4.4, sweeps=30)
_BREATH = 3.0  # standard deviations of a weight; the penalty's limits are meant for a field of a whole breath
_STIFFNESS = 85.0  # mm^2, against the tiles' terms for each mm^3
_LESSER_MODES = 3.0  # how much stiffer the other modes are than the first
_FREE = np.ones(3, bool)


def refine_modes(
    modes: Modes, count: int, evidence: Sequence[Evidence], shares: Array, reference: tuple[Array, Grid], tile: float
) -> None:
    """Improve the first `count` modes in place, one after another. All slide where the first does.

    `tile` is a tile's area in mm^2.
    """
    nodes, cell = modes.nodes, np.array(modes.nodes.spacing[::-1], np.float32)
    links = edge_links(resample(smooth(reference[0], 0.5), reference[1], nodes), cell, _FREE, _SETTINGS)
    for mode in range(count):
        sums = _node_terms(evidence, mode, shares, nodes)
        sums *= np.float32(tile / cell.prod()) * np.repeat([1, _BREATH], [TERMS - 3, 3]).astype(np.float32)
        field = np.multiply(np.moveaxis(modes.fields[..., mode, ::-1], -1, 0), np.float32(_BREATH), order="C")
        slope = mean_slope(field, cell, links.strength, _FREE, _SETTINGS)
        if mode == 0:
            springs = spring_weights(field, cell, links, slope, _STIFFNESS, _SETTINGS)
        terms, stiffer = np.ascontiguousarray(np.moveaxis(sums, -1, 1)), np.float32(_LESSER_MODES if mode else 1)
        relax(field, terms, stiffer * springs, cell, slope, _SETTINGS.step, _SETTINGS.sweeps)
        found = np.divide(np.moveaxis(field, 0, -1)[..., ::-1], np.float32(_BREATH), order="C")
        modes.fields[..., mode, :] = found
        if mode + 1 < count:
            list(map_threaded(methodcaller("take_mode", mode, found, nodes), evidence))


def _node_terms(evidence: Sequence[Evidence], mode: int, shares: Array, nodes: Grid) -> Array:
    return summed(lambda each, total: each.add_node_terms(mode, shares, total, nodes), evidence, (*nodes.shape, TERMS))
