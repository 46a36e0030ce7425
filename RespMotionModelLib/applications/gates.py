"""Which part of a breath each gate of a PET takes in, for each way of gating."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

import numpy as np
import scipy

from ..core.grid import Array
from ..core.images import thinned
from ..core.motion import Motion
from ..errors import RespMotionError
from ..model.motion_model import moving_nodes
from ..options.pet import Extreme, GatedPetOptions, Gating

MOST_GATES = 50

_MOMENTS = 2000  # at which a breath is sampled
_STARTS = np.arange(40) / 40  # of a breath: the places that are tried for gate 0
_DELAYS = np.linspace(-0.15, 0.15, 13)  # and those around a stated end: a belt leads or trails the organs
_LEAST_TRAVEL = 0.2  # mm
_EXHALED, _INHALED = 0.35, 0.65  # of the depth; a breath goes from below the first to above the second
_UNEQUAL = 0.02  # of the mean duration


class Layout(NamedTuple):
    """One way in which gates may lie in the breath."""

    gating: Gating
    start: float
    """The share of a breath from end-inhale to where gate 0 starts."""
    mixes: Array
    """[gate, phase]: the weights that give each gate's mean field."""
    shares: Array
    """Of the time, for each gate."""


class Cycle:
    """The phases of one breath, joined by a periodic cubic spline and sampled evenly in time from end-inhale on.

    The depth is the weight of the fields' first principal mode, from 0 at end-exhale to 1 at end-inhale.
    """

    def __init__(self, motion: Motion) -> None:
        count = len(motion)
        paths = motion.fields.reshape(count, -1, 3)[:, thinned(np.flatnonzero(moving_nodes(motion)), 5000)]
        if np.ptp(paths, axis=0).max() < _LEAST_TRAVEL:
            raise RespMotionError("The motion shows no breathing. Expected that of the phases of a 4D-CT or 4D-MRI.")
        rows = (paths - paths.mean(axis=0)).reshape(count, -1).astype(float)
        course = np.linalg.eigh(rows @ rows.T)[1][:, -1]
        _, backwards, upwards = (course @ rows).reshape(-1, 3).mean(axis=0)
        course *= -1 if backwards + upwards > 0 else 1  # breathing in moves tissue down and forwards
        self.depths = (course - course.min()) / np.ptp(course)
        """Of each phase."""
        self.stroke = course * np.ptp(course)
        """The mix of the fields that leads from end-exhale to end-inhale."""
        _require_one_breath(self.depths)
        ring = np.eye(count)[np.arange(count + 1) % count]
        mixes = scipy.interpolate.CubicSpline(np.arange(count + 1) / count, ring, bc_type="periodic")(_fractions())
        self._mixes = np.roll(mixes, -np.argmax(mixes @ self.depths), axis=0)
        self._depth = self._mixes @ self.depths
        # End-exhale is a long rest, so its moment is the middle of the time below half depth, and not the least depth.
        self._ends = {"inhale": 0.0, "exhale": float(_fractions()[self._depth < 0.5].mean())}

    def layouts(self, count: int, durations: Array | None, options: GatedPetOptions) -> Iterator[Layout]:
        """Each that the options allow. Unequal durations may be the gates' widths in time, or may not."""
        even = np.full(count, 1 / count)
        timed = [] if durations is None else [durations / durations.sum()]
        ends: tuple[Extreme, ...] = (options.first_gate,) if options.first_gate else get_args(Extreme)
        if options.gating in (None, "phase"):
            delays = _DELAYS if options.gate_delay is None else np.array([options.gate_delay / 100])
            for start in self._ends[options.first_gate] + delays if options.first_gate else _STARTS:
                for shares in (even, *timed):
                    yield self._cut("phase", start, np.roll(np.arange(_MOMENTS), -round(start * _MOMENTS)), shares)
        for end in ends:
            height = self._depth if end == "exhale" else -self._depth
            order = np.argsort(height)
            if options.gating in (None, "amplitude"):
                for shares in (np.histogram(height, count)[0] / _MOMENTS, *timed):
                    yield self._cut("amplitude", self._ends[end], order, shares)
            if options.gating in (None, "equal-counts"):
                yield self._cut("equal-counts", self._ends[end], order, even)

    def deepened(self, layout: Layout, scale: float) -> Array:
        """Its mixes for breaths that are deeper by a factor, from the same end-exhale."""
        rest = self._mixes[np.argmin(self._depth)]
        return rest + scale * (layout.mixes - rest)

    def _cut(self, gating: Gating, start: float, order: Array, shares: Array) -> Layout:
        """The moments in this order, cut into gates with these shares of them."""
        edges = np.r_[0, np.cumsum(shares)]
        middles = edges[:-1, None] + np.outer(shares, (np.arange(100) + 0.5) / 100)
        return Layout(gating, start % 1, self._mixes[order[(middles * _MOMENTS).astype(int)]].mean(axis=1), shares)


def unequal(durations: Array | None) -> Array | None:
    """Durations that differ. Equal ones say nothing, since DICOM gives each gate that of the whole scan."""
    return durations if durations is not None and np.ptp(durations) > _UNEQUAL * durations.mean() else None


def _fractions() -> Array:
    return np.arange(_MOMENTS) / _MOMENTS


def _require_one_breath(depths: Array) -> None:
    inhaled = depths[(depths < _EXHALED) | (depths > _INHALED)] > _INHALED
    if (breaths := np.count_nonzero(inhaled & ~np.roll(inhaled, 1))) > 1:
        raise RespMotionError(
            f"The motion's {len(depths)} frames span about {breaths} breaths. Gates need the phases of one whole "
            "breath, in order: sort the slices first, or register only the frames of one breath (--frames START:STOP)."
        )
