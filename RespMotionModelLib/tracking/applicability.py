"""An estimate's uncertainty, and whether the model still applies.

The default judges each slice by itself, so it holds at any frame rate and from the first frame. All that it learns is
how similar slices usually are, and that only from slices that it has accepted.
"""

import math

import numpy as np

from ..core.grid import Array
from .basis import Basis
from .slice_fit import Fit
from .state import WEIGHTS, Gaussian
from .tiles import CORRELATION, SHIFT, SHIFT_WEIGHT, STRUCTURE
from .view import Linearisation

# Each source of error, in mm for each mm of its cause. Set on the phantom and on real cine.
_OF_MOTION = 0.09  # the registration's own error grows with the motion
_OF_LEFTOVER = 0.5
_OF_EXTRAPOLATION = 0.6
_OF_LOST_SIMILARITY = 10.0  # mm when all similarity is lost
_USUAL_LOSS = 0.1  # of the similarity, which ordinary breathing causes
_LEAST_USUAL_SIMILARITY = 0.55
_OF_DISAGREEMENT = 25.0
_USUAL_AGREEMENT = 0.46
CHANCE_AGREEMENT = 0.2
_LEAST_KNOWN = 0.5
_LEARNING_RATE = 0.05
_PAPER_WARM_UP = 10  # frames


def uncertainty(fit: Fit, agreed: float, prior: Gaussian, basis: Basis) -> tuple[float, float]:
    """Two parts of the expected error in mm: that of the model's fit, and that of slices which do not match it."""
    weights, parts = fit.fine.state.weights, list(zip(fit.views, fit.coarse.terms, fit.fine.terms, strict=True))
    kept = min(similarity(fine) / max(view.usual_similarity, _LEAST_USUAL_SIMILARITY) for view, _, fine in parts)
    unexplained = max(
        max(
            _unexplained_motion(coarse, view.coarse.tiling.neighbours),
            _unexplained_motion(fine, view.fine.tiling.neighbours),
        )
        for view, coarse, fine in parts
    )
    of_fit = (
        np.sqrt(np.trace(np.linalg.inv(prior.times(fit.fine.likelihood).information[WEIGHTS, WEIGHTS]))),
        unexplained,
        _OF_MOTION * np.linalg.norm(weights - basis.rest),
        _OF_LEFTOVER * basis.leftover,
        _OF_EXTRAPOLATION * np.linalg.norm(weights - np.clip(weights, *basis.learned_range)),
    )
    of_mismatch = (
        _OF_LOST_SIMILARITY * max(1 - kept - _USUAL_LOSS, 0),
        _OF_DISAGREEMENT * max(_USUAL_AGREEMENT - agreed, 0),
    )
    return math.hypot(*of_fit), math.hypot(*of_mismatch)


def learn_similarity(fit: Fit) -> None:
    """Let an accepted fit count towards what is usual for its views."""
    for view, terms in zip(fit.views, fit.fine.terms, strict=True):
        view.usual_similarity += (_LEARNING_RATE if view.usual_similarity else 1) * (
            similarity(terms) - view.usual_similarity
        )


def correlation(fit: Fit) -> float:
    """NCC between the slices and their prediction, over the pixels that were fitted."""
    sums = np.zeros(3)
    for seen, terms in zip(fit.fine.pixels, fit.fine.terms, strict=True):
        predicted = terms.predicted - terms.predicted.sum() / seen.size
        sums += [np.einsum("pt,pt", *pair) for pair in ((seen, predicted), (seen, seen), (predicted, predicted))]
    return float(sums[0] / (math.sqrt(sums[1] * sums[2]) + 1e-30))


def similarity(terms: Linearisation) -> float:
    """The part of the predicted local contrast that the slice shows, from 0 to 1."""
    contrast = np.sqrt(terms.tiles[:, STRUCTURE])
    return float((contrast * terms.known) @ terms.tiles[:, CORRELATION] ** 2 / _counted(contrast, terms.known))


def agreement(fit: Fit) -> float:
    """The mean product of neighbouring tiles' correlations, in the worst slice: 0 by chance, whatever the contrast.

    Strong edges count no more than ordinary texture, since any chest has them.
    """
    found = []
    for view, terms in zip(fit.views, fit.fine.terms, strict=True):
        contrast, pairs = np.sqrt(terms.tiles[:, STRUCTURE]), view.fine.tiling.neighbours
        weights = np.sqrt(np.multiply(*np.minimum(contrast, np.sort(contrast)[len(contrast) // 2])[pairs]))
        known = terms.known[pairs[0]] & terms.known[pairs[1]]
        found.append((weights * known) @ np.multiply(*terms.tiles[:, CORRELATION][pairs]) / _counted(weights, known))
    return float(min(found))


def _counted(weights: Array, known: Array) -> float:
    """The weight of the tiles whose tissue the reference holds. If those are few, the rest count as no match."""
    return float(max(weights @ known, _LEAST_KNOWN * weights.sum(), 1e-30))


def _unexplained_motion(terms: Linearisation, neighbours: Array) -> float:
    """The RMS shift in mm that the tiles still ask for. Products of neighbours' shifts leave out their noise."""
    first, second = terms.tiles.take(neighbours, axis=0)
    products = first * second
    weights = np.sqrt(products[:, SHIFT_WEIGHT])
    return math.sqrt(max(sum((weights @ products)[SHIFT]), 0) / (weights.sum() + 1e-30))


class PaperRule:
    """King et al., 2.6: an alarm for NCC 3 SD below the mean so far, or for three in a row 1 SD below it."""

    def __init__(self) -> None:
        self._count, self._sum, self._sum_of_squares = 0, 0.0, 0.0
        self._recent: list[float] = []

    def accepts(self, ncc: float) -> bool:
        self._recent = [*self._recent[-2:], ncc]
        accepted = True
        if self._count >= _PAPER_WARM_UP:
            mean = self._sum / self._count
            deviation = np.sqrt(max(self._sum_of_squares - self._count * mean**2, 0) / (self._count - 1))
            accepted = ncc >= mean - 3 * deviation and max(self._recent) >= mean - deviation
        self._count, self._sum, self._sum_of_squares = self._count + 1, self._sum + ncc, self._sum_of_squares + ncc**2
        return bool(accepted)
