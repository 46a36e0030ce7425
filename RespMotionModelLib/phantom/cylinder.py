"""The remodelling paper's test object: a gel cylinder with a marker, on a sinusoid of 20 mm peak to peak in 5 s."""

import numpy as np
import SimpleITK as sitk

from ..breathing.trace import Trace
from ..core.grid import Array, Grid

_AMPLITUDE, _PERIOD = 10.0, 5.0


class Cylinder:
    """It moves along its axis, head to foot. A block above it thickens in step, which gives a body area to sort by."""

    grid = Grid((96, 96, 24), (1.5, 1.5, 5.0), (-71.25, -81.25, -57.5))

    def marker(self, time: float) -> Array:
        """Where the marker is. It is lowest, as at end-inhale, at time 0."""
        return np.array([0, 0, -_AMPLITUDE * np.cos(2 * np.pi * time / _PERIOD)])

    def trace(self, duration: float) -> Trace:
        """The programmed motion, as a breathing trace."""
        times = np.arange(0, duration, 0.02)
        return Trace(times, [-self.marker(time)[2] for time in times])

    def image(self, time: float, *, grid: Grid | None = None) -> sitk.Image:
        grid = grid or self.grid
        centre = self.marker(time)
        depths = np.outer(np.linspace(-0.4, 0.4, 5), grid.index_to_point[:3, 2])
        x, y, z = np.moveaxis(grid.points() + depths[:, None, None, None] - centre, -1, 0)

        def within(distance: Array) -> Array:
            return np.clip(0.5 - distance / 1.5, 0, 1)

        gel = within(np.maximum(np.hypot(x, y) - 40, np.abs(z) - 35)) * (
            1 - 0.8 * within(np.sqrt(x * x + y * y + z * z) - 7)
        )
        block = within(np.maximum(np.abs(x) - 40, np.maximum(y + 52, centre[2] / 3 - 66 - y)))
        noise = np.random.default_rng(np.array([time, *grid.origin]).view(np.uint64)).normal(0, 10, grid.shape)
        return grid.image(np.abs(600 * (gel + block).mean(axis=0) + noise).astype(np.int16))
