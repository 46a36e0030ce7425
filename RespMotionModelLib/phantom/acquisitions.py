"""How scanners see the phantom a slice or a slab at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, Protocol, get_args

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.series import Series
from ..errors import require_choice
from .breathing import Breathing
from .thorax import Phantom

STACK = Grid((256, 256, 30), (1.5, 1.5, 5.0), (-191.25, -191.25, -102.5))
"""Thirty axial slices across the diaphragm."""

Artefact = Literal["depth", "phase", "baseline", "missing", "blank"]

_BASELINE = 6.0  # mm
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
    artefact: Artefact = "depth",
    same_breath: bool = False,
    seed: int = 0,
    noise: float = 1.0,
) -> tuple[Series, Phantom]:
    """Simulate the sorted phases of one regular breath from end-exhale on, with artefacts.

    Args:
        grid: The volumes' grid, with the slices across k.
        phases: How many evenly spaced phases to make.
        slab: The number of slices in a slab.
        wrong: The share of the slabs that are wrong.
        artefact: What is wrong with them. "depth": they come from a breath half as deep or half as deep again. "phase":
            they are a fifth of a breath early or late. "baseline": the anatomy lies 6 mm higher or lower. "missing":
            their bin was empty, so they are interpolated between the slices around them. "blank": they are
            left as air.
        same_breath: Whether all phases of a slab come from one breath, as in cine 4D-CT.
        seed: Sets the vessels, the noise and which slabs are wrong.
        noise: A factor on the noise; 0 turns it off.

    Returns:
        The phases, and the phantom that shows the breath without artefacts.

    Raises:
        RespMotionError: If the artefact is unknown.
    """
    require_choice("artefact", artefact, get_args(Artefact))
    patients = {
        depth: Phantom(breathing=Breathing("regular", scale=depth), seed=seed, noise=noise) for depth in (1, 0.5, 1.5)
    }
    period = patients[1].breathing.period

    def scan(place: float, depth: float, plane: Grid) -> Array:
        return sitk.GetArrayFromImage(patients[depth].image(period * place, grid=plane))

    faults = wrong_slices(grid.size[2], phases, slab, wrong, seed)
    series = Series.on_demand(
        lambda phase: stitched(scan, grid, phase / phases, faults[0 if same_breath else phase], artefact),
        phases,
        period * np.arange(phases) / phases,
    )
    return series, patients[1]


def wrong_slices(slices: int, phases: int, slab: int, share: float, seed: int) -> Array:
    """[phase, slice]: 0 where a slab is right, and -1 or 1 for the direction in which it is wrong."""
    random, slabs = np.random.default_rng([seed, 3]), -(-slices // slab)
    draws = np.array([random.permutation(slabs) for _ in range(phases)])
    signs = np.where(draws < round(share * slabs), 2 * random.integers(1, 3, draws.shape) - 3, 0)
    return signs.repeat(slab, axis=1)[:, :slices]


def stitched(
    scan: Callable[[float, float, Grid], Array], grid: Grid, place: float, faults: Array, artefact: Artefact
) -> sitk.Image:
    """One phase, at a `place` in the cycle from 0 to 1. `scan(place, depth, plane)` gives a slice of any breath."""

    def plane(k: int) -> Array:
        where, sign = grid.slice_at(2, k), int(faults[k])
        if artefact == "baseline":
            where = replace(where, origin=tuple(np.add(where.origin, (0, 0, sign * _BASELINE))))
        return scan((place + 0.2 * sign * (artefact == "phase")) % 1, 1 + 0.5 * sign * (artefact == "depth"), where)

    voxels = np.concatenate([plane(k) for k in range(grid.size[2])])
    if artefact == "missing" and len(present := np.flatnonzero(faults == 0)):
        mixes = np.array([np.interp(np.arange(len(voxels)), present, each) for each in np.eye(len(present))])
        voxels = np.tensordot(mixes.T, voxels[present], 1).astype(voxels.dtype)
    if artefact == "blank":
        voxels[faults != 0] = voxels.min()
    return grid.image(voxels)
