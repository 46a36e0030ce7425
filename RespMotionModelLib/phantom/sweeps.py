"""Unsorted slices of the phantom: sweep after sweep over a stack."""

import numpy as np

from ..core.grid import Grid
from ..core.series import Series
from .acquisitions import Subject

_STEP = 0.3  # seconds from one slice to the next


def sagittal_sweeps(subject: Subject, stack: Grid, sweeps: int) -> Series:
    """The slices across i of a stack, one at a time and on demand. Each sweep takes the even ones, and then the odd."""
    positions = np.tile(np.r_[0 : stack.size[0] : 2, 1 : stack.size[0] : 2], sweeps)
    times = _STEP * np.arange(len(positions))
    return Series.on_demand(
        lambda index: subject.image(times[index], grid=stack.slice_at(0, positions[index])), len(times), times
    )
