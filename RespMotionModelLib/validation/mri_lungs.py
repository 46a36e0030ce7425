"""The lungs in MRI, where no one threshold finds them.

A coil behind the patient leaves the front of the chest darker than the back of the lung. The lung itself gets brighter
towards the back, where it is denser, and there it can be brighter than muscle elsewhere. So the shading is divided out,
and the lung is grown from its darkest parts for as long as its level changes only gradually. Levels run from 0 in air
to 1 in soft tissue.
"""

import numpy as np
import scipy

from ..core.body import box_around, tissue_towards_ends
from ..core.grid import Array, Grid
from ..core.images import thinned
from ..errors import RespMotionError
from .lung_regions import (
    CORE,
    NOISE_BLUR,
    TISSUE_BLUR,
    VESSEL_BLUR,
    blurred,
    dark_regions,
    filled,
    local_mean,
    touching,
)
from .random_walker import share_inside

_MOST_PADDING = 0.15  # of the image; more zeros than this are air
_LEAST_GAIN = 0.08  # of bright tissue's level; anything darker is air, however weak the coil
_NOT_DARK = 0.65  # of soft tissue's value
_FAINT = 0.5  # of the highest gain; below it noise is blurred more, and at half of it by `TISSUE_BLUR`
_CALM_BLUR, _SHADING_BLUR, _LEVEL_BLUR, _CORE_LEVEL_BLUR = 1.8, 15.0, 8.0, 15.0  # Gaussian sigmas in mm
_DARK, _TISSUE, _BRIGHTEST_LUNG = 0.35, 0.4, 0.66  # levels
_STEP = (0.11, 0.25)  # a level, and a part of the lung's own, by which a voxel may exceed the lung beside it
_WARY = 0.7  # of that step, which is given up where the image is faint
_RIBS = 55.0  # mm from head to foot, over which a median takes out ribs and vessels
_DIM_ENDS = 15.0  # mm at the top and the bottom of a view, in which the skin may fade
_GROWTH_STEPS = 9
_SKIN_AND_AIR = 15.0  # mm around the body's interior, beyond which no lung grows
_LARGEST_HOLE = 0.2  # of the lungs; in a plane, the hilum is such a hole
_LOG_FLOOR = 0.2  # added to levels before their logarithm is taken
_EDGE_SLOPE = 0.03  # of that logarithm, a mm
_LEAST_SLOPE = 0.012  # levels a mm, of a visible edge
_MOST_UNSEEN = 0.25  # of the surface
_MOST_NOISE = 0.11  # levels, as the median departure from the local mean

# Cuts of a mask that is blurred by `TISSUE_BLUR`.
_UNDER_SKIN = 0.95  # erodes by 10 mm
_SURE, _WIDE = 0.8, 0.7  # erode by 5 and 3 mm
_REACH, _FAR = 0.05, 0.002  # dilate by 10 and 17 mm
_OPENED = 0.65  # of one blurred by `VESSEL_BLUR`: it drops thin bridges


def share_in_mri(voxels: Array, grid: Grid) -> Array:
    """From 1 inside the lungs to 0 outside."""
    levels, faint = _levels(_without_padding(voxels, grid), grid)
    calm = np.exp(blurred(np.log(np.maximum(levels, 0) + _LOG_FLOOR), grid, _CALM_BLUR)) - _LOG_FLOOR
    tissue = calm > _TISSUE
    interior = _under_skin(tissue, grid)
    wide = (blurred(calm < _DARK, grid, VESSEL_BLUR) > CORE) & interior
    dark = dark_regions(wide, tissue, grid)[0]
    (box, part), grown = box_around([(interior, grid)], grid, _SKIN_AND_AIR), np.zeros_like(dark)
    grown[box] = _grown(dark[box], calm[box], np.broadcast_to(faint, grid.shape)[box], interior[box], part)
    depth = blurred(grown, grid, TISSUE_BLUR)

    sure, bright = depth > _SURE, blurred(calm > _BRIGHTEST_LUNG, grid, VESSEL_BLUR) > CORE
    if grid.plane_axis is not None:
        sure |= _cut_off(wide & (depth < 0.5), depth, grid)
    wall = touching(bright | ~interior, ~interior, grid) | (depth < _FAR)
    share = share_inside(np.log(calm + _LOG_FLOOR), sure, wall & ~sure, grid, _EDGE_SLOPE)
    mask = filled(share > 0.5, grid, _LARGEST_HOLE)
    _require_trust(mask, levels, grid)
    share = np.maximum(np.where(mask & (share <= 0.5), 1, share), _share_in_border(mask, levels, grid))
    return blurred(share, grid, NOISE_BLUR)


def _share_in_border(mask: Array, levels: Array, grid: Grid) -> Array:
    """The lung's part of each voxel next to the mask, which ends early: a logarithm is steepest on the dark side."""
    reach = np.where(np.arange(3) == grid.plane_axis, 1, 3)[::-1]
    near = scipy.ndimage.maximum_filter(mask, reach)
    beyond = scipy.ndimage.maximum_filter(near, reach) & ~near
    lung, tissue = (local_mean(levels, part, grid, _LEVEL_BLUR, 0) for part in (mask, beyond))
    return np.clip((tissue - levels) / np.maximum(tissue - lung, _TISSUE), 0, 1) * (near & ~mask)


def _without_padding(voxels: Array, grid: Grid) -> Array:
    """Correcting a plane's distortion leaves zeros around it, which would join the lung to the air outside."""
    padding = voxels <= voxels.min() + 0.005 * np.ptp(thinned(voxels))
    if grid.plane_axis is None or padding.mean() > _MOST_PADDING:
        return voxels
    nearest = scipy.ndimage.distance_transform_edt(
        blurred(padding, grid, VESSEL_BLUR) > 0.05, grid.spacing[::-1], return_distances=False, return_indices=True
    )
    return voxels[tuple(nearest)]


def _levels(voxels: Array, grid: Grid) -> tuple[Array, Array]:
    """The image without its shading, and from 0 to 1 how faint it was there."""
    calm = blurred(voxels, grid, VESSEL_BLUR)
    air, bright = np.percentile(thinned(calm), [10, 90])
    if bright <= air:
        raise RespMotionError("Found no lungs: nearly all of the image has one value. Give masks of your own.")
    gain = _gain(np.clip((calm - air) / (bright - air), 0, 1), grid)
    levels = np.clip((voxels - air) / (gain * (bright - air)), -0.5, 2).astype(np.float32)
    faint = np.clip(2 - 2 * gain / (_FAINT * gain.max()), 0, 1)
    return levels + faint * (blurred(levels, grid, TISSUE_BLUR) - levels), faint


def _gain(values: Array, grid: Grid) -> Array:
    """Soft tissue's value at each depth from front to back. It is the median of what is not dark beside it."""
    axis = grid.axis_across("coronal")
    layers = np.moveaxis(values, 2 - axis, 0)
    gains = np.empty(len(layers))
    for place, layer in enumerate(layers):
        sample = thinned(layer, 2000)
        gains[place] = np.percentile(sample, 90)
        for _ in range(4):
            gains[place] = np.median(sample[sample >= _NOT_DARK * gains[place]])
    weights, sigma = np.clip(gains / _LEAST_GAIN, 1e-3, 1) ** 2, _SHADING_BLUR / grid.spacing[axis]
    total, count = scipy.ndimage.gaussian_filter1d(
        [weights * np.log(np.maximum(gains, _LEAST_GAIN)), weights], sigma, mode="constant"
    )
    return np.moveaxis(np.exp(total / count, dtype=np.float32)[:, None, None], 0, 2 - axis)


def _under_skin(tissue: Array, grid: Grid) -> Array:
    """The body less its outer 10 mm, which parts lungs that the field of view cuts open from the air outside."""
    body = np.any([before & after for before, after in tissue_towards_ends(tissue, grid)], axis=0)
    upward = grid.axis_across("axial")
    if 0 < (dim := round(_DIM_ENDS / grid.spacing[upward])) < grid.size[upward] / 4:
        layers = np.moveaxis(body, 2 - upward, 0)
        layers[:dim] |= layers[dim]
        layers[-dim:] |= layers[-dim - 1]
    return blurred(blurred(body, grid, TISSUE_BLUR) > 0.5, grid, TISSUE_BLUR) > _UNDER_SKIN


def _grown(dark: Array, levels: Array, faint: Array, interior: Array, grid: Grid) -> Array:
    """The lungs to within a few mm, from the darkest parts of `dark`."""
    upward, line = grid.axis_across("axial"), [1, 1, 1]
    if upward != grid.plane_axis:
        line[2 - upward] = round(_RIBS / grid.spacing[upward]) | 1
    plain = scipy.ndimage.median_filter(levels, line, mode="nearest")
    usual = float(np.median(plain[dark]))
    darkest = plain < np.minimum(local_mean(plain, dark, grid, _CORE_LEVEL_BLUR, usual), usual) + _STEP[0]
    cores = dark & (blurred(darkest, grid, VESSEL_BLUR) > CORE)
    mask = cores = touching(cores, blurred(cores, grid, TISSUE_BLUR) > _WIDE, grid)
    if not cores.any():
        raise RespMotionError("Found no lungs: the dark regions are too narrow or uneven. Give masks of your own.")
    possible = interior & (plain < _BRIGHTEST_LUNG)
    for _ in range(_GROWTH_STEPS):
        lung = local_mean(plain, mask, grid, _LEVEL_BLUR, usual)
        alike = possible & (plain < lung + (_STEP[0] + _STEP[1] * lung) * (1 - _WARY * faint))
        mask = touching(blurred(alike, grid, VESSEL_BLUR) > _OPENED, cores, grid) & (
            blurred(mask, grid, TISSUE_BLUR) > _REACH
        )
        mask |= scipy.ndimage.grey_closing(mask, line) & possible
    return filled(mask, grid, _LARGEST_HOLE)


def _cut_off(pockets: Array, depth: Array, grid: Grid) -> Array:
    """The pockets of lung that a large vessel cuts off in a plane. Gas in the gut lies lower than the lungs' middle."""
    heights = grid.points()[..., 2]
    low = heights < np.average(heights, weights=depth)
    return touching(pockets, depth > _FAR, grid) & ~touching(pockets, low, grid)


def _require_trust(mask: Array, levels: Array, grid: Grid) -> None:
    """Raise unless the lungs stand clear of the noise, and the image gets brighter across most of their surface."""
    if mask.all() or not mask.any():
        raise RespMotionError("Found no lungs: the dark regions have no outline. Give masks of your own.")
    inside, calm = blurred(mask, grid, VESSEL_BLUR), blurred(levels, grid, VESSEL_BLUR)
    if (noise := np.median(np.abs(levels - calm)[mask])) > _MOST_NOISE:
        raise RespMotionError(
            f"The lungs cannot be told from muscle: their noise is {noise:.0%} of soft tissue's signal, and at most "
            f"{_MOST_NOISE:.0%} is accepted. Give masks of your own."
        )
    surface, axes = np.abs(inside - 0.5) < 0.2, [axis for axis in range(3) if axis != grid.plane_axis]
    inward, slopes = (
        np.array([np.gradient(each, grid.spacing[axis], axis=2 - axis)[surface] for axis in axes])
        for each in (inside, calm)
    )
    outward_slopes = -np.sum(inward * slopes, axis=0) / (np.linalg.norm(inward, axis=0) + 1e-9)
    if (unseen := np.mean(outward_slopes < _LEAST_SLOPE)) > _MOST_UNSEEN:
        raise RespMotionError(
            f"The lungs cannot be outlined: the image shows no edge along {unseen:.0%} of the dark region's surface, "
            f"and at most {_MOST_UNSEEN:.0%} is accepted. Give masks of your own."
        )
