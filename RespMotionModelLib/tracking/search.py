"""Finding the patient again, when a slice fits worse than usual: at another depth, somewhere else, or mirrored."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from ..core.grid import Array
from .applicability import similarity
from .basis import Basis
from .slab import SLAB_STEP
from .slice_fit import Fit, Problem
from .state import State
from .view import Scale

_DEPTHS = np.array([-2.0, -1.0, 0.0, 1.0, 2.0, 3.5, 5.0])  # standard deviations along the first mode
_FARTHEST_THROUGH = 50.0  # mm
_SUSPECT = 0.85  # of the usual fit; below it, the start may have led astray
_PATIENCE = 4  # slices between wide searches, while the fit stays poor
_UNMISTAKABLE = 0.88  # similarity, which no slice reaches in a wrong place
_CLEARLY_BETTER = 1.04  # in log-likelihood


class Search:
    """Fits slices from the last state, and looks farther afield only if it must."""

    def __init__(self, basis: Basis, *, drift: bool) -> None:
        self._basis, self._drift = basis, drift

    def fit(self, problem: Problem, start: State, *, in_doubt: bool) -> tuple[Fit, bool]:
        """The best fit, and whether a mirror image of the slices would fit better. `in_doubt` follows an alarm."""
        views, fit = problem.views, problem.fit(problem.rough(start))

        def is_below(history: str) -> bool:
            return bool(fit.fine.log_likelihood < _SUSPECT * sum(getattr(view, history) for view in views))

        if is_below("usual_fit"):
            fit = self._best_of(
                problem, fit, [State(depth.weights, start.drift) for depth in self._basis.depths(_DEPTHS)]
            )
        due = is_below("last_fit") or ((in_doubt or is_below("usual_fit")) and views[0].since_search >= _PATIENCE)
        if due and self._drift and min(map(similarity, fit.fine.terms)) < _UNMISTAKABLE:
            fit = self._elsewhere(problem, fit)
        if due or views[0].mirrored:
            mirrored = self._is_mirrored(problem, fit)
            for view in views:
                view.mirrored = mirrored
        for view, terms in zip(views, fit.fine.terms, strict=True):
            view.note_fit(terms, searched=due)
        return fit, views[0].mirrored

    def _elsewhere(self, problem: Problem, fit: Fit) -> Fit:
        view, voxels = problem.slices[0]
        layers = round(_FARTHEST_THROUGH / SLAB_STEP) * view.is_solid
        drifts = [np.zeros(3), *_likeliest_shifts(view.coarse, voxels, range(-layers, layers + 1))]
        (usual,) = self._basis.depths(np.zeros(1))
        found = self._best_of(problem, fit, [State(usual.weights, drift) for drift in drifts])
        if found is fit:
            return fit
        return self._best_of(
            problem, found, [State(each.weights, found.fine.state.drift) for each in self._basis.depths(_DEPTHS[1::2])]
        )

    def _best_of(self, problem: Problem, fit: Fit, starts: Sequence[State]) -> Fit:
        found = max(map(problem.rough, starts), key=lambda each: each.log_likelihood)
        if found.state.distance_to(fit.coarse.state) < 0.5:
            return fit
        other = problem.fit(found)
        return other if other.fine.log_likelihood > fit.fine.log_likelihood else fit

    def _is_mirrored(self, problem: Problem, fit: Fit) -> bool:
        """A chest is so nearly symmetric that its mirror image can fit well, though never as well."""
        starts = [*self._basis.depths(np.array([-1.0, 1.0])), fit.fine.state]
        for axis in (1, 2):
            flipped = problem.with_slices([(view, np.flip(voxels, axis)) for view, voxels in problem.slices])
            found = max(map(flipped.rough, starts), key=lambda each: each.log_likelihood)
            promising = found.log_likelihood > fit.coarse.log_likelihood
            if promising and flipped.fit(found).fine.log_likelihood > _CLEARLY_BETTER * fit.fine.log_likelihood:
                return True
        return False


def _likeliest_shifts(scale: Scale, voxels: Array, layers: range) -> Iterator[Array]:
    """The drift, for each number of slabs through the plane, at which the slice's edges best cover the reference's."""
    seen = _edges(scale.shrunk(voxels)[0])
    spectrum = cache(lambda shape: np.fft.rfft2(seen, shape))
    for slab in map(scale.slab, layers):
        middle = len(slab.voxels) // 2
        known = _edges(slab.voxels[middle])
        shape = tuple(np.add(seen.shape, known.shape) // 16 * 16 + 16)  # lengths with small factors are quick
        overlap = np.fft.irfft2(spectrum(shape) * np.fft.rfft2(known[::-1, ::-1], shape), shape)
        row, column = np.subtract(np.unravel_index(np.argmax(overlap), overlap.shape), known.shape) + 1
        yield scale.pixels.points_at([column, row, 0]) - slab.grid.points_at([0, 0, middle])


def _edges(pixels: Array) -> Array:
    """The strength of edges, which does not depend on contrast, about its mean."""
    strength = np.hypot(*np.gradient(pixels))
    strength /= strength + strength.mean() + 1e-30
    return strength - strength.mean()
