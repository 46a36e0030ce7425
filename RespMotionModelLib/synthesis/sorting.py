"""Sorting multi-slice cine into the phases of one breath."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..breathing.cycles import amplitude_phases, breathing_period, inhale_peaks, phase_distance, phases_at
from ..breathing.slice_signals import PositionSignals, position_signals
from ..breathing.slice_signs import inhale_signs
from ..breathing.trace import Trace
from ..core.clock import UNKNOWN
from ..core.grid import Array, Grid
from ..core.images import cast_like, voxels_of
from ..core.kernels.threads import map_threaded
from ..core.progress import Progress, portion, reporting
from ..core.series import Series, as_series
from ..core.stacks import stack
from ..errors import RespMotionError
from ..options import Bins, SliceSignal, SortOptions

_USUAL_RATE = 3.0  # slices a second; for those without times, it only sets where to look for the breathing's period
_FEWEST_FRAMES = 4  # at a position
_ROUGH = 0.45  # by how much less than a sine's a signal's correlation from one frame to the next may be


@dataclass(frozen=True, eq=False)
class Sorting:
    """How the slices were sorted. The first five arrays have an entry for each slice that was used, in time order.

    Attributes:
        slices: The slice's index in the input.
        times: When it was acquired, in seconds.
        positions: Its index k in the volumes.
        signal: Its breathing signal, which rises on breathing in: in a trace's unit, or else from about 0 to 1.
        phases: Its phase from 0 to 1, where 0 is end-inhale.
        peaks: The times of end-inhale, in seconds.
        period: The usual length of a breath, in seconds.
        chosen: [phase, position]: which of the entries fills it.
        timed: Whether the slices had times. If not, `times`, `peaks` and `period` count slices, not seconds.
    """

    slices: Array
    times: Array
    positions: Array
    signal: Array
    phases: Array
    peaks: Array
    period: float
    chosen: Array
    timed: bool

    @property
    def empty_bins(self) -> Array:
        """Rows of (phase, position) that no slice fell into, and that took the nearest one."""
        count = len(self.chosen)
        return np.argwhere(phase_distance(self.phases[self.chosen], np.arange(count)[:, None] / count) > 0.5 / count)

    @property
    def unclear_positions(self) -> list[int]:
        """The positions whose signal is flat or jumps like noise, as in air. Their phases are a guess."""
        unclear = []
        for position in range(self.chosen.shape[1]):
            here = self.positions == position
            signal = self.signal[here] - self.signal[here].mean()
            of_a_sine = np.cos(2 * np.pi * np.median(np.diff(self.times[here])) / self.period)
            if signal[1:] @ signal[:-1] <= (of_a_sine - _ROUGH) * (signal @ signal):
                unclear.append(position)
        return unclear

    @property
    def end_exhale(self) -> int:
        """The phase whose signal is lowest."""
        return int(np.argmin(np.median(self.signal[self.chosen], axis=1)))

    def table(self) -> dict[str, Array]:
        """The columns "slice", "time" (seconds, if timed), "position", "signal" and "phase", for each slice used."""
        times = {"time": self.times} if self.timed else {}
        return {"slice": self.slices, **times, "position": self.positions, "signal": self.signal, "phase": self.phases}

    def peak_table(self) -> dict[str, Array]:
        """The columns "time" (seconds; "slice" if not timed) and "signal", with a row for each end-inhale."""
        return {peak_column(self.timed): self.peaks, "signal": np.interp(self.peaks, self.times, self.signal)}


def peak_column(timed: bool) -> str:
    """The column that says where each peak is."""
    return "time" if timed else "slice"


class SortedSeries(Series):
    """The volumes of one breath, from end-inhale on. `sort_slices` makes one.

    Attributes:
        sorting: How they were made from the slices.
    """

    def __init__(self, volumes: Iterable[sitk.Image], sorting: Sorting) -> None:
        count = len(sorting.chosen)
        super().__init__(volumes, sorting.period * np.arange(count) / count if sorting.timed else None, start=UNKNOWN)
        self.sorting = sorting


def sort_slices(
    slices: Series | Iterable[sitk.Image],
    phases: int = SortOptions.phases,
    *,
    surrogate: SliceSignal | Trace = SortOptions.surrogate,
    bins: Bins = SortOptions.bins,
    peaks: ArrayLike | None = None,
    drop: int = SortOptions.drop,
    progress: Progress | None = None,
) -> SortedSeries:
    """Sort multi-slice cine into volumes at evenly spaced phases.

    Args:
        slices: Parallel single slices, with a breath or more at each position. Without times, they are taken to be in
            order.
        phases: How many volumes to make.
        surrogate: What to sort by: the main change in the "image", the body's "area", or a trace on the slices' clock.
        bins: "phase" for equal steps of time, or "amplitude" for equal steps of depth.
        peaks: Replaces the times of end-inhale that were found: seconds, or slice numbers if the slices have no times.
        drop: How many of the first frames at each position, which have not reached a steady state, to leave out.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The volumes. Phase 0 is end-inhale, and `.sorting.end_exhale` says which is end-exhale.

    Raises:
        RespMotionError: If the slices do not form one even stack, or most share their time; a position has less than a
            breath; the signal shows no breathing or fewer than 2 peaks; the trace cannot be matched to the slices;
            `peaks` comes with amplitude bins; or an option is out of range.
        Cancelled: If `progress` returns False.
    """
    SortOptions(phases, SortOptions.surrogate if isinstance(surrogate, Trace) else surrogate, bins, drop)
    if peaks is not None and bins == "amplitude":
        raise RespMotionError("Leave out the peaks: amplitude bins do not use them.")
    series = as_series(slices).loaded(portion(progress, 0, 0.3))
    axis = series.grid.plane_axis
    if axis is None or series.grid.size[axis] != 1:
        raise RespMotionError(f"Expected single slices to sort, and found frames of {series.grid}.")
    grid, layers = stack([Grid.of(image).with_last_axis(axis) for image in series])
    timed = series.times is not None
    clock, rate = (np.arange(len(series)) / _USUAL_RATE, _USUAL_RATE) if series.times is None else (series.times, 1)

    def pixels(indices: Iterable[int]) -> Array:
        return np.array([voxels_of(series[index], f"Slice {index}").take(0, 2 - axis) for index in indices])

    order = np.argsort(clock, kind="stable")
    groups = [order[layers[order] == layer][drop:] for layer in range(grid.size[2])]
    if len(fewest := min(groups, key=len)) < _FEWEST_FRAMES:
        raise RespMotionError(
            f"A position has only {len(fewest)} usable frames: less than one breath. Acquire for longer."
        )
    used = order[np.isin(order, np.concatenate(groups))]
    times = clock[used]
    if np.median(np.diff(times)) <= 0:
        raise RespMotionError(
            "Most slices share their time with another. Expected the time at which each was acquired."
        )

    if isinstance(surrogate, Trace):
        signal = surrogate.at(times if timed else None, series.start)
        within = (surrogate.times >= times[0] - 5) & (surrogate.times <= times[-1] + 5)
        curve = surrogate.times[within], surrogate.values[within]
    else:
        found = map_threaded(lambda group: position_signals(pixels(group), grid.slice_at(2, 0)), groups)
        signals = list(reporting(found, len(groups), portion(progress, 0.3, 1), "Finding the breathing"))
        signs = inhale_signs(signals, [clock[group] for group in groups], grid)
        signal = _joined(signals, signs, groups, surrogate, len(series))[used]
        curve = times, signal
    period = breathing_period(*curve)
    tops = inhale_peaks(*curve, period) if peaks is None else np.unique(np.asarray(peaks, float)) / rate
    if len(tops) < 2 or not np.isfinite(tops).all():
        raise RespMotionError(
            f"Found {len(tops)} peaks of breathing. Sorting needs at least 2, as finite times in seconds."
        )
    period = float(np.median(np.diff(tops))) if np.median(np.diff(tops)) < 1.5 * period else period
    _require_a_breath_each([rate * clock[group] for group in groups], rate * period, "s" if timed else "slices")
    phase = phases_at(times, tops, period) if bins == "phase" else amplitude_phases(times, signal, period)

    misses = phase_distance(phase, np.arange(phases)[:, None] / phases).round(3)  # a tie goes to the earlier slice
    members = [np.flatnonzero(layers[used] == layer) for layer in range(grid.size[2])]
    chosen = np.transpose([entries[misses[:, entries].argmin(axis=1)] for entries in members])
    volumes = (grid.image(cast_like(pixels(used[row]), series[0])) for row in chosen)
    return SortedSeries(
        volumes, Sorting(used, rate * times, layers[used], signal, phase, rate * tops, rate * period, chosen, timed)
    )


def _joined(signals: list[PositionSignals], signs: Array, groups: list[Array], kind: str, count: int) -> Array:
    """One signal over all slices. Scaling each position's from 0 to 1 removes the trend that the anatomy causes."""
    joined = np.zeros(count)
    for position, sign, group in zip(signals, signs, groups, strict=True):
        values = sign * position.change
        if kind == "area":  # it falls on breathing in where the lung reaches the slice's edge, or an organ leaves it
            values = np.copysign(1, values @ (position.area - position.area.mean())) * position.area
        low, high = np.percentile(values, [10, 95])
        joined[group] = (values - low) / (high - low) if high > low else 0
    return joined


def _require_a_breath_each(times: list[Array], period: float, unit: str) -> None:
    for position, seconds in enumerate(times):
        if (covered := np.ptp(seconds) * len(seconds) / (len(seconds) - 1)) < 0.95 * period:
            raise RespMotionError(
                f"Position {position} was imaged for {covered:.1f} {unit}, less than one breath of {period:.1f}. "
                "Acquire two or three breaths at each position."
            )
