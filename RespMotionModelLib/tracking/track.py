"""A run of estimates, and its form as a table."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core.clock import UNKNOWN, offset_between
from ..core.grid import Array
from ..errors import RespMotionError
from ..io.atomic import PathLike
from ..io.sheets import Sheet
from ..options import GateOptions
from .estimate import Estimate
from .state import State

_FLAGS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}
_FLAG_COLUMNS = ("applicable", "seen", "beam_on")
_CLOCK = "clock_start"
_NUMBER_COLUMNS = re.compile(rf"time|{_CLOCK}|weight_\d+|(drift|target|shift)_[lps]|target_radius")
_COLUMNS_WITH_GAPS = re.compile(r"ncc|uncertainty|outside|signal|predicted_[lps]")


@dataclass(frozen=True, eq=False)
class Track:
    """The estimates of a series of slices or of a trace, with a row for each moment. `track` and `read_track` make one.

    Attributes:
        weights: [frame, mode], in mm of RMS motion.
        drifts: The shift of the whole patient, as (frames, 3) in LPS mm.
        ncc: Each slice's correlation with the model's prediction of it, from -1 to 1.
        uncertainty: Each estimate's expected mean error, in mm.
        applicable: A Boolean for each: False where the alarm sounded.
        times: In seconds, or None where unknown.
        start: The clock of `times`, as for a `Series`.
        positions: Where the target's centre is, as (frames, 3) in LPS mm; None without a target.
        radius: How far the target reaches from its centre, in mm.
        shifts: How far it is from where the model alone puts it, likewise.
        seen: A Boolean for each: whether the slice showed the target. None without a target.
        predicted: Its centre `predict_ms` later, as `positions`; NaN under an alarm, and None without prediction.
        outside: The per cent of the target that is then outside the gate. None without a margin.
        beam_on: A Boolean for each: whether the beam may then be on. None without a margin.
        stale: The seconds for which an estimate lasts, if no slice follows.
        signal: If a trace drove it, the calibrated depth: 0 at end-exhale and 1 at end-inhale. `ncc` is then NaN.
        reasons: If a trace drove it, why each alarm sounded; empty in the other rows.
        notes: If a trace drove it, its calibration by name. A table does not hold these.
    """

    weights: Array
    drifts: Array
    ncc: Array
    uncertainty: Array
    applicable: Array
    times: Array | None = None
    start: float | None = None
    positions: Array | None = None
    shifts: Array | None = None
    seen: Array | None = None
    predicted: Array | None = None
    outside: Array | None = None
    beam_on: Array | None = None
    stale: float = GateOptions.stale
    radius: float = 0.0
    signal: Array | None = None
    reasons: Array | None = None
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def duty_cycle(self) -> float:
        """The share of the time for which the beam is on, from 0 to 1; NaN without gating. It is off while stale."""
        return np.nan if self.beam_on is None else duty_cycle(self.times, self.beam_on, self.stale)

    @property
    def rows_are(self) -> str:
        """What the rows stand for: "slices", or "moments" of a trace."""
        return "slices" if self.signal is None else "moments"

    @property
    def alarms(self) -> dict[str, int]:
        """How many rows have each of the `reasons`, with the commonest first."""
        return dict(Counter(filter(None, [] if self.reasons is None else self.reasons.tolist())).most_common())

    def __len__(self) -> int:
        return len(self.weights)

    @staticmethod
    def of(estimates: Sequence[Estimate], target: Array | None = None) -> Track:
        """Gather estimates.

        Args:
            estimates: One for each slice, in order.
            target: (n, 3) points of the reference in LPS mm, whose centre is followed.

        Returns:
            Their track. It has times only if every estimate has one.

        Raises:
            RespMotionError: If there are no estimates, or the target is not rows of three finite numbers.
        """
        if not estimates:
            raise RespMotionError("Found no estimates. A track needs at least one.")
        names = ("weights", "drift", "ncc", "uncertainty", "applicable", "time")
        weights, drifts, ncc, uncertainty, applicable, times = (
            np.array([getattr(each, name) for each in estimates]) for name in names
        )
        positions = (
            [] if target is None else [each.move_points(target).reshape(-1, 3).mean(axis=0) for each in estimates]
        )
        seconds, start = (None, None) if None in times else (times, estimates[0].start)
        track = Track(
            weights, drifts, ncc, uncertainty, applicable, seconds, start, np.array(positions) if positions else None
        )
        if any(each.shift is None for each in estimates):
            return track
        shifts, seen = (np.array([getattr(each, name) for each in estimates]) for name in ("shift", "seen"))
        points = np.reshape([0, 0, 0] if target is None else target, (-1, 3))
        radius = float(np.linalg.norm(points - points.mean(axis=0), axis=1).max())
        return replace(track, shifts=shifts, seen=seen, radius=radius)

    def table(self) -> dict[str, Array]:
        """The columns by name, with a row for each slice. Times are in seconds, and vectors in LPS mm."""
        columns = {
            "frame": np.arange(len(self)),
            "time": self.times,
            **{f"weight_{mode}": column for mode, column in enumerate(self.weights.T, start=1)},
            **vector_columns("drift", self.drifts),
            **vector_columns("target", self.positions),
            **vector_columns("shift", self.shifts),
            "target_radius": np.full(len(self), self.radius) if self.radius else None,
            "seen": self.seen,
            **vector_columns("predicted", self.predicted),
            "outside": self.outside,
            "beam_on": self.beam_on,
            "signal": self.signal,
            "ncc": self.ncc if self.signal is None else None,
            "uncertainty": self.uncertainty,
            "applicable": self.applicable,
            _CLOCK: None if self.start is None else np.full(len(self), self.start),
            "reason": self.reasons,
        }
        return {name: column for name, column in columns.items() if column is not None}

    @staticmethod
    def from_table(table: Mapping[str, Any]) -> Track:
        """Make a track from its table.

        Args:
            table: The columns that `Track.table` gives, by name and in any order.

        Returns:
            The track. `ncc` and `uncertainty` are NaN if their columns are missing.

        Raises:
            RespMotionError: If a column of weights, of drift or "applicable" is missing, or the last holds other than
                yes or no in some form.
        """
        weights = [f"weight_{mode + 1}" for mode in range(max(sum(name.startswith("weight_") for name in table), 1))]
        drifts = list(vector_columns("drift", np.eye(3)))
        if missing := [name for name in (*weights, *drifts, "applicable") if name not in table]:
            raise RespMotionError(f"The track table has no column {', '.join(missing)}. Track the slices again.")
        flags = {name: _flags(name, table[name]) for name in _FLAG_COLUMNS if name in table}

        def numbers(*names: str) -> Array:
            return np.transpose(
                [np.asarray(table.get(name, [np.nan] * len(flags["applicable"])), float) for name in names]
            )

        times, starts, ncc, uncertainty = numbers("time", _CLOCK, "ncc", "uncertainty").T
        if np.isfinite(starts).all():  # rows may come from several series
            times = times + [offset_between(start, starts[0]) for start in starts]
        return Track(
            numbers(*weights),
            numbers(*drifts),
            ncc,
            uncertainty,
            times=times if "time" in table else None,
            start=None if _CLOCK not in table else float(starts[0]) if np.isfinite(starts).all() else UNKNOWN,
            outside=numbers("outside")[:, 0] if "outside" in table else None,
            radius=float(np.max(numbers("target_radius"), initial=0)) if "target_radius" in table else 0.0,
            signal=numbers("signal")[:, 0] if "signal" in table else None,
            reasons=np.asarray(table["reason"], str) if "reason" in table else None,
            **flags,  # type: ignore[arg-type]
            **{
                attribute: numbers(*vector_columns(name, np.eye(3)))  # type: ignore[arg-type]
                for attribute, name in (("positions", "target"), ("shifts", "shift"), ("predicted", "predicted"))
                if f"{name}_l" in table
            },
        )

    def states(self, mode_count: int) -> list[State]:
        """The rows, in the form that a model turns into deformations.

        Args:
            mode_count: How many modes the model uses.

        Returns:
            Each row's weights and drift, in mm.

        Raises:
            RespMotionError: If the track has another number of weights.
        """
        if self.weights.shape[1] != mode_count:
            raise RespMotionError(f"The track does not have the model's {mode_count} weights. Track with it again.")
        return list(map(State, self.weights, self.drifts))


def duty_cycle(times: Array | None, beam_on: Array, stale: float) -> float:
    """Each decision lasts until the next, but for no more than `stale` seconds."""
    if times is None or np.ptp(times) == 0:
        return float(np.mean(beam_on))
    order = np.argsort(times)
    gaps = np.diff(times[order])
    gaps = np.r_[gaps, np.median(gaps)]
    return float(np.minimum(gaps, stale) @ beam_on[order] / gaps.sum())


def _flags(name: str, column: Sequence[Any]) -> Array:
    flags = [_FLAGS.get(str(flag).strip().lower()) for flag in column]
    if None in flags:
        row = flags.index(None)
        raise RespMotionError(
            f"Row {row + 1} of the track table has '{column[row]}' under {name}. "
            "Expected 1 or 0, true or false, or yes or no."
        )
    return np.array(flags, bool)


def vector_columns(name: str, rows: Array | None) -> dict[str, Array]:
    """The L, P and S columns of (n, 3) rows; none for None."""
    return {} if rows is None else {f"{name}_{axis}": column for axis, column in zip("lps", rows.T, strict=True)}


def track_table(estimates: Sequence[Estimate], target: Array | None = None) -> dict[str, Array]:
    """Tabulate estimates.

    Args:
        estimates: One for each slice, in order.
        target: (n, 3) points of the reference in LPS mm. The table then also says where their centre is.

    Returns:
        The columns of `Track.table` by name, with a row for each estimate.

    Raises:
        RespMotionError: If there are no estimates, or the target is not rows of three finite numbers.
    """
    return Track.of(estimates, target).table()


def read_track(path: PathLike) -> Track:
    """Read a track.

    Args:
        path: A CSV file from `respmotion track` or `respmotion live`, with its columns in any order.

    Returns:
        The track.

    Raises:
        RespMotionError: If the file is missing or is not CSV, lacks a column that is needed, or has a cell that cannot
            be read.
    """
    sheet, table = Sheet(path), dict[str, Any]()
    for column, name in enumerate(sheet.keys):
        gaps = bool(_COLUMNS_WITH_GAPS.fullmatch(name))
        if name in table:
            raise RespMotionError(f"{path} has several columns called '{name}'. Keep only one.")
        if name in _FLAG_COLUMNS:
            table[name] = [text.replace(",", ".") for text in sheet.texts(column)]
        elif name == "reason":
            table[name] = sheet.texts(column)
        elif name == _CLOCK and set(sheet.texts(column)) <= {"", "nan"}:
            table[name] = [UNKNOWN] * len(sheet)
        elif gaps or _NUMBER_COLUMNS.fullmatch(name):
            sheet.require_unit(column, "s" if name in ("time", _CLOCK) else "mm")
            table[name] = sheet.numbers(column, gaps=gaps)
    return Track.from_table(table)
