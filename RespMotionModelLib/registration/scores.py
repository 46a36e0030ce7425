"""How well a registered frame matches the reference.

Both images are shrunk and lose their local mean. In each window, c is then their correlation and v each one's variance.
With n the variance of an image's noise, s = 1 - n / v is its share of signal, and sqrt(s s') the correlation that noise
leaves to a perfect match. With the weight w = (s v s' v')^(1/4), the score is sum(w c) / sum(w sqrt(s s')).
"""

from typing import NamedTuple

import numpy as np

from ..core.body import find_body
from ..core.grid import Array, Grid
from ..core.images import thinned
from ..core.kernels.filters import shrink, smooth
from ..core.kernels.warping import resample, sample, warp
from .blank_slices import without_blank_slices
from .wall import depth_under_skin

_SPACINGS = np.arange(3.5, 12, 0.5)  # mm; the finest that stays within the budget is used
_VOXEL_BUDGET = 250_000
_MEAN_BLUR, _WINDOW_BLUR = 7.0, 10.0  # Gaussian sigmas in mm
_WINDOW_SPACING = 12.0  # mm
_CLEAR = 0.5  # share of signal at which a window has clear detail
_UNRELATED = 0.5  # of the correlation that noise leaves possible, of either sign
_FAINTEST = 25  # per cent of the windows beneath the wall
_STILLEST = 15  # per cent of the anatomy
_WALL_DEPTH = 25.0  # mm under the skin
_FEWEST_IN_WALL = 10  # windows
_WALL_LEADS = 0.7  # of the farthest motion; in a breath, the organs move much farther than the wall
_AS_STRONG = 2.0  # ratio of variances; contrast agent or another dose changes them by more
_MOSTLY = 0.6  # of the windows; if fewer are as strong in both, the contrast has changed, and detail says nothing
_FEWEST = 100  # windows
_ONLY_NOISE = 0.6  # of a shrunk frame's variance
_NOISE_SAMPLES = 5000
_LEAST_SHARE = 1e-3


class Shrunk(NamedTuple):
    """A frame on a coarse grid, with the variance of the noise that is left in it."""

    voxels: Array
    noise: float

    @property
    def is_noise(self) -> bool:
        """Whether it shows nothing else."""
        return self.noise >= _ONLY_NOISE * float(self.voxels.var())


class Match(NamedTuple):
    """A registered frame beside the reference."""

    score: float
    """About 1 for the same anatomy, however noisy, and lower the less of it matches. 0 if either is only noise."""
    unrelated: float
    """Of the windows whose faint detail is clear and as strong in both, the share in which it differs."""
    least_motion: float
    """How many mm the stillest part of the anatomy has moved."""
    most_motion: float
    """How many mm the part that moves most has."""
    shift: float
    """How many mm all of it has moved. Each axis counts only edges across it: a wall shows no slide along itself."""
    wall_shift: float | None
    """How many mm the stillest part of the body wall has moved: 0 if the organs outran it, None if no skin shows."""


class Shrinker:
    """Brings frames to the grid on which they are compared. Their noise is measured in `region`, on its own grid."""

    def __init__(self, grid: Grid, region: tuple[Array, Grid]) -> None:
        choices = [grid.coarsened(spacing) for spacing in _SPACINGS]
        self.grid = next((each for each in choices if each.count <= _VOXEL_BUDGET), choices[-1])
        inside, region_grid = region
        places = np.unravel_index(thinned(np.flatnonzero(inside), _NOISE_SAMPLES), inside.shape)
        self._squares = _squares_at(region_grid.points_at(np.transpose(places[::-1])), grid)
        self._noise_gain, self._full = _noise_gain(grid, self.grid), grid

    def shrunk(self, voxels: Array) -> Shrunk:
        """A frame's noise is measured by mixed differences over squares of four voxels, which anatomy hardly enters."""
        voxels = without_blank_slices(voxels, self._full, ends=True)
        differences = np.abs(voxels.ravel()[self._squares] @ [0.5, -0.5, -0.5, 0.5])
        return Shrunk(shrink(voxels, self.grid.shape), self._noise_gain * float(np.median(differences) / 0.6745) ** 2)


class Scorer:
    """Holds the shrunk reference. `region` marks what counts, on its own grid."""

    def __init__(self, reference: Shrunk, grid: Grid, region: tuple[Array, Grid]) -> None:
        self.reference, self.grid, self._windows = reference, grid, grid.coarsened(_WINDOW_SPACING)
        self._per_mm = (np.arange(3) != grid.plane_axis)[::-1] / np.array(grid.spacing[::-1])
        inside = resample(*region, self._windows)
        self._inside = inside >= 0.5 * inside.max()
        self._points = self._windows.points()[self._inside]
        self._detail = self._less_mean(self.reference.voxels)
        self._variance, self._signal = self._variance_and_signal(self._detail, self.reference.noise)
        self._axes = [axis for axis in range(3) if axis != grid.plane_axis]
        slopes = (self._in_windows(np.gradient(self._detail, axis=2 - axis) ** 2) for axis in self._axes)
        self._edges = [slope >= np.median(slope) for slope in slopes]
        upright = int(np.argmax(np.abs(grid.axes[2])))
        depth = resample(*depth_under_skin(*find_body(reference.voxels, grid)), self._windows)[self._inside]
        self._beneath = beneath = depth > _WALL_DEPTH
        self._faint = beneath & (
            self._variance <= np.percentile(self._variance[beneath] if beneath.any() else 0, _FAINTEST)
        )
        self._wall = self._level_edges = np.zeros(len(self._points), bool)
        if upright in self._axes:
            self._level_edges = self._edges[self._axes.index(upright)]
            self._wall = (depth > 0) & ~beneath & self._level_edges

    def match(self, frame: Shrunk, field: Array, nodes: Grid) -> Match:
        """Compare a frame with the reference, given its field."""
        detail = self._less_mean(warp(frame.voxels, self.grid, self.grid, field, nodes))
        variance, signal = self._variance_and_signal(detail, frame.noise)
        correlation = self._in_windows(detail * self._detail) / np.sqrt(variance * self._variance)
        moves = sample(field, nodes, self._points)
        seen, possible = self.grid.contains(self._points + moves), np.sqrt(signal * self._signal)
        weights = np.sqrt(possible * np.sqrt(variance * self._variance)) * seen
        as_strong = np.abs(np.log(variance / self._variance)) < np.log(_AS_STRONG)
        faint = self._faint & seen & as_strong & (np.minimum(signal, self._signal) > _CLEAR)
        faint &= np.sum(as_strong & self._beneath) > _MOSTLY * self._beneath.sum()
        detailed = self._variance >= np.median(self._variance)
        along = np.abs(moves @ self.grid.axes[:, self._axes]).T
        shift = [np.percentile(each[edges], _STILLEST) for each, edges in zip(along, self._edges, strict=True)]
        lengths = np.linalg.norm(moves, axis=-1)
        score = float(weights @ correlation / (weights @ possible + 1e-30))
        return Match(
            0.0 if frame.is_noise or self.reference.is_noise else score,
            int(np.sum(faint & (np.abs(correlation) < _UNRELATED * possible))) / max(int(faint.sum()), _FEWEST),
            float(np.percentile(lengths[detailed], _STILLEST)),
            float(np.percentile(lengths, 100 - _STILLEST)),
            float(np.linalg.norm(shift)),
            self._wall_shift(lengths),
        )

    def _wall_shift(self, lengths: Array) -> float | None:
        if self._wall.sum() < _FEWEST_IN_WALL:
            return None
        stillest = float(np.percentile(lengths[self._wall], _STILLEST))
        return stillest if stillest > _WALL_LEADS * np.percentile(lengths[self._level_edges], 100 - _STILLEST) else 0.0

    def _less_mean(self, voxels: Array) -> Array:
        return voxels - smooth(voxels, (_MEAN_BLUR * self._per_mm).round(2))

    def _in_windows(self, values: Array) -> Array:
        return smooth(values, (_WINDOW_BLUR * self._per_mm).round(2), self._windows.shape)[self._inside].astype(float)

    def _variance_and_signal(self, detail: Array, noise: float) -> tuple[Array, Array]:
        variance = self._in_windows(detail * detail) + 1e-30
        return variance, np.maximum(1 - noise / variance, _LEAST_SHARE)


def _squares_at(points: Array, grid: Grid) -> Array:
    """[point, 4]: the flat indices of the square of voxels at each point, within a slice."""
    strides = np.array([1, grid.size[0], grid.size[0] * grid.size[1]])
    first, second = np.delete(strides, grid.slice_axis)
    corners = np.clip(grid.indices_at(points), 0, np.maximum(np.subtract(grid.size, 2), 0)).astype(int)
    return np.minimum((corners @ strides)[:, None] + [0, first, second, first + second], grid.count - 1)


def _noise_gain(grid: Grid, small: Grid) -> float:
    """The factor by which shrinking lowers the variance of white noise."""
    lines = (shrink(np.eye(old)[:, None, None], (1, 1, new)) for old, new in zip(grid.size, small.size, strict=True))
    return float(np.prod([np.square(weights).sum(axis=0).mean() for weights in lines]))
