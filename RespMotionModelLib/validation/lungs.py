"""Finding the lungs in MRI or CT: large dark regions with tissue all around them."""

from typing import Any

import numpy as np
import scipy
import SimpleITK as sitk

from ..core.body import tissue_towards_ends
from ..core.errors import RespMotionError
from ..core.filters import shrink, smooth
from ..core.grid import Array, Grid
from ..core.images import anatomy_of, thinned
from ..core.warping import resample

_SPACING = 2.5  # mm
_DARK = 0.35  # of the way from air to soft tissue
_DARK_IN_CT = 0.55
_EDGE = 0.45  # of the way from the lung to the tissue beside it
_ENCLOSED = 0.66  # least share of directions in which a lung meets tissue
_SMALLEST = 0.15  # of the largest lung; smaller dark regions are gas in the gut
_LEAST_WIDTH = 25.0  # mm across a lung


def segment_lungs(image: sitk.Image) -> sitk.Image:
    """A label image on the same grid: 1 in the lungs, their vessels included, and 0 elsewhere."""
    return Grid.of(image).image((lung_share(image) > 0.5).astype(np.uint8))


def lung_share(image: sitk.Image) -> Array:
    """From 1 inside the lungs to 0 outside, crossing 0.5 at their surface to within a part of a voxel."""
    full = Grid.of(image)
    grid = full.coarsened(_SPACING)
    voxels = shrink(anatomy_of(image, "The image"), grid.shape)
    per_mm = (np.arange(3) != grid.plane_axis)[::-1] / np.array(grid.spacing[::-1])

    def blurred(values: Array, sigma: float) -> Array:
        return smooth(values, (sigma * per_mm).round(3))

    air, soft, is_ct = _levels(voxels)
    voxels = np.clip(voxels, air, 2 * soft - air)
    dark = blurred(voxels, 1.5) < air + (_DARK_IN_CT if is_ct else _DARK) * (soft - air)
    large, enclosed = _dark_regions(blurred(dark, 3.5) > 0.82, dark, grid)
    # A tumour can cut a lobe off. In MRI, what is joined to a lung by dark voxels may as well be muscle.
    cores = enclosed & _touching(dark, large) if is_ct else large

    # The edge lies part-way between the lung and whatever tissue is next to it, which follows the coils' shading.
    lung, near = np.median(voxels[cores]), blurred(cores, 7)
    bright = ~dark & (near < 0.35)
    tissue = (blurred(np.minimum(voxels, soft) * bright, 6) + 0.01 * soft) / (blurred(bright, 6) + 0.01)
    share = np.clip(0.5 + _EDGE - (voxels - lung) / np.maximum(tissue - lung, 0.2 * (soft - air)), 0, 1)
    rough = _touching((blurred(share, 1.5) > 0.5) & (near > 0.005), cores)
    vessels = blurred(_filled(blurred(rough, 3.5) > 0.3, grid), 3.5)
    share = np.minimum(share, 8 * blurred(rough, 2.5) - 1)  # trims spurs into the ribs
    return resample(np.maximum(share, 8 * vessels - 6.2).clip(0, 1), grid, full)


def _levels(voxels: Array) -> tuple[float, float, bool]:
    """The values of air and of soft tissue, and whether they are Hounsfield units."""
    values = thinned(voxels)
    air = np.percentile(values, 2)
    if air < -900 and np.mean(np.abs(values) < 200) > 0.02:  # CT, whose padding may lie far below air
        return -1000.0, 30.0, True
    soft = np.percentile(values, 90)
    for _ in range(8):
        soft = np.median(values[values >= air + _DARK * (soft - air)])
    return float(air), float(soft), False


def _dark_regions(wide: Array, dark: Array, grid: Grid) -> tuple[Array, Array]:
    """Of the `wide` dark regions, the large ones with tissue around them, and all with tissue around them."""
    labels, count = scipy.ndimage.label(wide, _neighbours(grid))
    enclosed: Any = np.mean(
        [side for sides in tissue_towards_ends(~dark, grid) for side in sides], axis=0, dtype=np.float32
    )
    sizes = np.bincount(labels[wide], minlength=count + 1)
    sizes[np.bincount(labels[wide], enclosed[wide], count + 1) < _ENCLOSED * sizes] = 0
    steps = [step for axis, step in enumerate(grid.spacing) if axis != grid.plane_axis]
    if sizes.max() * np.prod(steps) < _LEAST_WIDTH ** len(steps):
        raise RespMotionError("Found no lungs: no large dark region has tissue around it. Give masks of your own.")
    return (sizes >= _SMALLEST * sizes.max())[labels], (sizes > 0)[labels]


def _neighbours(grid: Grid) -> Array:
    structure = scipy.ndimage.generate_binary_structure(3, 1)
    if grid.plane_axis is not None:
        np.moveaxis(structure, 2 - grid.plane_axis, 0)[::2] = False
    return structure


def _touching(mask: Array, seeds: Array) -> Array:
    labels, count = scipy.ndimage.label(mask)
    return (np.bincount(labels[seeds & mask], minlength=count + 1) > 0)[labels]


def _filled(mask: Array, grid: Grid) -> Array:
    """The mask with all but the largest regions of its background: vessels and nodules."""
    labels, _ = scipy.ndimage.label(~mask, _neighbours(grid))
    sizes = np.bincount(labels.ravel())
    return mask | (sizes < 0.05 * sizes[0])[labels]
