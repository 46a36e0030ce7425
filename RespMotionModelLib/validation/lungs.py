"""Finding the lungs in MRI or CT: large dark regions with tissue all around them."""

from typing import Any

import numpy as np
import scipy
import SimpleITK as sitk

from ..core.body import tissue_towards_ends
from ..core.grid import Array, Grid
from ..core.images import anatomy_of, thinned
from ..core.kernels.filters import shrink, smooth
from ..core.kernels.warping import resample
from ..errors import RespMotionError

_SPACING = 2.5  # mm
_AIR, _SOFT_TISSUE = -1000.0, 30.0  # HU
_DARK, _DARK_IN_CT = 0.35, 0.55  # of the way from air to soft tissue
_EDGE = 0.45  # of the way from the lung to the tissue beside it
_LEAST_CONTRAST = 0.2  # between those two, as a part of that between air and soft tissue
_ENCLOSED = 0.66  # least share of directions in which a lung meets tissue
_SMALLEST = 0.15  # of the largest lung; smaller dark regions are gas in the gut
_LEAST_WIDTH = 25.0  # mm across a lung
_LARGEST_HOLE = 0.05  # of the lungs' volume; smaller enclosed regions are vessels and nodules

# Gaussian sigmas in mm.
_NOISE_BLUR, _SPUR_BLUR, _VESSEL_BLUR, _TISSUE_BLUR, _NEAR_BLUR = 1.5, 2.5, 3.5, 6.0, 7.0

# A mask that is blurred and cut above 0.5 is eroded, and one that is cut below 0.5 is dilated. These are the cuts.
_CORE = 0.82  # erodes by 3 mm, which parts the lungs from dark bone and from the air outside
_BESIDE = 0.35  # dilates by 3 mm; tissue nearer than that to a core is mixed with lung
_REACH = 0.005  # dilates by 18 mm, the farthest that a lung reaches from its core
_GROWN, _SHRUNK = 0.3, 0.8375  # 2 mm out and 3.5 mm back: a closing that takes in vessels and leaves the edge alone
_SPUR = 0.1875  # a spur into the ribs is so thin that it blurs to less
_STEEPNESS = 8  # of a soft cut, which keeps the surface's place within a voxel


def segment_lungs(image: sitk.Image) -> sitk.Image:
    """Find the lungs in an MRI or CT volume, or in separate planes.

    Args:
        image: The scan. CT is recognised by its Hounsfield units.

    Returns:
        A label image on the same grid: 1 in the lungs, their vessels included, and 0 elsewhere.

    Raises:
        RespMotionError: If the image is blank, or no large dark region has tissue around it.
    """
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
    dark = blurred(voxels, _NOISE_BLUR) < air + (_DARK_IN_CT if is_ct else _DARK) * (soft - air)
    large, enclosed = _dark_regions(blurred(dark, _VESSEL_BLUR) > _CORE, dark, grid)
    # A tumour can cut a lobe off. In MRI, what is joined to a lung by dark voxels may as well be muscle.
    cores = enclosed & _touching(dark, large) if is_ct else large

    # The edge lies part-way between the lung and whatever tissue is next to it, which follows the coils' shading.
    lung, near = np.median(voxels[cores]), blurred(cores, _NEAR_BLUR)
    bright = ~dark & (near < _BESIDE)
    total, count = blurred(np.minimum(voxels, soft) * bright, _TISSUE_BLUR), blurred(bright, _TISSUE_BLUR)
    tissue = (total + 0.01 * soft) / (count + 0.01)  # the local mean, or soft tissue where none is near
    share = np.clip(0.5 + _EDGE - (voxels - lung) / np.maximum(tissue - lung, _LEAST_CONTRAST * (soft - air)), 0, 1)

    rough = _touching((blurred(share, _NOISE_BLUR) > 0.5) & (near > _REACH), cores)
    closed = blurred(_filled(blurred(rough, _VESSEL_BLUR) > _GROWN, grid), _VESSEL_BLUR)
    share = np.minimum(share, _soft_cut(blurred(rough, _SPUR_BLUR), _SPUR))
    return resample(np.maximum(share, _soft_cut(closed, _SHRUNK)).clip(0, 1), grid, full)


def _soft_cut(values: Array, level: float) -> Array:
    """A ramp that crosses 0.5 where the values cross `level`."""
    return _STEEPNESS * values - (_STEEPNESS * level - 0.5)


def _levels(voxels: Array) -> tuple[float, float, bool]:
    """The values of air and of soft tissue, and whether they are Hounsfield units."""
    values = thinned(voxels)
    air = np.percentile(values, 2)
    if air < _AIR + 100 and np.mean(np.abs(values) < 200) > 0.02:  # air, or padding below it, and tissue near 0 HU
        return _AIR, _SOFT_TISSUE, True
    soft = np.percentile(values, 90)
    for _ in range(8):  # soft tissue is the median of what is not dark, and dark is set by soft tissue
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
    return mask | (sizes < _LARGEST_HOLE * sizes[0])[labels]
