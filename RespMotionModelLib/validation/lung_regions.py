"""Steps that the lung masks of CT and of MRI share. Separate planes never affect each other."""

import functools

import numpy as np
import scipy

from ..core.body import tissue_towards_ends
from ..core.grid import Array, Grid
from ..core.kernels.filters import smooth
from ..errors import RespMotionError

NOISE_BLUR, VESSEL_BLUR, TISSUE_BLUR = 1.5, 3.5, 6.0
"""Gaussian sigmas in mm."""

CORE = 0.82
"""A mask that is blurred by `VESSEL_BLUR` and cut here is eroded by 3 mm. Cuts below 0.5 dilate."""

_ENCLOSED = 0.66  # least share of directions in which a lung meets tissue
_SMALLEST = 0.15  # of the largest lung; smaller dark regions are gas in the gut
_LEAST_WIDTH = 25.0  # mm across a lung
_EDGE = 0.45  # of the way from the lung to the tissue beside it
_LEAST_CONTRAST = 0.2  # between those two, as a part of that between air and soft tissue
_STEEPNESS = 8  # of a soft cut, which keeps the surface's place within a voxel


def blurred(values: Array, grid: Grid, sigma: float) -> Array:
    """A Gaussian blur of `sigma` mm."""
    per_mm = (np.arange(3) != grid.plane_axis)[::-1] / np.array(grid.spacing[::-1])
    return smooth(values, (sigma * per_mm).round(3))


def local_mean(values: Array, where: Array, grid: Grid, sigma: float, otherwise: float) -> Array:
    """The mean of the marked values within about `sigma` mm, or `otherwise` where none is near."""
    return (blurred(values * where, grid, sigma) + 0.01 * otherwise) / (blurred(where, grid, sigma) + 0.01)


def edge_ramp(values: Array, lung: Array | float, tissue: Array) -> Array:
    """From 1 to 0 as the values rise from the lung's to the tissue's. Air is 0, and soft tissue 1."""
    return np.clip(0.5 + _EDGE - (values - lung) / np.maximum(tissue - lung, _LEAST_CONTRAST), 0, 1)


def soft_cut(values: Array, level: float) -> Array:
    """A ramp that crosses 0.5 where the values cross `level`."""
    return _STEEPNESS * values - (_STEEPNESS * level - 0.5)


def dark_regions(wide: Array, tissue: Array, grid: Grid) -> tuple[Array, Array]:
    """Of the `wide` dark regions, the large ones with tissue around them, and all with tissue around them."""
    labels, count = scipy.ndimage.label(wide, _neighbours(grid))
    sides = [side for pair in tissue_towards_ends(tissue, grid) for side in pair]
    enclosed = functools.reduce(np.add, (side.view(np.uint8) for side in sides))[wide] / len(sides)
    sizes = np.bincount(labels[wide], minlength=count + 1)
    sizes[np.bincount(labels[wide], enclosed, count + 1) < _ENCLOSED * sizes] = 0
    steps = [step for axis, step in enumerate(grid.spacing) if axis != grid.plane_axis]
    if sizes.max() * np.prod(steps) < _LEAST_WIDTH ** len(steps):
        raise RespMotionError("Found no lungs: no large dark region has tissue around it. Give masks of your own.")
    return (sizes >= _SMALLEST * sizes.max())[labels], (sizes > 0)[labels]


def touching(mask: Array, seeds: Array, grid: Grid) -> Array:
    """The regions of a mask that hold a seed."""
    labels, count = scipy.ndimage.label(mask, _neighbours(grid))
    return (np.bincount(labels[seeds & mask], minlength=count + 1) > 0)[labels]


def filled(mask: Array, grid: Grid, largest: float) -> Array:
    """The mask with the regions of its background that are smaller than this share of it: vessels and nodules."""
    labels, _ = scipy.ndimage.label(~mask, _neighbours(grid))
    sizes = np.bincount(labels.ravel())
    return mask | (sizes < largest * sizes[0])[labels]


def _neighbours(grid: Grid) -> Array:
    structure = scipy.ndimage.generate_binary_structure(3, 1)
    if grid.plane_axis is not None:
        np.moveaxis(structure, 2 - grid.plane_axis, 0)[::2] = False
    return structure
