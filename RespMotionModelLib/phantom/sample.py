"""The sample data of each task."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..breathing.trace import Trace
from ..core.grid import Grid
from ..core.progress import Progress
from ..core.series import Series
from .acquisitions import STACK, multi_slice_cine
from .anatomy import LESION_CENTRE
from .belt import first_trace, later_trace
from .breathing import Breathing, PatternName
from .pet import pet_frames, pet_gates
from .sweeps import sagittal_sweeps
from .thorax import Phantom

_SIZE = (120, 49, 133)
_VOLUME_TIMES = 0.9 * np.arange(16)
_SLICE_STEP = 0.2  # seconds
CALM_TIMES = 19.1 + _SLICE_STEP * np.arange(56)
"""Of the slices before the deep breath: three whole breaths."""
_DEEP_TIMES = _SLICE_STEP * np.arange(28)
_PET_FRAME = 0.6  # seconds
_CT_GRID = STACK.resized((160, 160, 60))
_CINE_GRID = STACK.resized((160, 160, 30))
_SWEPT_GRID = Grid((26, 96, 144), (10.0, 2.5, 2.5), (-125.0, -122.75, -200.0))


class Part(NamedTuple):
    """One node of a sample: what it is for, its name, and how to make it."""

    role: str
    name: str
    make: Callable[[Progress | None], Series | sitk.Image | Trace]


def sample_phantom(pattern: PatternName = "normal") -> Phantom:
    return Phantom(_SIZE, breathing=Breathing(pattern))


def _volumes(progress: Progress | None) -> Series:
    return sample_phantom().series(_VOLUME_TIMES).loaded(progress)


def _slices(progress: Progress | None) -> Series:
    """Calm breaths, and then one that is deeper than any in the volumes, so that the alarm has cause to sound."""
    moments = (sample_phantom(), CALM_TIMES), (sample_phantom("deep"), _DEEP_TIMES)
    parts = [
        each.series(times, grid=each.plane(thickness=6).coarsened(2), contrast="navigator") for each, times in moments
    ]
    images = [image for part in parts for image in part.loaded(progress)]
    return Series(images, CALM_TIMES[0] + _SLICE_STEP * np.arange(len(images)))


def _lesion(_progress: Progress | None) -> sitk.Image:
    return sample_phantom().mask(
        "lesion", 0.0, grid=Grid((32, 32, 32), (1, 1, 1), tuple(np.subtract(LESION_CENTRE, 15.5)))
    )


def _pet(progress: Progress | None) -> Series:
    starts = np.arange(CALM_TIMES[0], CALM_TIMES[-1], _PET_FRAME)
    return pet_frames(sample_phantom(), starts, _PET_FRAME).loaded(progress)


def _gates(progress: Progress | None) -> Series:
    return pet_gates(sample_phantom()).loaded(progress)


def _ct(progress: Progress | None) -> Series:
    phantom = sample_phantom("regular")
    return phantom.series(phantom.breathing.period * np.arange(10) / 10, grid=_CT_GRID, contrast="ct").loaded(progress)


def _cine(progress: Progress | None) -> Series:
    return multi_slice_cine(Phantom(_SIZE, breathing=Breathing("irregular", duration=180)), _CINE_GRID).loaded(progress)


def _sweeps(progress: Progress | None) -> Series:
    return sagittal_sweeps(sample_phantom("irregular"), _SWEPT_GRID, 8).loaded(progress)


_TARGET = Part("target", "Phantom lesion", _lesion)
_TRACKING = (Part("volumes", "Phantom volumes", _volumes), Part("slices", "Phantom slices", _slices), _TARGET)

SAMPLES = {
    "tracking": _TRACKING,
    "synthesis": (Part("images", "Phantom cine", _cine),),
    "planning": (Part("volumes", "Phantom 4D-CT", _ct), _TARGET),
    "pet": (*_TRACKING, Part("pet", "Phantom PET", _pet)),
    "slices": (Part("images", "Phantom sweeps", _sweeps),),
    "belt": (
        _TRACKING[0],
        Part("trace", "Phantom belt", lambda _: first_trace(sample_phantom().breathing)),
        Part("later_trace", "Phantom belt, later", lambda _: later_trace(sample_phantom().breathing)),
        _TARGET,
    ),
    "gates": (Part("volumes", "Phantom 4D-CT", _ct), Part("gates", "Phantom gated PET", _gates), _TARGET),
}
