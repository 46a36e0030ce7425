"""The acquired phases, as the stacks of slices in which remodelling looks for wrong ones."""

from collections.abc import Sequence

import numpy as np

from ..core.grid import Array
from ..core.kernels.filters import shrink
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample_field
from ..core.motion import Motion
from ..core.series import frame_view
from ..registration.blank_slices import without_blank_slices
from ..registration.engine import Registration
from ..registration.settings import settings_for

_SPACING = 3.0  # mm; the pixels that slices are judged on


class Stack:
    """Every slice that was acquired across `normal`, with coarser pixels. `axis` is the grid's across them."""

    def __init__(self, motion: Motion, body: Array, normal: Array) -> None:
        series, self.nodes, self.body = motion.frames, motion.grid, body
        self.axis = series.grid.axis_along(normal)
        self.grid = series.grid.resized(
            np.where(np.arange(3) == self.axis, series.grid.size, series.grid.coarsened(_SPACING).size)
        )

        def volume(phase: int) -> Array:
            return shrink(without_blank_slices(frame_view(series, phase), series.grid, ends=False), self.grid.shape)

        self.volumes = list(map_threaded(volume, range(len(series))))
        self._region = (body.astype(np.float32), self.nodes) if body is motion.region else None
        self._settings = settings_for(motion.options)

    def registered(self, volumes: Sequence[Array], reference: Array) -> Array:
        """The fields from `reference` to each volume, found as the motion's own were."""
        registration = Registration(reference, self.grid, self._region, self._settings)
        fits = map_threaded(
            lambda each: resample_field(registration.fit(each), registration.nodes, self.nodes), volumes
        )
        return np.array(list(fits))
