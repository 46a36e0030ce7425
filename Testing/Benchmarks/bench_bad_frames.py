"""How often registration refuses a frame that is shifted as a whole, and how often a good one in a narrow view."""

from itertools import product

import numpy as np
import scipy.ndimage
from known_series import deepest, good_series
from support import array

import RespMotionModelLib as rmm

SHIFTS = (-60, -40, -25, 25, 40, 60)  # mm
CROPS = 8


def is_refused(pair):
    try:
        rmm.register(pair, 0)
    except rmm.RespMotionError:
        return True
    return False


def shifted(image, axis, mm):
    """Along one of i, j and k, with the edge repeated."""
    grid = rmm.Grid.of(image)
    steps = np.round(mm / grid.spacing[axis]) * (np.arange(3) == 2 - axis)
    return grid.image(scipy.ndimage.shift(array(image), steps, order=0, mode="nearest"))


def cropped(pair, axes, random):
    """A random box of half to all of the view along each of these axes."""
    box = [slice(None)] * 3
    for axis in axes:
        size = pair[0].GetSize()[axis]
        length = int(random.integers(size // 2, size))
        start = int(random.integers(size - length + 1))
        box[axis] = slice(start, start + length)
    return [frame[tuple(box)] for frame in pair]


def measure():
    random, passed_shifts, refused_crops, shifts = np.random.default_rng(0), 0, [], 0
    for name, frames in good_series():
        pair = [frames[0], frames[deepest(rmm.register(frames, 0))]]
        axes = [axis for axis in range(3) if axis != rmm.Grid.of(pair[0]).plane_axis]
        passed = [each for each in product(axes, SHIFTS) if not is_refused([pair[0], shifted(pair[1], *each)])]
        crops = [is_refused(cropped(pair, axes, random)) for _ in range(CROPS)]
        yield name, f"whole pair refused: {is_refused(pair)}; crops refused: {sum(crops)}; shifts passed: {passed}"
        shifts, passed_shifts = shifts + len(axes) * len(SHIFTS), passed_shifts + len(passed)
        refused_crops += crops
    yield "Shifted frames", f"{shifts - passed_shifts} of {shifts} refused"
    yield "Narrow views of good pairs", f"{sum(refused_crops)} of {len(refused_crops)} refused"
