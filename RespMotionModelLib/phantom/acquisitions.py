"""How scanners see the phantom a slice or a slab at a time."""

from typing import Protocol

import numpy as np
import SimpleITK as sitk

from ..core.grid import Grid
from ..core.series import Series
from .breathing import Breathing
from .thorax import Phantom

STACK = Grid((256, 256, 30), (1.5, 1.5, 5.0), (-191.25, -191.25, -102.5))
"""Thirty axial slices across the diaphragm."""

_PAUSE = 0.13  # seconds between positions


class Subject(Protocol):
    def image(self, time: float, *, grid: Grid) -> sitk.Image: ...


def multi_slice_cine(subject: Subject, grid: Grid = STACK, *, frames: int = 32, rate: float = 3.0) -> Series:
    """Simulate a cine at each position of a stack in turn, as `sort_slices` takes it.

    Args:
        subject: A `Phantom`, or anything else with its `image(time, grid=)`.
        grid: The stack. Each k is a position.
        frames: How many slices to acquire at each position. The first two are brighter.
        rate: Slices a second.

    Returns:
        The single slices in the order of acquisition, with their times in seconds. Each is made on demand.

    Raises:
        RespMotionError: If `frames` is 0.
    """
    times = np.arange(frames * grid.size[2]) / rate + _PAUSE * np.arange(grid.size[2]).repeat(frames)

    def frame(index: int) -> sitk.Image:
        position, number = divmod(index, frames)
        image = subject.image(times[index], grid=grid.slice_at(2, position))
        if number >= 2:
            return image
        return sitk.Cast(sitk.Cast(image, sitk.sitkFloat32) * (1 + 0.4 * (2 - number)), image.GetPixelID())

    return Series.on_demand(frame, len(times), times)


def stitched_phases(
    grid: Grid = STACK,
    *,
    phases: int = 10,
    slab: int = 3,
    wrong: float = 0.4,
    same_breath: bool = False,
    seed: int = 0,
    noise: float = 1.0,
) -> tuple[Series, Phantom]:
    """Simulate the sorted phases of one regular breath from end-exhale on, with artefacts.

    Args:
        grid: The volumes' grid, with the slices across k.
        phases: How many evenly spaced phases to make.
        slab: The number of slices in a slab.
        wrong: The share of the slabs that come from a breath half as deep or half as deep again.
        same_breath: Whether all phases of a slab come from one breath, as in cine 4D-CT.
        seed: Sets the vessels, the noise and which slabs are wrong.
        noise: A factor on the noise; 0 turns it off.

    Returns:
        The phases, and the phantom that shows the breath without artefacts.
    """
    patients = [Phantom(breathing=Breathing("regular", scale=scale), seed=seed, noise=noise) for scale in (1, 0.5, 1.5)]
    random, slabs = np.random.default_rng([seed, 3]), -(-grid.size[2] // slab)
    draws = np.array([random.permutation(slabs) for _ in range(phases)])
    breaths = np.where(draws < round(wrong * slabs), random.integers(1, 3, draws.shape), 0)
    times = patients[0].breathing.period * np.arange(phases) / phases

    def frame(index: int) -> sitk.Image:
        sources = breaths[0 if same_breath else index].repeat(slab)
        planes = [patients[sources[k]].image(times[index], grid=grid.slice_at(2, k)) for k in range(grid.size[2])]
        return grid.image(np.concatenate([sitk.GetArrayViewFromImage(plane) for plane in planes]))

    return Series.on_demand(frame, phases, times), patients[0]
