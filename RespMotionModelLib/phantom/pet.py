"""PET frames of the phantom, as reconstructed images with blur and noise."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.grid import Grid
from ..core.images import voxels_of
from ..core.kernels.filters import smooth
from ..core.series import Series
from .thorax import Phantom

PET_GRID = Grid((100, 64, 87), (4.0, 4.0, 2.0), (-198.0, -126.0, -116.0))
"""Voxels of the navigator paper's size, over the diaphragm."""

_FWHM = 5.0  # mm
_MOMENTS_A_FRAME = 3


def pet_frames(
    phantom: Phantom, starts: ArrayLike, duration: float, *, counts: float | None = 1e6, seed: int = 0
) -> Series:
    """Simulate reconstructed PET frames, with the motion during each, blur and Poisson noise.

    Args:
        phantom: The patient.
        starts: When each frame begins, in seconds.
        duration: How many seconds each lasts; 0 freezes the motion.
        counts: The expected number of events in each frame, which sets the noise. None gives no noise.
        seed: Sets the noise.

    Returns:
        Frames of relative activity on `PET_GRID`, each made on demand.

    Raises:
        RespMotionError: If there are no starts, or one is not finite.
    """
    times = np.asarray(starts, float)

    def frame(index: int) -> sitk.Image:
        moments = times[index] + duration * (np.arange(_MOMENTS_A_FRAME) + 0.5) / _MOMENTS_A_FRAME
        activity = np.mean(
            [voxels_of(phantom.image(moment, grid=PET_GRID, contrast="pet")) for moment in moments], axis=0
        )
        if counts is not None:
            rate = counts / activity.sum()
            activity = np.random.default_rng([seed, index]).poisson(rate * activity) / rate
        return PET_GRID.image(smooth(activity, _FWHM / 2.355 / np.array(PET_GRID.spacing[::-1])))

    return Series.on_demand(frame, len(times), times, durations=np.full(len(times), duration) if duration > 0 else None)
