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
    """The motion at one moment.

    `weights` are in mm of RMS motion for each mode, and `drift` is the shift of the whole patient in LPS mm.
    `uncertainty` is the expected mean error in mm. `ncc` compares the slice with the model's prediction of it.
    `time` and `start` are those of the slice's series.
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
        """As `deformation.move_points`, without making the whole field."""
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
        """The motion that a slice shows. Several planes of one moment may come as a list, or as one image.

        Planes that take turns support each other, the more so the closer their `time`s are.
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
        """An estimate for each frame of a series of slices, in order."""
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
