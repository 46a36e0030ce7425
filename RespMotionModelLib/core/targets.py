"""A target in the reference, as points."""

from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..errors import RespMotionError
from .grid import Array, Grid, as_points
from .images import thinned, voxels_of

Target: TypeAlias = ArrayLike | sitk.Image
"""A point, points, or a label image."""

_MOST_OUTSIDE = 5.0  # mm


def labelled_points(labels: Array, grid: Grid) -> Array:
    """The centre of each voxel that is not zero."""
    indices = np.unravel_index(np.flatnonzero(labels != 0), labels.shape)
    return grid.points_at(np.transpose(indices[::-1]))


def target_points(target: Target, volume: Grid, count: int = 200) -> Array:
    """About `count` points that stand for a target in a volume, or all that it has if those are fewer."""
    if isinstance(target, sitk.Image):
        points = labelled_points(voxels_of(target, "The label image"), Grid.of(target))
    else:
        points = as_points(target).reshape(-1, 3)
    if len(points) == 0 or volume.distance_outside(points).min() > _MOST_OUTSIDE:
        raise RespMotionError(f"The target is empty, or outside the reference ({volume}). Expected LPS mm.")
    return points[thinned(np.arange(len(points)), count)]
