"""Synthetic volumes from a model alone: of the moments that it has learned from, or of its mean breath."""

import numpy as np
from numpy.typing import ArrayLike

from ..breathing.cycles import breathing_period, inhale_peaks, phases_at
from ..core.clock import UNKNOWN, Timing, checked_times
from ..core.grid import Array, Grid, require_overlap
from ..core.images import voxels_of
from ..core.kernels.warping import warp
from ..core.series import Series
from ..errors import RespMotionError
from ..model.motion_model import MotionModel
from ..options import SortOptions

_HARMONICS = 4
_USUAL_STEP = 0.4  # seconds; for frames without times, it only sets where to look for the breathing's period


def model_volumes(model: MotionModel, *, times: ArrayLike | None = None, grid: Grid | None = None) -> Series:
    """The whole volume at the moment of each frame that a model has learned from.

    Args:
        model: A model, such as one from `fit_model`.
        times: The frames' times in seconds, for the result to keep.
        grid: The volumes' grid. None takes the reference's.

    Returns:
        A float32 volume for each row of the model's weights, made on demand. A part of it is any breath.

    Raises:
        RespMotionError: If there is not one time for each frame, or the grid lies wholly outside the model.
    """
    return _volumes(model, model.weights, grid, Timing(checked_times(times, len(model.weights))))


def model_phases(
    model: MotionModel, phases: int = SortOptions.phases, *, times: ArrayLike | None = None, grid: Grid | None = None
) -> Series:
    """The volumes of a model's mean breath, at even steps of time from end-inhale on.

    Args:
        model: A model of several breaths, with five frames or more in each.
        phases: How many volumes to make.
        times: The frames' times in seconds. None takes them to be evenly spaced, in order.
        grid: The volumes' grid. None takes the reference's.

    Returns:
        The float32 volumes, made on demand, with the times of the usual breath if `times` are given.

    Raises:
        RespMotionError: If the weights show fewer than two breaths in this order, there is not one time for each frame,
            the grid lies wholly outside the model, or `phases` is out of range.
    """
    count, seconds = SortOptions(phases).phases, checked_times(times, len(model.weights))
    clock, frames = np.unique(
        _USUAL_STEP * np.arange(len(model.weights)) if seconds is None else seconds, return_index=True
    )
    weights = model.weights[frames]
    period = breathing_period(clock, weights[:, 0])
    if len(peaks := inhale_peaks(clock, weights[:, 0], period)) < 2:
        raise RespMotionError(f"Found {len(peaks)} peaks of breathing in the model's weights. Expected 2 or more.")
    fitted = np.linalg.lstsq(_waves(phases_at(clock, peaks, period)), weights, rcond=1e-2)[0]
    steps = np.arange(count) / count
    timing = Timing() if seconds is None else Timing(period * steps, None, UNKNOWN)
    return _volumes(model, _waves(steps) @ fitted, grid, timing)


def _waves(phases: Array) -> Array:
    angles = 2 * np.pi * np.outer(phases, np.arange(_HARMONICS + 1))
    return np.c_[np.cos(angles), np.sin(angles[:, 1:])]


def _volumes(model: MotionModel, weights: Array, grid: Grid | None, timing: Timing) -> Series:
    source, anatomy = (
        Grid.of(model.reference),
        voxels_of(model.reference),
    )
    target = grid or source
    require_overlap("The grid", target, source)

    splits = np.maximum(
        np.round(np.linalg.norm(source.point_to_index[:3, :3] @ target.index_to_point[:3, :3], axis=0)), 1
    ).astype(int)
    fine = target.resized(splits * target.size)  # a thick voxel is the mean of what it holds

    def volume(index: int) -> Array:
        back = model.deformation(weights[index]).inverse
        voxels = warp(anatomy, source, fine, back.field, back.grid)
        return voxels.reshape(np.c_[target.shape, splits[::-1]].ravel()).mean(axis=(1, 3, 5))

    return Series.on_demand(lambda index: target.image(volume(index)), len(weights), *timing)
