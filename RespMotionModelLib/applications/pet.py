"""Motion correction of reconstructed PET frames (King et al., 2012, section 3.4)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.clock import offset_between
from ..core.deformation import Deformation
from ..core.grid import Array, Grid, require_overlap
from ..core.images import voxels_of
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import spline_coefficients, warp
from ..core.on_demand import OnDemand
from ..core.progress import Progress, reporting
from ..core.series import Series, as_series
from ..errors import RespMotionError
from ..model.motion_model import MotionModel
from ..options import PetOptions
from ..tracking.replay import deformations_of
from ..tracking.track import Track

_STEPS_A_FRAME = 16
_FARTHEST_SLICE = 1.0  # seconds from any moment of a PET frame


def correct_pet(
    frames: Series | Iterable[sitk.Image],
    deformations: Sequence[Deformation],
    durations: ArrayLike | None = None,
    *,
    progress: Progress | None = None,
) -> sitk.Image:
    """Bring each PET frame back to the reference, and average by duration.

    Where tissue has left the field of view, that frame does not count. Interpolation is by a cubic spline, which keeps
    a small lesion's peak. Frames without negative values give an image without them.

    Args:
        frames: Reconstructed frames of activity concentration, on one grid.
        deformations: One for each frame, from the reference to it.
        durations: In seconds, one for all frames or one for each. None takes the series' own, or else equal ones.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The activity in the reference state: float32, on the PET grid, in the frames' unit.

    Raises:
        RespMotionError: If there is not a deformation and a positive duration for each frame, or the frames are not
            finite, not on one grid, or wholly outside the motion.
        Cancelled: If `progress` returns False.
    """
    series = as_series(frames)
    if len(deformations) != len(series) or not isinstance(deformations[0], Deformation):
        raise RespMotionError(
            f"Expected one Deformation for each of the {len(series)} PET frames, and found {len(deformations)} items."
        )
    grid, seconds = series.grid, checked_durations(series.durations if durations is None else durations, len(series))
    require_overlap("The PET", grid, deformations[0].grid)
    view, around = np.pad(np.ones(grid.shape, np.float32), 1), grid.padded()

    def brought_back(index: int) -> tuple[Array, Array, float]:
        deformation, voxels = deformations[index], voxels_of(series.checked(index), f"PET frame {index}")
        seen = warp(view, around, grid, deformation.field, deformation.grid)
        moved = warp(spline_coefficients(voxels), grid, grid, deformation.field, deformation.grid, order=3)
        return moved, seconds[index] * (seen + 1e-6), float(voxels.min())

    (total, weights), floor = np.zeros((2, *grid.shape)), 0.0
    for voxels, weight, least in reporting(
        map_threaded(brought_back, range(len(series))), len(series), progress, "Correcting PET"
    ):
        total += weight * voxels
        weights += weight
        floor = min(floor, least)
    return grid.image(np.maximum(total / weights, floor).astype(np.float32))


def checked_durations(durations: ArrayLike | None, count: int) -> Array:
    seconds = np.ravel(np.asarray(1.0 if durations is None else durations, float))
    if len(seconds) not in (1, count) or not np.all(np.isfinite(seconds) & (seconds > 0)):
        raise RespMotionError(
            f"Expected a positive duration for each of the {count} frames, and found {seconds.tolist()}."
        )
    return np.broadcast_to(seconds, count)


def move_attenuation(attenuation: sitk.Image, deformations: Sequence[Deformation]) -> Series:
    """Move an attenuation map to each frame, with linear interpolation.

    Args:
        attenuation: The map of the reference state, in any unit and on any grid.
        deformations: One for each frame, from the reference to it.

    Returns:
        The map as it is in each frame, in the same unit and on the same grid. Each is made on demand.

    Raises:
        RespMotionError: If the map is not a 3-D image, or lies wholly outside the motion.
    """
    require_overlap("The attenuation map", Grid.of(attenuation), deformations[0].grid)
    return Series.on_demand(
        lambda index: deformations[index].to_frame(attenuation, interpolation="linear"), len(deformations)
    )


@dataclass(frozen=True, eq=False)
class MatchedFrames:
    """PET frames with the mean motion during each. `match_pet` makes these.

    Attributes:
        frames: The PET frames.
        deformations: For each frame, from the reference to the mean state during it.
        durations: Each frame's length in seconds.
        applicable: A Boolean for each frame: False where the alarm sounded during it.
        offset: The seconds that were added to the frames' times to get the navigator's.
    """

    frames: Series
    deformations: Sequence[Deformation]
    durations: Array
    applicable: Array
    offset: float

    def attenuation(self, attenuation: sitk.Image) -> Series:
        """Move an attenuation map to each frame.

        Args:
            attenuation: The map of the reference state, in any unit and on any grid.

        Returns:
            The map as it is in each frame, with the frames' timing.

        Raises:
            RespMotionError: If the map is not a 3-D image, or lies wholly outside the motion.
        """
        return Series.on_demand(
            move_attenuation(attenuation, self.deformations).__getitem__, len(self.frames), *self.frames.timing
        )

    def corrected(self, *, progress: Progress | None = None) -> sitk.Image:
        """Correct and average the frames during which the model was applicable.

        Args:
            progress: Called with the fraction done and a message. Return False to cancel.

        Returns:
            The activity in the reference state: float32, on the PET grid, in the frames' unit.

        Raises:
            RespMotionError: If the model was applicable during no frame, or `correct_pet` refuses the frames.
            Cancelled: If `progress` returns False.
        """
        kept = np.flatnonzero(self.applicable).tolist()
        if not kept:
            raise RespMotionError("The model was not applicable during any PET frame. Update it, and track again.")
        deformations = OnDemand(lambda index: self.deformations[kept[index]], len(kept))
        return correct_pet(self.frames.select(kept), deformations, self.durations[kept], progress=progress)


def match_pet(
    frames: Series,
    model: MotionModel,
    track: Track | Mapping[str, Array],
    *,
    durations: ArrayLike | None = None,
    offset: float | None = None,
) -> MatchedFrames:
    """Find each PET frame's motion in a track, by time.

    Args:
        frames: The PET frames, whose times say when each starts.
        model: The model that the navigator was tracked with.
        track: The navigator's track during the PET, or its table.
        durations: In seconds, one for all frames or one for each. None takes the series' own, or else each frame lasts
            until the next one starts.
        offset: The seconds to add to the PET's times to get the navigator's. None takes it from the two clocks' starts;
            it is required where those cannot be related.

    Returns:
        The frames, with the mean deformation during each, and whether the model was applicable.

    Raises:
        RespMotionError: If the frames or the track have no times, the offset is needed, a part of a frame has no slice
            near it in time, the durations do not fit the frames, or the track lacks a column or the model's number of
            weights.
    """
    offset, track = PetOptions(offset, durations).offset, track if isinstance(track, Track) else Track.from_table(track)  # type: ignore[arg-type]
    if frames.times is None or track.times is None:
        raise RespMotionError(
            f"The {'PET frames' if frames.times is None else 'slices'} have no times to match by. "
            "Give their --frame-time."
        )
    offset = offset_between(frames.start, track.start) if offset is None else offset
    if np.isnan(offset):
        raise RespMotionError(
            "The files do not say how the PET's clock relates to the navigator's. Give the seconds to add to the "
            "PET's times, 0 if both began together: --offset, offset=, or Offset in the panel."
        )
    if durations is None:
        gaps = np.diff(frames.times)
        durations = frames.durations if frames.durations is not None else np.r_[gaps, gaps[-1:]]
    seconds, order = checked_durations(durations, len(frames)), np.argsort(track.times)
    moments = (frames.times + offset)[:, None] + np.outer(seconds, (np.arange(_STEPS_A_FRAME) + 0.5) / _STEPS_A_FRAME)
    times = track.times[order]
    nearest = np.round(np.interp(moments, times, np.arange(len(times)))).astype(int)
    if np.any(missed := np.abs(times[nearest] - moments) > _FARTHEST_SLICE):
        raise RespMotionError(
            f"The navigator runs from {times[0]:.1f} to {times[-1]:.1f} s, with no slice near "
            f"{moments[missed][0]:.1f} s, in PET frame {np.argwhere(missed)[0, 0]}. "
            "Give the offset between the two clocks, or leave that frame out."
        )
    deformations = deformations_of(
        track, model.basis, lambda column: np.interp(moments, times, column[order]).mean(axis=1)
    )
    return MatchedFrames(frames, deformations, seconds, track.applicable[order][nearest].all(axis=1), offset)
