"""What treatment planning takes from a motion: the mid-position, and images that sum up the frames."""

import functools
import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..core.deformation import Deformation
from ..core.grid import Array, Grid
from ..core.images import cast_like, voxels_of
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import spline_coefficients, warp
from ..core.kinds import called
from ..core.motion import Motion
from ..core.progress import Progress, reporting
from ..core.series import Series
from ..synthesis.anatomy import average_anatomy


class _ImageAndDeformation(NamedTuple):
    image: sitk.Image
    deformation: Deformation


class MidPosition(_ImageAndDeformation):
    """The result of `mid_position`, which unpacks as the pair `image, deformation`.

    Attributes:
        image: All tissue at its mean position, on the reference's grid and in its pixel type.
        deformation: From the reference to that state.
        frames_averaged: How many frames went into the image. It is 1 for a motion without its frames: the image is then
            the reference alone, with its noise.
    """

    frames_averaged: int


def mid_position(motion: Motion, *, progress: Progress | None = None) -> MidPosition:
    """Put all tissue at its mean position over the frames.

    Args:
        motion: The motion of the frames, each of which counts equally.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The image of that state, and the deformation from the reference to it.

    Raises:
        RespMotionError: If a frame is blank, not finite, or on another grid.
        Cancelled: If `progress` returns False.
    """
    mean, grid = Deformation(motion.fields.mean(axis=0), motion.grid), Grid.of(motion.reference)
    anatomy, source = (
        (voxels_of(motion.reference), grid) if motion.series is None else average_anatomy(motion, progress=progress)
    )
    anatomy = spline_coefficients(anatomy)
    voxels = warp(anatomy, source, grid, mean.inverse.field, mean.inverse.grid, order=3)
    result = MidPosition(called("Mid-position", grid.image(cast_like(voxels, motion.reference))), mean)
    result.frames_averaged = 1 if motion.series is None else len(motion)
    return result


def _frames(series: Series, progress: Progress | None) -> Iterator[Array]:
    frames = map_threaded(lambda index: voxels_of(series.checked(index)), range(len(series)))
    return reporting(frames, len(series), progress, "Combining frames")


def average_image(series: Series, *, progress: Progress | None = None) -> sitk.Image:
    """The mean of the frames as they lie.

    Args:
        series: Frames on one grid. Those that have durations count by them.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        A float32 image on their grid.

    Raises:
        RespMotionError: If a frame is not finite, or is on another grid.
        Cancelled: If `progress` returns False.
    """
    weights = np.ones(len(series), np.float32) if series.durations is None else series.durations.astype(np.float32)
    frames = (
        np.multiply(frame, weight, out=frame) for frame, weight in zip(_frames(series, progress), weights, strict=True)
    )
    return called("Average", series.grid.image(functools.reduce(operator.iadd, frames) / weights.sum()))


def maximum_image(series: Series, *, progress: Progress | None = None) -> sitk.Image:
    """The maximum intensity projection over the frames.

    Args:
        series: Frames on one grid.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        Each voxel's greatest value, on their grid and in the first frame's pixel type.

    Raises:
        RespMotionError: If a frame is not finite, or is on another grid.
        Cancelled: If `progress` returns False.
    """
    largest = functools.reduce(lambda most, frame: np.maximum(most, frame, out=most), _frames(series, progress))
    return called("MIP", series.grid.image(cast_like(largest, series[0])))
