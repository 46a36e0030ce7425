"""The voxels that a registration looks at."""

import numpy as np
import scipy
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.body import find_body
from ..core.grid import Array, Grid, as_points
from ..core.images import voxels_of
from ..core.kernels.filters import shrink
from ..core.kernels.warping import mask_on, sample
from ..errors import RespMotionError

_SPACING = 3.0  # mm


def around_body(reference: Array, grid: Grid) -> tuple[Array, Grid]:
    """The body and 10 mm of air, which holds the other half of the skin's edge."""
    return with_air(*find_body(reference, grid))


def with_air(body: Array, coarse: Grid) -> tuple[Array, Grid]:
    """As `around_body`, from what `find_body` has found."""
    return scipy.ndimage.maximum_filter(body, 5).astype(np.float32), coarse


def chosen_region(grid: Grid, mask: sitk.Image | None, roi: ArrayLike | None) -> tuple[Array, Grid]:
    """What lies within both `mask` (not zero, on any grid) and `roi` (two opposite corners in LPS mm)."""
    coarse = grid.coarsened(_SPACING)
    inside = np.ones(coarse.shape, bool)
    if mask is not None:
        mask_grid = Grid.of(mask).coarsened(_SPACING)
        inside &= mask_on(shrink(voxels_of(mask, "The mask") != 0, mask_grid.shape), mask_grid, coarse) > 0.2
    if roi is not None:
        corners = as_points(roi)
        if corners.shape != (2, 3):
            raise RespMotionError(f"Expected the ROI as two opposite corners, of shape (2, 3); found {corners.shape}.")
        points, slack = coarse.points(), np.abs(coarse.axes) @ coarse.spacing / 2
        inside &= np.all((points >= corners.min(axis=0) - slack) & (points <= corners.max(axis=0) + slack), axis=-1)
    if not inside.any():
        raise RespMotionError(
            f"The mask or ROI covers none of the frames ({grid}). Check that it is not empty, and is in LPS mm."
        )
    return inside.astype(np.float32), coarse


def nodes_within(region: tuple[Array, Grid], nodes: Grid) -> Array:
    """The nodes within half a cell of a region. A small one may lie between two planes of nodes."""
    steps = (nodes.axes * nodes.spacing).T[np.arange(3) != nodes.plane_axis] / 2
    return np.any([sample(*region, nodes.points() + step) > 0 for step in (0, *steps, *-steps)], axis=0)
