"""Breathing traces as a belt gives them, well and badly, and real waveforms that drive the phantom."""

import numpy as np
from support import DATA

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom.breathing import LAGS


def belt(breathing, start, end, *, rate=25, lag=0.0, gain=1.0, offset=0.0, noise=0.1, spoil=None):
    """The true depth as a sensor reads it. `spoil(seconds from the start, mm)` gives other mm, and NaN for a gap."""
    times = np.arange(start, end, 1 / rate)
    depth = breathing.depth(times - lag) + np.random.default_rng(0).normal(0, noise, len(times))
    depth = spoil(times - start, depth) if spoil else depth
    return rmm.Trace(times[np.isfinite(depth)], gain * depth[np.isfinite(depth)] + offset)


def during(seconds, start, end):
    return (seconds >= start) & (seconds < end)


class Recorded:
    """Stands for a phantom's `Breathing`: a real trace from 0 s on, scaled to breaths of about 15 mm."""

    def __init__(self, name):
        self.trace = rmm.read_trace(DATA / "traces" / name)
        self.times = self.trace.times - self.trace.times[0]
        low, high = np.percentile(self.trace.values[self.times < 20], [5, 95])
        self._depths = 15 * (self.trace.values - low) / (high - low)

    def depth(self, times):
        return np.interp(times, self.times, self._depths)

    def state(self, time):
        return np.array([self.depth(time - 0.25), 0, *self.depth(time - LAGS)])


def true_motion(phantom, times):
    """The phantom's own fields from the first of these times, on a coarse grid."""
    grid = phantom.grid.resized((30, 17, 34))
    nodes = grid.points().reshape(-1, 3)
    fields = [(phantom.move_points(nodes, times[0], time) - nodes).reshape(*grid.shape, 3) for time in times]
    return rmm.Motion(fields, grid, phantom.image(times[0], grid=grid), 0, times=times)


def lesion_errors(track, phantom):
    return np.linalg.norm(track.positions - [phantom.lesion(time) for time in track.times], axis=1)
