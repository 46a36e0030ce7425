"""Slices that sorting left empty. They are an artefact to remove, and must neither bend a field nor fail a frame."""

import numpy as np

from ..core.grid import Array, Grid


def without_blank_slices(voxels: Array, grid: Grid, *, ends: bool) -> Array:
    """The nearest slice in place of each blank one. Those at the ends may be padding, and stay unless `ends` is set."""
    axis = 2 - grid.slice_axis
    sample = np.moveaxis(voxels, axis, 0)[:, ::3, ::3]
    present, slices = np.flatnonzero(np.ptp(sample, axis=(1, 2))), np.arange(len(sample))
    if grid.plane_axis is not None or not len(slices) / 2 < len(present) < len(slices):
        return voxels
    nearest = present[np.abs(slices[:, None] - present).argmin(axis=1)]
    return voxels.take(np.where(ends | ((present[0] < slices) & (slices < present[-1])), nearest, slices), axis)
