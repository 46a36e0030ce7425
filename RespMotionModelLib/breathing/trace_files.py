"""Breathing traces: Varian RPM (`.vxp`) and CSV."""

import re
from pathlib import Path

import numpy as np
import scipy

from ..core.grid import Array
from ..errors import RespMotionError
from ..io.atomic import PathLike
from ..io.sheets import Sheet, read_lines
from ..options import TraceOptions
from .trace import Trace

_TIME = r"t|time.*|.*[ _]time|s|sec(onds?)?|m(illi)?s(ec(onds?)?)?|t_m?s"
_COUNTER = r"|frame.*|index|sample|row|no\.?|n|id|unnamed.*|phase|valid.*|ttl.*|mark"
_SLOWEST_STEP = 4.0  # samples this many seconds apart could not show breathing, so the unit must be ms


def read_trace(path: PathLike, *, column: str | None = None, offset: float | None = None) -> Trace:
    """Read a breathing trace from a Varian RPM (`.vxp`) or CSV file.

    A CSV file needs a time and a signal. Columns x, y and z are a marker, whose main direction of motion is taken. An
    RPM or marker signal is turned so that it rises on breathing in; a single column must do so already.

    Args:
        path: The file.
        column: The name of the signal's column, where a CSV file has several.
        offset: The seconds to add to the times, to bring them onto the frames' clock. None keeps the file's own clock.

    Returns:
        The trace, with its times in seconds.

    Raises:
        RespMotionError: If the file is missing or malformed, does not show a time and one signal, or has fewer than 2
            samples; or if `column` is given for a `.vxp` file.
    """
    options = TraceOptions(column, offset)
    if column is not None and Path(path).suffix.lower() == ".vxp":
        raise RespMotionError("Leave out the column: a .vxp file has one signal.")
    times, values = _read_vxp(path) if Path(path).suffix.lower() == ".vxp" else _read_csv(Sheet(path), column)
    return Trace(times, values, own_clock=True).shifted(options.offset)


def _read_vxp(path: PathLike) -> tuple[Array, Array]:
    lines = read_lines(path)
    header = {key.strip().lower(): value.strip() for key, _, value in (line.partition("=") for line in lines) if value}
    names = [name.strip() for name in header.get("data_layout", "").lower().split(",")]
    if not {"amplitude", "timestamp"} <= set(names):
        raise RespMotionError(f"{path} has no Data_layout with amplitude and timestamp. Expected a Varian RPM file.")
    sheet = Sheet(path, ["" if "=" in line or line.lstrip().startswith("[") else line for line in lines], names)
    try:
        scale = float(header.get("scale_factor", "1").replace(",", "."))
    except ValueError as error:
        raise RespMotionError(f"{path} has a Scale_factor that is not a number. Correct it.") from error
    amplitude = scale * sheet.numbers(names.index("amplitude"))
    times = sheet.numbers(names.index("timestamp")) / 1000
    if "phase" not in names:
        return times, amplitude * _inward(amplitude, np.median(np.diff(times)))
    peaks = np.cos(sheet.numbers(names.index("phase")))  # RPM's phase is 0 at end-inhale
    return times, amplitude * np.copysign(1, (amplitude - amplitude.mean()) @ peaks)


def _read_csv(sheet: Sheet, column: str | None) -> tuple[Array, Array]:
    clock = sheet.find(_TIME) if sheet.names else 0
    signals = [n for n in range(sheet.width) if n != clock and sheet.is_numeric(n)]
    if column is not None:
        signals = [n for n in signals if sheet.names[n : n + 1] == [column.casefold()]]
    elif sheet.names:
        marker = [sheet.find(axis) for axis in "xyz"]
        signals = [
            n for n in signals if (n in marker if None not in marker else not re.fullmatch(_COUNTER, sheet.names[n]))
        ]
    if clock is None or not (len(signals) == 1 or (len(signals) == 3 and sheet.find("x") in signals)):
        found = ", ".join(sheet.heads) or f"{sheet.width} columns without names"
        raise RespMotionError(
            f"Expected a time and one signal in {sheet.path}, and found: {found}. Name the signal's column."
        )
    table = np.transpose([sheet.numbers(n) for n in (clock, *signals)])
    if not table[-1].any():  # some recorders close the file with a row of zeros
        table = table[:-1]
    if len(table) < 2:
        raise RespMotionError(f"Found {len(table)} samples in {sheet.path}. A trace needs at least 2.")
    table = table[_in_step(table[:, 0])]
    unit = sheet.names[clock] if sheet.names else ""
    in_ms = re.search(r"(\b|_)(ms|msec|milli)", unit) or np.median(np.diff(np.unique(table[:, 0]))) >= _SLOWEST_STEP
    times, values = table[:, 0] / (1000 if in_ms else 1), table[:, 1:]
    if len(signals) == 1:
        return times, values[:, 0]
    values -= values.mean(axis=0)
    signal = values @ np.linalg.svd(values, full_matrices=False)[2][0]
    return times, signal * _inward(signal, np.median(np.abs(np.diff(times))))


def _inward(signal: Array, step: float) -> int:
    """The sign that makes breathing in rise, for a device that fixes none: people rest longest when breathed out."""
    stretches = np.array_split(signal, max(1, round(len(signal) * step / 10)))  # of 10 s, so that a cough has few votes
    return -1 if np.median([np.mean(stretch) - np.median(stretch) for stretch in stretches]) < 0 else 1


def _in_step(times: Array) -> Array:
    """Which samples to keep: not the few whose time is far from all of their neighbours'."""
    around = scipy.ndimage.median_filter(times, 9, mode="nearest")
    kept = np.abs(times - around) <= 20 * np.median(np.abs(np.diff(times)))
    return kept if kept.mean() > 0.9 else np.ones_like(kept)
