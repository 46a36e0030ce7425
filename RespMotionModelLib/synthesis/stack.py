"""The acquired phases, as the stacks of slices in which remodelling looks for wrong ones."""

from collections.abc import Sequence

import numpy as np

from ..core.body import box_around
from ..core.grid import Array, Grid
from ..core.kernels.filters import shrink
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample, resample_field
from ..core.motion import Motion
from ..core.series import frame_view
from ..registration.blank_slices import without_blank_slices
from ..registration.engine import Registration
from ..registration.settings import settings_for

_SPACING = 3.0  # mm; the pixels that slices are judged on


class Stack:
    """Every slice that was acquired across `normal`, within `nodes` and with coarser pixels. `axis` is across them."""

    def __init__(self, motion: Motion, nodes: Grid, body: Array, normal: Array) -> None:
        series, self.nodes, self.body = motion.frames, nodes, body
        box, part = box_around([(np.ones(nodes.shape, bool), nodes)], series.grid, 0)
        self.axis = part.axis_along(normal)
        self.grid = part.resized(np.where(np.arange(3) == self.axis, part.size, part.coarsened(_SPACING).size))

        def volume(phase: int) -> Array:
            return shrink(without_blank_slices(frame_view(series, phase)[box], part, ends=False), self.grid.shape)

        self.volumes = list(map_threaded(volume, range(len(series))))
        self._region = None if motion.region is None else (body.astype(np.float32), nodes)
        self._settings = settings_for(motion.options)

    def start(self, found: Array, modelled: Array, wrong: Array) -> Array:
        """The field that was found, with the model's in the `wrong` slices. The model's alone has lost amplitude."""
        line = self.grid.resized(np.where(np.arange(3) == self.axis, self.grid.size, 1))
        share = resample(wrong.reshape(line.shape), line, self.nodes)[..., None]
        return found + share * (modelled - found)

    def registered(self, volumes: Sequence[Array], reference: Array, starts: Sequence[Array]) -> Array:
        """The fields from `reference` to each volume, under the motion's own options, from fields that are near."""
        registration = Registration(reference, self.grid, self._region, self._settings)

        def fit(index: int) -> Array:
            field = registration.refit(volumes[index], starts[index], self.nodes)
            return resample_field(field, registration.nodes, self.nodes)

        return np.array(list(map_threaded(fit, range(len(volumes)))))
