"""A belt around the phantom."""

import numpy as np

from ..breathing.trace import Trace
from ..core.grid import Array
from .breathing import Breathing

COUGH, GAP = (84.0, 86.0), (104.0, 108.0)
"""When the later trace is disturbed, in seconds."""

_LAG = 0.4  # seconds
_NOISE = 0.1  # mm


def first_trace(breathing: Breathing) -> Trace:
    """The first 40 s, in volts at 25 Hz."""
    times = np.arange(0, 40, 0.04)
    return Trace(times, 1.2 + 0.05 * _sensed(breathing, times))


def later_trace(breathing: Breathing) -> Trace:
    """The second minute on another recorder: in counts at 50 Hz, upside down and drifting, with a cough and a gap."""
    times = np.arange(60, 120, 0.02)
    times = times[(times < GAP[0]) | (times > GAP[1])]
    cough = 6 * np.sin(4 * np.pi * times) * (times > COUGH[0]) * (times < COUGH[1])
    return Trace(times, 3000 - 40 * (_sensed(breathing, times) + cough + times / 15))


def _sensed(breathing: Breathing, times: Array) -> Array:
    return breathing.depth(times - _LAG) + np.random.default_rng(0).normal(0, _NOISE, len(times))
