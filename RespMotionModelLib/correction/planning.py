"""What treatment planning takes from a motion: contours, trajectories, the ITV, and summary images."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..core.deformation import Deformation
from ..core.errors import RespMotionError
from ..core.grid import Array, Grid
from ..core.images import cast_like, voxels_of
from ..core.motion import Motion
from ..core.progress import Progress, reporting
from ..core.series import Series
from ..core.targets import Target, target_points
from ..core.warping import spline_coefficients, warp
from ..synthesis.synthesize import average_anatomy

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
    own, voxels = Grid.of(labels), voxels_of(labels, "The label image")
    if not voxels.any():
        raise RespMotionError("The label image is empty. Draw the contour on the reference frame.")
    inside = own.points_at(np.argwhere(voxels)[:, ::-1])
    reached = np.vstack([own.indices_at(deformation.move_points(inside)) for deformation in motion])
    seen = Grid.of(motion.reference).indices_at(own.corners)
    is_whole_view = np.all(np.ptp(seen, axis=0) >= np.subtract(Grid.of(motion.reference).size, 1.5))
    grid = (
        own
        if is_whole_view
        else own.cropped(
            np.minimum(np.floor(reached.min(axis=0)), 0), np.maximum(np.ceil(reached.max(axis=0)) + 1, own.size)
        )
    )
    padded, source = (voxels, own) if is_whole_view else (np.pad(voxels, 1), own.padded())

    def frame(index: int) -> sitk.Image:
        inverse = motion[index].inverse
        return grid.image(cast_like(warp(padded, source, grid, inverse.field, inverse.grid, order=0), labels))

    return Series.on_demand(frame, len(motion), motion.times)


def itv(motion: Motion, target: sitk.Image, *, progress: Progress | None = None) -> sitk.Image:
    """The internal target volume: every voxel that the target covers in any frame."""
    return maximum_image(carry_contours(motion, target), progress=progress) != 0


def mid_position(motion: Motion, *, progress: Progress | None = None) -> tuple[sitk.Image, Deformation]:
    """The image with all tissue at its mean position over the frames, and the deformation from the reference to it."""
    mean, grid = Deformation(motion.fields.mean(axis=0), motion.grid), Grid.of(motion.reference)
    anatomy, source = (
        (voxels_of(motion.reference), grid) if motion.series is None else average_anatomy(motion, progress=progress)
    )
    voxels = warp(spline_coefficients(anatomy), source, grid, mean.inverse.field, mean.inverse.grid, order=3)
    return grid.image(cast_like(voxels, motion.reference)), mean


def _frames(series: Series, progress: Progress | None) -> Iterator[Array]:
    return reporting(
        (voxels_of(series.checked(index)) for index in range(len(series))), len(series), progress, "Combining frames"
    )


def average_image(series: Series, *, progress: Progress | None = None) -> sitk.Image:
    """The mean of the frames as they lie, as float32."""
    return series.grid.image(functools.reduce(np.add, _frames(series, progress)) / np.float32(len(series)))


def maximum_image(series: Series, *, progress: Progress | None = None) -> sitk.Image:
    """The maximum intensity projection over the frames."""
    return series.grid.image(cast_like(functools.reduce(np.maximum, _frames(series, progress)), series[0]))
