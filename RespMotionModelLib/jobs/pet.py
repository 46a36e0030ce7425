"""Correcting PET frames by a track."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..applications.pet import match_pet
from ..core.grid import Array
from ..core.progress import Progress, portion
from ..core.series import Series
from ..model.motion_model import MotionModel
from ..tracking.track import Track


@dataclass(frozen=True, eq=False)
class PetCorrection:
    """The result of `correct_pet_by_track`.

    Attributes:
        image: The corrected image in the reference state: float32, on the PET grid, in the frames' unit.
        used: The indices of the frames that were averaged.
        left_out: The indices of those during which the alarm sounded.
        offset: The seconds that were added to the PET's times to get the navigator's.
        attenuation: A map for every frame, if one was given.
    """

    image: sitk.Image
    used: Array
    left_out: Array
    offset: float
    attenuation: Series | None


def correct_pet_by_track(
    frames: Series,
    model: MotionModel,
    track: Track | Mapping[str, Array],
    *,
    attenuation: sitk.Image | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> PetCorrection:
    """Correct PET for breathing: `match_pet`, then the average of the frames without an alarm.

    Args:
        frames: Reconstructed PET frames of activity concentration, with times.
        model: The model that the navigator was tracked with.
        track: The navigator's track during the PET, or its table.
        attenuation: An attenuation map of the reference state, to be moved to each frame.
        progress: Called with the fraction done and a message. Return False to cancel.
        **options: `durations` and `offset`, in seconds, as for `match_pet`.

    Returns:
        The corrected image, the frames that went into it, and any attenuation maps.

    Raises:
        RespMotionError: If `match_pet` cannot match the frames, the alarm sounded during all of them, they are not
            finite or not on one grid, or they or the map lie wholly outside the model.
        Cancelled: If `progress` returns False.
    """
    matched, share = match_pet(frames, model, track, **options), 1 if attenuation is None else 0.4
    maps = None if attenuation is None else matched.attenuation(attenuation)
    image = matched.corrected(progress=portion(progress, 0, share))
    used, left_out = np.flatnonzero(matched.applicable), np.flatnonzero(~matched.applicable)
    return PetCorrection(image, used, left_out, matched.offset, maps and maps.loaded(portion(progress, share, 1)))
