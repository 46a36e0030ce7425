"""Registration of any number of frames to one reference, coarse to fine."""

from itertools import pairwise

import numpy as np

from ..core.filters import apply_taps, tent_taps
from ..core.grid import Array, Grid
from ..core.jacobian import unfolded
from ..core.threads import map_threaded
from .level_fit import LevelFit
from .pyramid import Level, level_spacings, shrunk
from .settings import Settings


class Registration:
    """Holds the reference's pyramid. `fit` may be called from several threads at once."""

    def __init__(
        self, reference: Array, grid: Grid, region: tuple[Array, Grid], settings: Settings | None = None
    ) -> None:
        self._settings = settings = settings or Settings()
        planar = grid.plane_axis is not None
        self._last_axis = 2 if grid.plane_axis is None else grid.plane_axis
        grid = grid.with_last_axis(self._last_axis)
        spacings = level_spacings(grid, settings)
        self._grids = [grid.coarsened(spacing) for spacing in spacings]
        levels = list(zip(self._pyramid(reference), self._grids, spacings, strict=True))
        self._levels = list(map_threaded(lambda level: Level(*level, region, planar=planar, settings=settings), levels))
        self._to_finer = [
            [
                tent_taps(old, np.linspace(0, old - 1, new))
                for old, new in zip(coarse.nodes.shape, fine.nodes.shape, strict=True)
            ]
            for fine, coarse in pairwise(self._levels)
        ]
        self.nodes = self._levels[0].nodes

    def fit(self, voxels: Array) -> Array:
        """The field u on `nodes`, as [k, j, i, 3] in LPS mm, for which frame(x + u(x)) matches reference(x)."""
        images, passes = self._pyramid(voxels), self._settings.passes
        coarsest = len(images) - 1
        field = np.zeros((3, *self._levels[coarsest].nodes.shape), np.float32)
        for depth in range(coarsest, -1, -1):
            fit = LevelFit(self._levels[depth], images.pop())
            if depth < coarsest:
                field = apply_taps(field, *self._to_finer[depth])
            if 0 < depth < coarsest:
                field = fit.with_better_proposals(field)
            fit.refine(field, passes[min(depth, len(passes) - 1)])
        in_patient = np.einsum("akji,xa->kjix", field, self.nodes.axes[:, ::-1].astype(np.float32), order="C")
        return unfolded(in_patient, self.nodes)

    def _pyramid(self, voxels: Array) -> list[Array]:
        return list(shrunk(np.moveaxis(voxels, 2 - self._last_axis, 0), self._grids))
