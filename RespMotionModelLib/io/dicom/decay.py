"""Bringing PET frames to one basis, so that they can be averaged."""

from collections.abc import Sequence

import numpy as np
import pydicom

from ...core.clock import DAY, Timing
from ...core.grid import Array
from ...errors import RespMotionError
from .clocks import moment
from .slices import Slice


def pet_factors(frames: Sequence[Sequence[Slice]], timing: Timing) -> tuple[Array, str]:
    """What to multiply each frame by, and that in words.

    A frame's values hold at one moment: the injection (ADMIN), its series' start (START), or its own middle (NONE).
    Where those differ, all are brought to the first frame's start by 2^(elapsed / half-life). Counts become rates.
    """
    firsts, factors, words = [frame[0] for frame in frames], np.ones(len(frames)), []
    tags = firsts[0].tags
    if tags.get("Units") == "CNTS" and timing.durations is not None and np.ptp(timing.durations) > 0:
        factors, words = 1 / timing.durations, ["counts were divided by each frame's duration"]
    if tags.get("DecayCorrection") == "NONE" or tags.get("DecayCorrected") == "NO":
        lasting = 0 if timing.durations is None else timing.durations
        elapsed = np.zeros(1) if timing.times is None else timing.times + lasting / 2
    else:
        clock = "Series" if tags.get("DecayCorrection") == "START" else "DecayCorrection"
        moments = np.array([moment(image, clock) for image in firsts], float)
        elapsed = (moments - moments[0] + DAY / 2) % DAY - DAY / 2
    if np.ptp(elapsed) > 0:
        factors = factors * 2 ** (elapsed / _half_life(firsts[0]))
        words.append("the frames were corrected for decay to the start of the first")
    return factors, "; ".join(words)


def _half_life(image: Slice) -> float:
    dataset = pydicom.dcmread(image.path, stop_before_pixels=True, force=True)
    for tracer in dataset.get("RadiopharmaceuticalInformationSequence", []):
        if seconds := float(tracer.get("RadionuclideHalfLife") or 0):
            return seconds
    raise RespMotionError(
        f"The PET frames are not corrected for decay to one moment, and {image.path} states no half-life. "
        "Reconstruct them as one series with decay correction."
    )
