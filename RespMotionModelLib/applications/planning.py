"""What treatment planning takes from a motion: contours, trajectories, the ITV, and summary images."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..core.deformation import Deformation
from ..core.grid import Array, Grid
from ..core.images import cast_like, voxels_of
from ..core.kernels.inversion import inverse_field
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import spline_coefficients, warp
from ..core.motion import Motion
from ..core.progress import Progress, reporting
from ..core.series import Series
from ..core.targets import Target, labelled_points, target_points
from ..errors import RespMotionError
from ..synthesis.anatomy import average_anatomy

_CONTOUR_MARGIN = 10.0  # mm around the moved centres of the labels' voxels, which stretching or a slide can fill
_CONTOUR_NODES = 2.5  # mm between the points at which the motion is inverted
_TRAJECTORY_POINTS = 50_000  # of a large label, which fix its centre well enough


class Trajectory(NamedTuple):
    """A place in LPS mm for each frame."""

    positions: Array

    @property
    def amplitude(self) -> Array:
        """Peak to peak along L, P and S."""
        return np.ptp(self.positions, axis=0)

    def table(self) -> dict[str, Array]:
        return {"frame": np.arange(len(self.positions)), **dict(zip("lps", self.positions.T, strict=True))}


def trajectory(motion: Motion, target: Target) -> Trajectory:
    """The path of a point of the reference, or of the centre of a label image's voxels."""
    points = target_points(target, Grid.of(motion.reference), _TRAJECTORY_POINTS)
    return Trajectory(np.array([deformation.move_points(points).mean(axis=0) for deformation in motion]))


def carry_contours(motion: Motion, labels: sitk.Image) -> Series:
    """A label image of the reference in each frame, on a grid that grows where the labels would move out of it."""
    parts, grid = _carried(motion, labels)
    return Series.on_demand(lambda index: _on_whole_grid(parts[index], grid), len(parts), motion.times)


def itv(motion: Motion, target: sitk.Image, *, progress: Progress | None = None) -> sitk.Image:
    """The internal target volume: every voxel that the target covers in any frame."""
    parts, grid = _carried(motion, target)
    return _on_whole_grid(maximum_image(parts, progress=progress) != 0, grid)


def _carried(motion: Motion, labels: sitk.Image) -> tuple[Series, Grid]:
    """The labels in each frame, within the box that they reach, and the whole grid that this box is a part of."""
    own, voxels = Grid.of(labels), voxels_of(labels, "The label image")
    inside = labelled_points(voxels, own)
    if len(inside) == 0:
        raise RespMotionError("The label image is empty. Draw the contour on the reference frame.")
    reached = (own.indices_at(deformation.move_points(inside)) for deformation in motion)
    ends = np.array([(indices.min(axis=0), indices.max(axis=0)) for indices in reached])
    start, stop = np.floor(ends.min(axis=(0, 1))), np.ceil(ends.max(axis=(0, 1))) + 1
    reference = Grid.of(motion.reference)
    if np.all(np.ptp(reference.indices_at(own.corners), axis=0) >= np.subtract(reference.size, 1.5)):
        source, first, last = own, np.zeros(3), np.array(own.size)  # what leaves the whole view is lost
    else:
        voxels, source, first, last = np.pad(voxels, 1), own.padded(), np.minimum(start, 0), np.maximum(stop, own.size)
    spare = np.ceil(_CONTOUR_MARGIN / np.array(own.spacing))
    box = own.cropped(np.clip(start - spare, first, last - 1), np.clip(stop + spare, first + 1, last))
    nodes = box.coarsened(_CONTOUR_NODES)

    def frame(index: int) -> sitk.Image:
        back = inverse_field(motion.fields[index], motion.grid, nodes)
        return box.image(cast_like(warp(voxels, source, box, back, nodes, order=0), labels))

    return Series.on_demand(frame, len(motion)), own.cropped(first, last)


def _on_whole_grid(part: sitk.Image, grid: Grid) -> sitk.Image:
    voxels, before = sitk.GetArrayViewFromImage(part), np.round(grid.indices_at(part.GetOrigin()))[::-1].astype(int)
    return grid.image(np.pad(voxels, np.c_[before, grid.shape - before - voxels.shape]))


def mid_position(motion: Motion, *, progress: Progress | None = None) -> tuple[sitk.Image, Deformation]:
    """The image with all tissue at its mean position over the frames, and the deformation from the reference to it."""
    mean, grid = Deformation(motion.fields.mean(axis=0), motion.grid), Grid.of(motion.reference)
    anatomy, source = (
        (voxels_of(motion.reference), grid) if motion.series is None else average_anatomy(motion, progress=progress)
    )
    voxels = warp(spline_coefficients(anatomy), source, grid, mean.inverse.field, mean.inverse.grid, order=3)
    return grid.image(cast_like(voxels, motion.reference)), mean


def _frames(series: Series, progress: Progress | None) -> Iterator[Array]:
    frames = map_threaded(lambda index: voxels_of(series.checked(index)), range(len(series)))
    return reporting(frames, len(series), progress, "Combining frames")


def average_image(series: Series, *, progress: Progress | None = None) -> sitk.Image:
    """The mean of the frames as they lie, as float32."""
    return series.grid.image(functools.reduce(np.add, _frames(series, progress)) / np.float32(len(series)))


def maximum_image(series: Series, *, progress: Progress | None = None) -> sitk.Image:
    """The maximum intensity projection over the frames."""
    return series.grid.image(cast_like(functools.reduce(np.maximum, _frames(series, progress)), series[0]))
