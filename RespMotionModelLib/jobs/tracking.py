"""Tracking a whole series of slices."""

from typing import Any

from ..core.grid import Array
from ..core.progress import Progress
from ..core.series import Series, checked_frame
from ..core.targets import Target
from ..errors import RespMotionError
from ..model.motion_model import MotionModel
from ..options import LiveOptions, TrackOptions
from ..tracking.track import Track
from ..tracking.tracker import Tracker


def track(
    model: MotionModel,
    slices: Series,
    *,
    target: Target | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Track:
    """Fit the model to each slice in turn.

    Args:
        model: The patient's motion model.
        slices: The navigator's frames in order: slices, or a few widely spaced planes.
        target: A point or (n, 3) points in LPS mm, or labels. The fit favours it, and the track follows its centre.
        progress: Called with the fraction done and a message. Return False to cancel.
        **options: `drawn_on` and `label`, as for `MotionModel.target_points`; `drift`, `rule` and `tolerance`, as for
            `MotionModel.tracker`; and `slice`, the only plane of each frame to use, counted from 0.

    Returns:
        A row of estimates for each frame.

    Raises:
        RespMotionError: If the frames are volumes and no `slice` is given, `Tracker.update` refuses a slice,
            `MotionModel.target_points` refuses the target, `drawn_on` or `label` comes without one, or an option is out
            of range.
        Cancelled: If `progress` returns False.
    """
    chosen = TrackOptions(**options)
    tracker, points = tracker_for(model, target, chosen)
    if chosen.slice is not None:
        slices = _one_plane(slices, chosen.slice)
    elif slices.grid.plane_axis is None:
        raise RespMotionError(
            f"The frames are volumes of {slices.grid}. Give slices, or pick one of each with --slice."
        )
    return Track.of(tracker.track(slices, progress=progress), points)


def tracker_for(
    model: MotionModel, target: Target | None, options: TrackOptions | LiveOptions
) -> tuple[Tracker, Array | None]:
    """A tracker with these options, and the points of the reference that stand for its target."""
    options.require_target(target)
    points = None if target is None else model.target_points(target, options.drawn_on, options.label)
    return Tracker(model.reference, model.basis, points, options), points


def _one_plane(series: Series, index: int) -> Series:
    axis = 2 if series.grid.plane_axis is None else series.grid.plane_axis
    index = checked_frame(index, series.grid.size[axis], "slice")
    cut = tuple(slice(index, index + 1) if other == axis else slice(None) for other in range(3))
    return Series.on_demand(lambda frame: series[frame][cut], len(series), *series.timing)
