"""Registration of a frame to the reference, coarse to fine: from rest, or from the modes of earlier frames."""

from collections.abc import Sequence
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from ..core.body import box_around, find_body, sideways
from ..core.grid import Array, Grid
from ..core.kernels.filters import apply_taps
from ..core.kernels.jacobian import unfolded
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample_field
from .level_fit import LevelFit
from .modes import Modes
from .pyramid import Level, level_sizes, scaled, shrunk, within_longest_cell
from .region import with_air
from .settings import Settings
from .streaks import StreakFinder, bridged, clear_share
from .wall import depth_under_skin

_SURVEY_SPACING = 5.0  # mm; the level nearest to this shows any streaks
_MARGIN = 15.0  # mm around the region, into which the skin may move


class CoarseFit(NamedTuple):
    """A frame that has come down to the finest level, with the field to start from there."""

    fit: LevelFit
    field: Array
    from_rest: bool


class Registration:
    """Holds the reference's pyramid, finest level first. Frames may be fitted on several threads at once.

    `region` marks the voxels to match, on its own grid. None is the body. The pyramid leaves out the air far from both,
    where the field keeps its value at the edge.
    """

    def __init__(
        self, reference: Array, grid: Grid, region: tuple[Array, Grid] | None = None, settings: Settings | None = None
    ) -> None:
        self.settings = settings = settings or Settings()
        body = find_body(reference, grid)
        self.region = region = region or with_air(*body)
        planar = grid.plane_axis is not None
        self._last_axis = 2 if grid.plane_axis is None else grid.plane_axis
        sizes = level_sizes(grid.with_last_axis(self._last_axis), settings)
        self._box, box = box_around([body, region], grid, sideways(grid, _MARGIN))
        whole, grid = grid, box.with_last_axis(self._last_axis)
        sizes[0] = within_longest_cell(sizes[0], grid, settings)
        self._grids = [grid.coarsened(size.voxel) for size in sizes]
        self._survey = int(np.argmin([abs(size.voxel - _SURVEY_SPACING) for size in sizes]))
        images = self._pyramid(reference)
        self._streaks, skin = StreakFinder(self._grids[self._survey], body), depth_under_skin(*body)
        images, clear = self._without_streaks(images)
        levels = list(zip(images, self._grids, sizes, strict=True))
        self.levels = list(
            map_threaded(lambda each: Level(*each, region, skin, planar=planar, settings=settings), levels)
        )
        for level, share in zip(self.levels, clear or (), strict=False):
            level.mask *= share
        self._to_finer = [fine.taps_from(coarse) for fine, coarse in pairwise(self.levels)]
        self.nodes, self._beyond = _extended(self.levels[0].nodes, whole)

    def fit(self, voxels: Array) -> Array:
        """The field u on `nodes`, as [k, j, i, 3] in LPS mm, for which frame(x + u(x)) matches reference(x)."""
        return self.finish(self.coarse_fit(voxels))

    def refit(self, voxels: Array, start: Array, nodes: Grid) -> Array:
        """Like `fit`, from a field on any nodes that is already within a few mm. Only the finest level is used."""
        finest = self.levels[0]
        along_axes = finest.nodes.axes[:, ::-1].astype(np.float32) * finest.free
        field = np.einsum("kjix,xa->akji", resample_field(start, nodes, finest.nodes), along_axes, order="C")
        self._level_fits(voxels, 1)[0].refine(field, self.settings.passes[0])
        return self._in_patient(field)

    def coarse_fit(
        self, voxels: Array, modes: Modes | None = None, scanned: Sequence[Array] | None = None
    ) -> CoarseFit:
        """Fit all levels but the finest: by way of `modes` if they explain the frame, which takes far fewer passes.

        `scanned` is the share of each level's voxels that the frame covers. None is all of them.
        """
        fits = self._level_fits(voxels, len(self.levels), scanned)
        field = None if modes is None else self._from_modes(fits, modes)
        return CoarseFit(fits[0], self._from_rest(fits) if field is None else field, from_rest=field is None)

    def finish(self, coarse_fit: CoarseFit) -> Array:
        """Refine a coarse fit's field in place on the finest level, and return it in the form that `fit` does."""
        fit, field, from_rest = coarse_fit
        fit.refine(field, self._passes(field, 0) if from_rest else self.settings.passes_from_modes[0])
        return self._in_patient(field)

    def _level_fits(self, voxels: Array, count: int, scanned: Sequence[Array] | None = None) -> list[LevelFit]:
        images, clear = self._without_streaks(self._pyramid(voxels))
        valid = list(map(np.multiply, scanned, clear)) if scanned and clear else scanned or clear
        return list(map(LevelFit, self.levels[:count], images, valid or repeat(None)))

    def _in_patient(self, field: Array) -> Array:
        in_patient = np.einsum("akji,xa->kjix", field, self.nodes.axes[:, ::-1].astype(np.float32), order="C")
        return np.pad(unfolded(in_patient, self.levels[0].nodes), self._beyond, mode="edge")

    def _from_rest(self, fits: list[LevelFit]) -> Array:
        coarsest, field = len(fits) - 1, self._at_rest()
        for depth in range(coarsest, 0, -1):
            if depth < coarsest:
                field = fits[depth].with_better_candidates(field)
            fits[depth].refine(field, self._passes(field, depth))
            field = self._finer(field, depth)
        return self.levels[0].rim.following(field)

    def _passes(self, field: Array, depth: int) -> int:
        """More the deeper the breath, since a slide takes many to sharpen. The coarsest level has yet to find out."""
        travel = self.levels[depth].wall.travel(field) if depth < len(self.levels) - 1 else np.inf
        return round(_at_depth(self.settings.passes, depth) * min(1 + (travel / self.settings.doubling_travel) ** 2, 2))

    def _from_modes(self, fits: list[LevelFit], modes: Modes) -> Array | None:
        """The two coarsest levels only find the weights. Below them, the modes bring each level's detail."""
        if len(fits) < 3:
            return None
        surveyed, field = len(fits) - 2, self._at_rest()
        fits[-1].refine(field, self.settings.survey_passes)
        field = self._finer(field, surveyed + 1)
        fits[surveyed].refine(field, self.settings.survey_passes)
        if not modes.explain(field, surveyed):
            return None
        field = modes.field(modes.weights(field, surveyed), surveyed - 1)
        for depth in range(surveyed - 1, 0, -1):
            fits[depth].refine(field, _at_depth(self.settings.passes_from_modes, depth))
            weights = modes.weights(field, depth)
            field = modes.field(weights, depth - 1) + self._finer(field - modes.field(weights, depth), depth)
        return field

    def _at_rest(self) -> Array:
        return np.zeros((3, *self.levels[-1].nodes.shape), np.float32)

    def _finer(self, field: Array, depth: int) -> Array:
        return apply_taps(field, *self._to_finer[depth - 1])

    def _pyramid(self, voxels: Array) -> list[Array]:
        return shrunk(scaled(np.moveaxis(voxels[self._box], 2 - self._last_axis, 0), self._grids[0]), self._grids)

    def _without_streaks(self, images: list[Array]) -> tuple[list[Array], list[Array] | None]:
        """A pyramid with its streaked slices bridged, and the share of each level's voxels that is not made up."""
        streaked = self._streaks.streaked(images[self._survey])
        if not streaked.any():
            return images, None
        mended = shrunk(bridged(images[0], self._grids[0], streaked), self._grids)
        return mended, [clear_share(streaked, grid) for grid in self._grids]


def _extended(nodes: Grid, image: Grid) -> tuple[Grid, list[tuple[int, int]]]:
    """The nodes' lattice over a whole image, and how many that adds at each end of [k, j, i, component]."""
    indices = nodes.indices_at(image.corners).round(3)
    start = np.minimum(np.floor(indices.min(axis=0)), 0).astype(int)
    stop = np.maximum(np.ceil(indices.max(axis=0)) + 1, nodes.size).astype(int)
    return nodes.cropped(start, stop), [*zip(-start[::-1], (stop - nodes.size)[::-1], strict=True), (0, 0)]


def _at_depth(passes: Sequence[int], depth: int) -> int:
    return passes[min(depth, len(passes) - 1)]
