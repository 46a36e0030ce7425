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
    """The corrected `image`, the frames `used`, those `left_out` by the alarm, and the clocks' `offset` in seconds.

    `attenuation` has a map for every frame, if one was given.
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
    """`match_pet`, then the average of the frames without an alarm. `options` are those of `PetOptions`."""
    matched, share = match_pet(frames, model, track, **options), 1 if attenuation is None else 0.4
    maps = None if attenuation is None else matched.attenuation(attenuation)
    image = matched.corrected(progress=portion(progress, 0, share))
    used, left_out = np.flatnonzero(matched.applicable), np.flatnonzero(~matched.applicable)
    return PetCorrection(image, used, left_out, matched.offset, maps and maps.loaded(portion(progress, share, 1)))
