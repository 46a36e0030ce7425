"""The whole 3-D motion from one slice after another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.images import checked_view, voxels_of
from ..core.progress import Progress, reporting
from ..core.series import Series
from ..core.units import require_millimetres
from ..errors import RespMotionError
from ..options import TrackerOptions
from . import applicability
from .basis import Basis
from .estimate import Estimate
from .search import Search
from .slice_fit import Fit, Problem
from .state import Gaussian, State
from .target_fit import Sighting, TargetFit
from .view import View

_MOST_VIEWS = 16  # slice geometries that are kept prepared
_DRIFT_SPREAD = 3.0  # mm
_BREATH_RATE = 1.6  # rad/s, by which what an earlier slice showed goes out of date
_LEFT_TO_THE_MODEL = 0.6  # of its error, for a target that is seen: the slice cannot place it through the plane
_USUAL_INTERVAL = 0.25  # seconds between slices that come without times


class Tracker:
    """Fits a model to slices as they come. Get one from `model.tracker()`, and use it from one thread."""

    def __init__(
        self, reference: sitk.Image, basis: Basis, points: Array | None = None, options: TrackerOptions | None = None
    ) -> None:
        options, anatomy = options or TrackerOptions(), (checked_view(reference), Grid.of(reference))
        self._basis, self._tolerance = basis, options.tolerance
        self._view = lru_cache(_MOST_VIEWS)(lambda plane: View(plane, anatomy, basis, points))
        self._paper_rule = applicability.PaperRule() if options.rule == "paper" else None
        self._spreads = State(basis.spreads, np.full(3, _DRIFT_SPREAD if options.drift else 1e-4)).vector
        self._blind_error = max(2 * math.hypot(*basis.spreads), 5.0)  # mm, where a slice tells nothing
        self._state = State(basis.weights.mean(axis=0))
        self._expectation = Gaussian(np.diag(self._spreads**-2), self._state.vector / self._spreads**2)
        self._earlier: dict[frozenset[View], tuple[float, Gaussian]] = {}
        self._search, self._target = (
            Search(basis, drift=options.drift),
            None if points is None else TargetFit(anatomy, basis, points),
        )
        self._clock, self._in_doubt = 0.0, False

    def update(self, image: sitk.Image | Sequence[sitk.Image], time: float | None = None) -> Estimate:
        """Find the motion that a slice shows.

        Args:
            image: A slice in any plane, at its true place and thickness. Several planes of one moment may come as a
                list, or as one image.
            time: When it was acquired, in seconds. Planes that take turns support each other, the more so the closer
                their times are.

        Returns:
            The estimate. A blank or unrecognisable slice gives one that is not applicable.

        Raises:
            RespMotionError: If there is no slice; it is a volume, is not finite, is not in mm, meets too little of the
                patient, or lies in none of the planes of a model that has only planes; or the time is not finite.
        """
        now = self._clock + _USUAL_INTERVAL if time is None else float(time)
        if not np.isfinite(now):
            raise RespMotionError(f"The slice's time is {time}. Expected seconds, or None.")
        images = [image] if isinstance(image, sitk.Image) or not isinstance(image, Sequence) else image
        slices = [(self._view(plane), voxels) for each in images for plane, voxels in _planes_of(each)]
        if not slices:
            raise RespMotionError("Found no slice. Give an image, or a list of images.")
        views = frozenset(view for view, _ in slices)
        prior = self._prior(views, now)
        problem = Problem(slices, self._basis, prior, self._spreads[-1])
        fit, mirrored = self._search.fit(problem, self._state, in_doubt=self._in_doubt)
        ncc, agreed = applicability.correlation(fit), applicability.agreement(fit)
        recognised = agreed > applicability.CHANCE_AGREEMENT and not mirrored
        sighting = self._target.look(slices, fit.fine.state, now) if self._target and recognised else None
        blind = {"the slice is mirrored": mirrored, "the slice is the same as the last": _is_frozen(slices, now)}
        causes = self._causes(fit, agreed, prior, sighting) | {
            why: self._blind_error * is_so for why, is_so in blind.items()
        }
        uncertainty = math.hypot(*causes.values())
        applicable = uncertainty <= self._tolerance if self._paper_rule is None else self._paper_rule.accepts(ncc)
        applicable = applicable and recognised and not any(blind.values())
        self._clock, self._in_doubt = now, not applicable
        if applicable:
            applicability.learn_similarity(fit)
        if recognised:
            self._state = State.of(fit.fine.state.vector)  # a copy, since the estimate's arrays are the caller's
            self._earlier = {key: kept for key, kept in self._earlier.items() if now - kept[0] < 1 and not key & views}
            self._earlier[views] = now, fit.fine.likelihood
        estimate = Estimate(*fit.fine.state, ncc, uncertainty, applicable, time, self._basis)
        if not applicable:
            estimate = replace(estimate, reason=max(causes, key=causes.__getitem__))
        if self._target is None:
            return estimate
        shift, seen, _ = sighting or Sighting(np.zeros(3))
        return replace(estimate, shift=shift.copy(), seen=seen, _target=self._target.points)

    def track(self, slices: Series, *, progress: Progress | None = None) -> list[Estimate]:
        """Call `update` for each frame of a series.

        Args:
            slices: The navigator's frames, in order.
            progress: Called with the fraction done and a message. Return False to cancel.

        Returns:
            An estimate for each, with the series' times and clock.

        Raises:
            RespMotionError: If `update` refuses a slice.
            Cancelled: If `progress` returns False.
        """
        times = [None] * len(slices) if slices.times is None else slices.times.tolist()
        estimates = reporting(map(self.update, slices, times), len(slices), progress, "Tracking")
        return [replace(estimate, start=slices.start) for estimate in estimates]

    def _causes(self, fit: Fit, agreed: float, prior: Gaussian, sighting: Sighting | None) -> dict[str, float]:
        """Each part of the expected error in mm, by what it would mean if it were the largest."""
        of_fit, of_mismatch = applicability.uncertainty(fit, agreed, prior, self._basis)
        gain = 1.0 if self._target is None else _LEFT_TO_THE_MODEL if sighting and sighting.seen else self._target.gain
        return {
            "the motion is beyond the model": of_fit * gain,
            "the slice does not look like the patient": of_mismatch,
            "the target is not where it should be": sighting.error if sighting else 0.0,
        }

    def _prior(self, views: frozenset[View], now: float) -> Gaussian:
        """What the model expects, joined with what other planes showed a moment ago."""
        prior = self._expectation
        for key, (then, likelihood) in self._earlier.items():
            if not key & views and 0 <= now - then < 1:
                prior = prior.times(likelihood.widened((self._spreads * _BREATH_RATE * (now - then)) ** 2))
        return prior


def _is_frozen(slices: list[tuple[View, Array]], now: float) -> bool:
    """Whether a later slice has just the pixels of the last in its plane, which no scanner's noise allows."""
    frozen = False
    for view, voxels in slices:
        frozen |= (
            view.last_voxels is not None and view.last_voxels[0] != now and np.array_equal(view.last_voxels[1], voxels)
        )
        view.last_voxels = now, voxels
    return frozen


def _planes_of(image: sitk.Image) -> list[tuple[Grid, Array]]:
    """Each plane of an image, turned to be one voxel thick along k."""
    axis, planes = _plane_grids(Grid.of(image))
    voxels = np.moveaxis(voxels_of(image, "The slice"), 2 - axis, 0)
    return [(plane, voxels[k : k + 1]) for k, plane in enumerate(planes)]


@lru_cache(_MOST_VIEWS)
def _plane_grids(grid: Grid) -> tuple[int, list[Grid]]:
    """The axis across an image's planes, and their grids."""
    require_millimetres(grid, "The slice")
    axis = grid.gap_axis
    if axis is None:
        raise RespMotionError(f"Expected a slice, or a few widely spaced planes, and found a volume of {grid}.")
    grid = grid.with_last_axis(axis)
    if grid.size[2] == 1:
        return axis, [grid]
    return axis, [grid.slice_at(2, k, min(grid.spacing[2], 10.0)) for k in range(grid.size[2])]
