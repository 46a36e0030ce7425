"""PET frames of the phantom, as reconstructed images with blur and noise."""

from typing import get_args

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.grid import Array, Grid
from ..core.images import voxels_of
from ..core.kernels.filters import smooth
from ..core.series import Series
from ..errors import require_choice
from ..options.pet import Extreme, Gating
from .thorax import Phantom

PET_GRID = Grid((100, 64, 87), (4.0, 4.0, 2.0), (-198.0, -126.0, -116.0))
"""Voxels of the navigator paper's size, over the diaphragm."""

_FWHM = 5.0  # mm
_MOMENTS_A_FRAME = 3
_BREATHS, _MOMENTS_A_GATE = 10, 5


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
        return _scan(phantom, moments, PET_GRID, counts, [seed, index])

    return Series.on_demand(frame, len(times), times, durations=np.full(len(times), duration) if duration > 0 else None)


def pet_gates(
    phantom: Phantom,
    gates: int = 6,
    *,
    gating: Gating = "phase",
    first_gate: Extreme = "inhale",
    counts: float | None = 2e7,
    grid: Grid = PET_GRID,
    seed: int = 0,
) -> Series:
    """Simulate a gated PET of the phantom's first ten breaths, sorted by the true breathing.

    Args:
        phantom: The patient.
        gates: How many gates to make.
        gating: "phase", "amplitude" for depths of equal width, or "equal-counts" for depths of equal duration.
        first_gate: "inhale" or "exhale": the end of the breath at which gate 0 starts.
        counts: The expected number of events in all gates together, which sets the noise. None gives no noise.
        grid: The gates' grid.
        seed: Sets the noise.

    Returns:
        Gates of relative activity, with their durations in seconds and no times. Each is made on demand.

    Raises:
        RespMotionError: If the gating or the first gate is unknown.
    """
    require_choice("gating", gating, get_args(Gating))
    require_choice("first gate", first_gate, get_args(Extreme))
    times, step = np.linspace(0, _BREATHS * phantom.breathing.period, 6000, endpoint=False, retstep=True)
    if gating == "phase":
        signal = (phantom.breathing.phase(times) + 0.5 * (first_gate == "inhale")) % 1
    else:
        signal = phantom.breathing.depth(times) * (-1 if first_gate == "inhale" else 1)
    order, signal = np.argsort(signal), np.sort(signal)
    levels = np.linspace(signal[0], signal[-1], gates + 1)[1:-1]
    members = np.array_split(times[order], gates if gating == "equal-counts" else np.searchsorted(signal, levels))
    durations = step * np.array([len(each) for each in members])

    def gate(index: int) -> sitk.Image:
        picks = (len(members[index]) * (np.arange(_MOMENTS_A_GATE) + 0.5) / _MOMENTS_A_GATE).astype(int)
        events = None if counts is None else counts * durations[index] / durations.sum()
        return _scan(phantom, members[index][picks], grid, events, [seed, index])

    return Series.on_demand(gate, gates, durations=durations)


def _scan(phantom: Phantom, moments: Array, grid: Grid, counts: float | None, seed: list[int]) -> sitk.Image:
    activity = np.mean([voxels_of(phantom.image(moment, grid=grid, contrast="pet")) for moment in moments], axis=0)
    if counts is not None:
        rate = counts / activity.sum()
        activity = np.random.default_rng(seed).poisson(rate * activity) / rate
    return grid.image(smooth(activity, _FWHM / 2.355 / np.array(grid.spacing[::-1])))
