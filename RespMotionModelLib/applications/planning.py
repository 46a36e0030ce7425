"""What treatment planning takes from a motion: the mid-position, and images that sum up the frames."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..core.deformation import Deformation
from ..core.grid import Array, Grid
from ..core.images import cast_like, checked_view
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import spline_coefficients, warp
from ..core.kinds import called
from ..core.motion import Motion
from ..core.pieces import image_from_pieces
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
        (checked_view(motion.reference), grid) if motion.series is None else average_anatomy(motion, progress=progress)
    )
    anatomy, back = spline_coefficients(anatomy), mean.inverse
    image = image_from_pieces(
        lambda piece: warp(anatomy, source, piece, back.field, back.grid, order=3), grid, motion.reference
    )
    result = MidPosition(called("Mid-position", image), mean)
    result.frames_averaged = 1 if motion.series is None else len(motion)
    return result


def _frames(series: Series, progress: Progress | None) -> Iterator[Array]:
    frames = map_threaded(lambda index: checked_view(series.checked(index)), range(len(series)))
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
    total = np.zeros(series.grid.shape, np.float32)
    for frame, weight in zip(_frames(series, progress), weights, strict=True):
        for k, plane in enumerate(frame):
            total[k] += weight * plane
    return called("Average", series.grid.image(np.divide(total, weights.sum(), out=total)))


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
    largest, first = functools.reduce(np.maximum, _frames(series, progress)), series[0]
    if largest.dtype != checked_view(first).dtype:  # the frames differ in type
        largest = cast_like(largest.astype(np.float64), first)
    return called("MIP", series.grid.image(largest))
