"""Frames of unequal extent, spacing or orientation, brought to one grid."""

import numpy as np
import scipy
import SimpleITK as sitk

from ..errors import RespMotionError
from .deformation import Deformation
from .grid import Array, Grid
from .images import anatomy_of, cast_like, voxels_of
from .kernels.filters import shrink
from .kernels.threads import map_threaded
from .kernels.warping import mask_on, resample
from .progress import Progress, reporting
from .series import Series
from .units import require_millimetres

_LEAST_SHARED = 0.2  # of the smallest frame
_FEWEST_SHARED = 4  # voxels along each axis
_SAME_PLANE = 0.1  # of a slice's thickness, up to _THICKEST
_THICKEST = 10.0  # mm


class Coverage:
    """What the frames of a series cover of a grid, which is that of the reference.

    Attributes:
        grids: Each frame's own grid.
        shared: Boolean [k, j, i]: the voxels that every frame covers.
        box: The part of the grid that holds those.

    Raises:
        RespMotionError: If the frames share too little, or are not all volumes or all the same planes.
    """

    def __init__(self, series: Series, grid: Grid, name: str, progress: Progress | None = None) -> None:
        grids = map_threaded(lambda index: Grid.of(series[index]), range(len(series)))
        self.grids = list(reporting(grids, len(series), progress, "Comparing the frames' extents"))
        self.shared, self.box, smallest = np.ones(grid.shape, bool), grid, _measure(grid)
        for other in dict.fromkeys(self.grids):
            frame = f"Frame {self.grids.index(other)}"
            require_millimetres(other, frame)
            found = f"{frame} has {other}, and {name} has {grid}."
            if not _has_planes_of(other, grid):
                raise RespMotionError(
                    f"{found} They do not show the same planes. Expected volumes, or the same planes in every frame. "
                    "Register interleaved planes one at a time, and sort slices of several positions first."
                )
            self.shared &= covered(other, grid) > 0.5
            smallest = min(smallest, _measure(other))
            share = float(self.shared.mean()) * _measure(grid) / smallest
            if share > 0:
                (spans,) = scipy.ndimage.find_objects(self.shared.view(np.uint8))
                self.box = grid.cropped(*np.transpose([(span.start, span.stop) for span in spans[::-1]]))
            if share < _LEAST_SHARED or np.any(self.box.size < np.minimum(grid.size, _FEWEST_SHARED)):
                raise RespMotionError(
                    f"{found} The frames overlap in {share:.0%} of the smallest. Expected {_LEAST_SHARED:.0%} or more, "
                    f"and {_FEWEST_SHARED} slices. Check that all are in one frame of reference, or leave this one out."
                )


def covered(grid: Grid, target: Grid) -> Array:
    """[k, j, i] on `target`: 1 within `grid`, falling through 0.5 at the faces of its box to 0."""
    return mask_on(np.ones(grid.shape, np.float32), grid, target)


def on_grid(voxels: Array, grid: Grid, target: Grid) -> Array:
    """Voxels on another grid, blurred where that is coarser. Beyond their own grid, those at its edge go on."""
    steps = np.linalg.norm(grid.axes.T @ target.axes * target.spacing, axis=1)
    size = np.where(np.arange(3) == grid.plane_axis, grid.size, np.clip(np.round(grid.extent / steps), 1, grid.size))
    coarse = grid.resized(size)
    return resample(shrink(voxels, coarse.shape), coarse, target)


def resampled(series: Series, target: Grid) -> Series:
    """The frames on a grid that they all cover."""

    def frame(index: int) -> sitk.Image:
        image = series[index]
        return target.image(on_grid(anatomy_of(image, f"Frame {index}"), Grid.of(image), target))

    return Series.on_demand(frame, len(series), *series.timing)


def completed(series: Series, reference: sitk.Image, fields: Array, nodes: Grid) -> Series:
    """The frames on the reference's grid. What one does not cover is the reference, moved by that frame's field."""
    target = Grid.of(reference)

    def frame(index: int) -> sitk.Image:
        image = series[index]
        grid = Grid.of(image)
        if grid.matches(target):
            return image
        own = on_grid(voxels_of(image, f"Frame {index}"), grid, target)
        moved = Deformation(fields[index], nodes).to_frame(reference, interpolation="linear")
        return target.image(cast_like(np.where(covered(grid, target) > 0.5, own, voxels_of(moved)), image))

    result = Series.on_demand(frame, len(series), *series.timing)
    result.notes |= series.notes
    return result


def _measure(grid: Grid) -> float:
    """The volume in mm^3, or the area of the planes in mm^2."""
    lengths = np.where(np.arange(3) == grid.plane_axis, grid.size, grid.extent)
    return float(lengths.prod())


def _has_planes_of(frame: Grid, grid: Grid) -> bool:
    """Whether both are volumes, or each plane of `grid` is one of the frame's."""
    if frame.plane_axis is None or grid.plane_axis is None:
        return frame.plane_axis is None and grid.plane_axis is None
    axis, step = frame.plane_axis, frame.spacing[frame.plane_axis]
    planes = [grid.slice_at(grid.plane_axis, index).corners for index in range(grid.size[grid.plane_axis])]
    heights = frame.indices_at(planes)[..., axis]
    nearest = np.clip(np.round(heights[:, :1]), 0, frame.size[axis] - 1)
    return bool(np.abs(heights - nearest).max() * step < _SAME_PLANE * min(step, _THICKEST))
