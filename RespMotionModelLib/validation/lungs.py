"""Finding the lungs in MRI or CT: large dark regions with tissue around them."""

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.images import anatomy_view, thinned
from ..core.kernels.filters import shrink
from ..core.kernels.warping import resample
from .lung_regions import (
    CORE,
    NOISE_BLUR,
    TISSUE_BLUR,
    VESSEL_BLUR,
    blurred,
    dark_regions,
    edge_ramp,
    filled,
    local_mean,
    soft_cut,
    touching,
)
from .mri_lungs import share_in_mri

_SPACING = 2.5  # mm
_AIR, _SOFT_TISSUE = -1000.0, 30.0  # HU
_DARK = 0.55  # of the way from air to soft tissue
_LARGEST_HOLE = 0.05  # of the lungs' volume
_SPUR_BLUR, _NEAR_BLUR = 2.5, 7.0  # Gaussian sigmas in mm

# A mask that is blurred and cut above 0.5 is eroded, and one that is cut below 0.5 is dilated. These are the cuts.
_BESIDE = 0.35  # dilates by 3 mm; tissue nearer than that to a core is mixed with lung
_REACH = 0.005  # dilates by 18 mm, the farthest that a lung reaches from its core
_GROWN, _SHRUNK = 0.3, 0.8375  # 2 mm out and 3.5 mm back: a closing that takes in vessels and leaves the edge alone
_SPUR = 0.1875  # a spur into the ribs is so thin that it blurs to less


def segment_lungs(image: sitk.Image) -> sitk.Image:
    """Find the lungs in an MRI or CT volume, or in separate planes.

    Args:
        image: The scan. CT is recognised by its Hounsfield units.

    Returns:
        A label image on the same grid: 1 in the lungs, their vessels included, and 0 elsewhere.

    Raises:
        RespMotionError: If the image is blank, no large dark region has tissue around it, or in MRI that region cannot
            be trusted to be the lungs.
    """
    return Grid.of(image).image((lung_share(image) > 0.5).astype(np.uint8))


def lung_share(image: sitk.Image) -> Array:
    """From 1 inside the lungs to 0 outside, crossing 0.5 at their surface to within a part of a voxel."""
    full = Grid.of(image)
    grid = full.coarsened(_SPACING)
    voxels = shrink(anatomy_view(image, "The image"), grid.shape)
    return resample((_share_in_ct if _is_ct(voxels) else share_in_mri)(voxels, grid), grid, full)


def _is_ct(voxels: Array) -> bool:
    """Whether there is air, or padding below it, and tissue near 0 HU."""
    values = thinned(voxels)
    return bool(np.percentile(values, 2) < _AIR + 100 and np.mean(np.abs(values) < 200) > 0.02)


def _share_in_ct(voxels: Array, grid: Grid) -> Array:
    voxels = np.clip((voxels - _AIR) / (_SOFT_TISSUE - _AIR), 0, 2)
    dark = blurred(voxels, grid, NOISE_BLUR) < _DARK
    large, enclosed = dark_regions(blurred(dark, grid, VESSEL_BLUR) > CORE, ~dark, grid)
    cores = enclosed & touching(dark, large, grid)  # a tumour can cut a lobe off

    near = blurred(cores, grid, _NEAR_BLUR)
    tissue = local_mean(np.minimum(voxels, 1), ~dark & (near < _BESIDE), grid, TISSUE_BLUR, 1)
    share = edge_ramp(voxels, float(np.median(voxels[cores])), tissue)

    rough = touching((blurred(share, grid, NOISE_BLUR) > 0.5) & (near > _REACH), cores, grid)
    closed = blurred(filled(blurred(rough, grid, VESSEL_BLUR) > _GROWN, grid, _LARGEST_HOLE), grid, VESSEL_BLUR)
    share = np.minimum(share, soft_cut(blurred(rough, grid, _SPUR_BLUR), _SPUR))
    return np.maximum(share, soft_cut(closed, _SHRUNK)).clip(0, 1)
