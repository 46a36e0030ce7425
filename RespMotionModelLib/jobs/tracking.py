"""Tracking a whole series of slices."""

from typing import Any

import numpy as np

from ..breathing.trace import Trace
from ..core.grid import Grid
from ..core.progress import Progress
from ..core.series import Series, checked_frame
from ..core.targets import Labels, Target
from ..errors import RespMotionError
from ..model.motion_model import MotionModel
from ..options import TargetOptions, TrackOptions
from ..tracking.prediction import Predictor
from ..tracking.track import Track
from .following import Following
from .outlines import Outline
from .trace_tracking import track_trace


def track(
    model: MotionModel,
    slices: Series | Trace,
    *,
    target: Target | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Track:
    """Fit the model to each slice in turn.

    Args:
        model: The patient's motion model.
        slices: The navigator's frames in order: slices, or a few widely spaced planes. A breathing trace in their
            place goes to `track_trace`, with its options.
        target: A point or (n, 3) points in LPS mm, or labels. The track follows it, on its own where a slice shows it.
        progress: Called with the fraction done and a message. Return False to cancel.
        **options: `drawn_on` and `label`, as for `MotionModel.target_points`; `drift`, `rule` and `tolerance`, as for
            `MotionModel.tracker`; `margin`, `most_outside`, `predict_ms` and `stale`, as for `LiveSession`;
            and `slice`, the only plane of each frame to use, counted from 0.

    Returns:
        A row of estimates for each frame.

    Raises:
        RespMotionError: If the frames are volumes and no `slice` is given, `Tracker.update` refuses a slice,
            `MotionModel.target_points` refuses the target, `drawn_on` or `label` comes without one, or an option is out
            of range.
        Cancelled: If `progress` returns False.
    """
    if isinstance(slices, Trace):
        return track_trace(model, slices, target=target, progress=progress, **options)
    chosen = TrackOptions(**options)
    following = Following(model, target, chosen, Predictor(chosen.predict_ms / 1000))
    following.require_target_to_predict()
    if chosen.slice is not None:
        slices = _one_plane(slices, chosen.slice)
    elif slices.grid.gap_axis is None:
        raise RespMotionError(
            f"The frames are volumes of {slices.grid}. Give slices, or pick one of each with --slice."
        )
    estimates = following.tracker.track(slices, progress=progress)
    return following.gated(Track.of(estimates, following.points), estimates)


def target_outlines(model: MotionModel, track: Track, slices: Series, target: Labels, **options: Any) -> Series:
    """Find the target in each slice of a track.

    Args:
        model: The model that was tracked with.
        track: Its track, of this target.
        slices: The slices that were tracked.
        target: The target's label image, or masks by name.
        **options: `drawn_on` and `label`, as for `MotionModel.target_points`.

    Returns:
        A label image for each slice, on its grid: 1 where the middle of the slice passes through the target.

    Raises:
        RespMotionError: If the target is points or is refused by `MotionModel.target_points`, or the track does not
            have a row for each slice or the model's modes.
    """
    if len(track) != len(slices):
        raise RespMotionError(f"Found {len(track)} rows for {len(slices)} slices. Expected the track of these slices.")
    outline, states = Outline(model, target, TargetOptions(**options)), track.states(model.mode_count)
    shifts = np.zeros((len(track), 3)) if track.shifts is None else track.shifts
    return Series.on_demand(
        lambda n: outline.in_slice(states[n], shifts[n], Grid.of(slices[n])), len(slices), *slices.timing
    )


def _one_plane(series: Series, index: int) -> Series:
    axis = 2 if series.grid.gap_axis is None else series.grid.gap_axis
    index = checked_frame(index, series.grid.size[axis], "slice")
    cut = tuple(slice(index, index + 1) if other == axis else slice(None) for other in range(3))
    return Series.on_demand(lambda frame: series[frame][cut], len(series), *series.timing)
