"""The whole 3-D motion from one slice after another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.deformation import Deformation
from ..core.grid import Array, Grid, as_points
from ..core.images import voxels_of
from ..core.progress import Progress, reporting
from ..core.series import Series
from ..errors import RespMotionError
from ..options import TrackerOptions
from . import applicability
from .basis import Basis
from .slice_fit import fit_slices
from .state import Gaussian, State
from .view import View

_MOST_VIEWS = 16  # slice geometries that are kept prepared
_DRIFT_SPREAD = 3.0  # mm
_BREATH_RATE = 1.6  # rad/s, by which what an earlier slice showed goes out of date
_USUAL_INTERVAL = 0.25  # seconds between slices that come without times


@dataclass(frozen=True, eq=False)
class Estimate:
    """The motion at one moment. `Tracker.update` makes one.

    Attributes:
        weights: One for each mode, in mm of RMS motion.
        drift: The shift of the whole patient, as (3,) in LPS mm.
        ncc: The slice's correlation with the model's prediction of it, from -1 to 1.
        uncertainty: The expected mean error, in mm.
        applicable: Whether the model still applies, by the tracker's rule. False is the alarm.
        time: The slice's time in seconds, or None.
        start: The clock of the slice's series, as for a `Series`.
    """

    weights: Array
    drift: Array
    ncc: float
    uncertainty: float
    applicable: bool
    time: float | None
    _basis: Basis = field(repr=False)
    start: float | None = None

    @cached_property
    def deformation(self) -> Deformation:
        """From the reference to this moment, the drift included."""
        return self._basis.deformation(State(self.weights, self.drift))

    def move_points(self, points: ArrayLike) -> Array:
        """As `deformation.move_points`, without making the whole field.

        Args:
            points: (n, 3) points of the reference, in LPS mm.

        Returns:
            Where that tissue is at this moment, as (n, 3) in LPS mm.

        Raises:
            RespMotionError: If the points are not rows of three finite numbers.
        """
        return self._basis.move_points(State(self.weights, self.drift), as_points(points))


class Tracker:
    """Fits a model to slices as they come. Get one from `model.tracker()`, and use it from one thread."""

    def __init__(
        self, reference: sitk.Image, basis: Basis, points: Array | None = None, options: TrackerOptions | None = None
    ) -> None:
        options, anatomy = options or TrackerOptions(), (voxels_of(reference), Grid.of(reference))
        self._basis, self._tolerance = basis, options.tolerance
        self._view = lru_cache(_MOST_VIEWS)(lambda plane: View(plane, anatomy, basis, points))
        self._paper_rule = applicability.PaperRule() if options.rule == "paper" else None
        self._spreads = State(basis.spreads, np.full(3, _DRIFT_SPREAD if options.drift else 1e-4)).vector
        self._state = State(basis.weights.mean(axis=0))
        self._expectation = Gaussian(np.diag(self._spreads**-2), self._state.vector / self._spreads**2)
        self._earlier: dict[frozenset[View], tuple[float, Gaussian]] = {}
        self._clock = 0.0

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
            RespMotionError: If there is no slice; it is a volume, is not finite, meets too little of the patient, or
                lies in none of the planes of a model that has only planes; or the time is not finite.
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
        fit = fit_slices(slices, self._basis, prior, self._state)
        ncc = applicability.correlation(fit)
        uncertainty = applicability.uncertainty(fit, prior, self._basis)
        applicable = self._paper_rule.accepts(ncc) if self._paper_rule else uncertainty <= self._tolerance
        self._clock = now
        if applicable:
            applicability.learn_similarity(fit)
        if applicability.shows_the_patient(fit):
            self._state = State.of(fit.fine.state.vector)  # a copy, since the estimate's arrays are the caller's
            self._earlier = {key: kept for key, kept in self._earlier.items() if now - kept[0] < 1 and not key & views}
            self._earlier[views] = now, fit.fine.likelihood
        return Estimate(*fit.fine.state, ncc, uncertainty, applicable, time, self._basis)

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

    def _prior(self, views: frozenset[View], now: float) -> Gaussian:
        """What the model expects, joined with what other planes showed a moment ago."""
        prior = self._expectation
        for key, (then, likelihood) in self._earlier.items():
            if not key & views and 0 <= now - then < 1:
                prior = prior.times(likelihood.widened((self._spreads * _BREATH_RATE * (now - then)) ** 2))
        return prior


def _planes_of(image: sitk.Image) -> list[tuple[Grid, Array]]:
    """Each plane of an image, turned to be one voxel thick along k."""
    grid = Grid.of(image)
    axis = grid.plane_axis
    if axis is None:
        raise RespMotionError(f"Expected a slice, or a few widely spaced planes, and found a volume of {grid}.")
    voxels = np.moveaxis(voxels_of(image, "The slice"), 2 - axis, 0)
    grid = grid.with_last_axis(axis)
    if len(voxels) == 1:
        return [(grid, voxels)]
    return [(grid.slice_at(2, k, min(grid.spacing[2], 10.0)), voxels[k : k + 1]) for k in range(len(voxels))]
