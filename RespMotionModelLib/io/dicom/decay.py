"""Bringing PET frames to one basis, so that they can be averaged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pydicom

from ...core.clock import DAY, Timing
from ...core.grid import Array
from ...errors import RespMotionError
from .clocks import moment
from .slices import Slice

_SUV_UNITS = ("GML", "CM2ML")


class Basis(NamedTuple):
    """What to multiply each frame by, and what the values then are."""

    factors: Array
    words: str = ""
    are_rates: bool = False
    """Whether counts were divided by the duration."""
    corrected_to: float | None = None
    """The time of day to which decay is corrected, in seconds, if that is the start of the scan."""


def pet_factors(frames: Sequence[Sequence[Slice]], timing: Timing) -> tuple[Array, str]:
    """What to multiply each frame by, and that in words."""
    return pet_basis(frames, timing)[:2]


def pet_basis(frames: Sequence[Sequence[Slice]], timing: Timing) -> Basis:
    """A frame's values hold at one moment: the injection (ADMIN), its scan's start (START), or its own middle (NONE).

    Where those differ, all are brought to the first frame's start by 2^(elapsed / half-life). Counts become rates.
    SUV needs neither, and nor do counts that come with Philips' factor to SUV.
    """
    firsts, factors, words = [frame[0] for frame in frames], np.ones(len(frames)), []
    tags, to_suv = firsts[0].tags, np.array([image.number("PhilipsSUVScale") for image in firsts], float)
    if tags.get("Units") in _SUV_UNITS:
        return Basis(factors)
    if tags.get("Units") == "CNTS" and np.all(to_suv > 0):
        return Basis(to_suv / to_suv[0], "the frames were brought to the first one's SUV scale" * bool(np.ptp(to_suv)))
    are_rates = False
    if tags.get("Units") == "CNTS" and timing.durations is not None and np.ptp(timing.durations) > 0:
        factors, words, are_rates = 1 / timing.durations, ["counts were divided by each frame's duration"], True
    if tags.get("DecayCorrection") == "NONE" or tags.get("DecayCorrected") == "NO":
        lasting = 0 if timing.durations is None else timing.durations
        elapsed = np.zeros(1) if timing.times is None else timing.times + lasting / 2
        origin = timing.start if np.ptp(elapsed) > 0 else None
    else:
        is_start = tags.get("DecayCorrection") == "START"
        moments = (
            _scan_starts(frames) if is_start else np.array([moment(each, "DecayCorrection") for each in firsts], float)
        )
        elapsed, origin = seconds_after(moments, moments[0]), float(moments[0] % DAY) if is_start else None
    if np.ptp(elapsed) > 0:
        factors = factors * 2 ** (elapsed / half_life(firsts[0]))
        words.append("the frames were corrected for decay to the start of the first")
    return Basis(factors, "; ".join(words), are_rates, origin)


def seconds_after(moments: Array | float, origin: float) -> Array:
    """By the time of day alone, across midnight too."""
    return (np.subtract(moments, origin) + DAY / 2) % DAY - DAY / 2


def _scan_starts(frames: Sequence[Sequence[Slice]]) -> Array:
    """Each frame's SeriesTime. One after the first acquisition is the reconstruction's, and gives way to that."""
    stated = np.array([moment(frame[0], "Series") for frame in frames], float)
    leads = np.array([min(map(acquisition_lead, frame)) for frame in frames])
    return stated + [leads[stated == each].min(initial=0) for each in stated]


def acquisition_lead(image: Slice) -> float:
    """The seconds from its SeriesTime to its acquisition, if that came first; else 0."""
    acquired, stated = moment(image, "Acquisition"), moment(image, "Series")
    if acquired is None or stated is None:
        return 0.0
    are_dated = "AcquisitionDate" in image.tags and "SeriesDate" in image.tags
    return min(acquired - stated if are_dated else float(seconds_after(acquired, stated)), 0.0)


def half_life(image: Slice) -> float:
    dataset = pydicom.dcmread(image.path, stop_before_pixels=True, force=True)
    for tracer in dataset.get("RadiopharmaceuticalInformationSequence", []):
        if seconds := float(tracer.get("RadionuclideHalfLife") or 0):
            return seconds
    raise RespMotionError(
        f"The PET frames are not corrected for decay to one moment, and {image.path} states no half-life. "
        "Reconstruct them as one series with decay correction."
    )
