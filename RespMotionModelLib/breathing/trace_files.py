"""Breathing traces: Varian RPM (`.vxp`), CSV and DICOM."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import scipy

from ..core.grid import Array
from ..core.progress import Progress
from ..errors import RespMotionError
from ..io.atomic import PathLike
from ..io.sheets import Sheet, each_line
from ..options import TraceOptions
from .trace import Trace

_TIMES = (r"time(_m?s)?|t(_m?s)?", r"time.*|.*_time")
_UNITS_OF_TIME = r"s|sec(onds?)?|m(illi)?s(ec(onds?)?)?"
_COUNTER = r"|frame.*|index|level_0|sample|row|no\.?|n|id|unnamed.*|phase|valid.*|ttl.*|mark"
_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".vxp")
_HEADER_LINES = 200
_IRREGULAR = -2  # RPM's flag for breathing that is tracked but not periodic; its other negative flags mean no tracking
_SLOWEST_STEP = 4.0  # samples this many seconds apart could not show breathing, so the unit must be ms


def read_trace(
    path: PathLike, *, column: str | None = None, offset: float | None = None, progress: Progress | None = None
) -> Trace:
    """Read a breathing trace from a Varian RPM (`.vxp`) file, a CSV file or a DICOM respiratory waveform.

    A CSV file needs a time and a signal. Columns x, y and z are a marker, whose main direction of motion is taken. An
    RPM or marker signal is turned so that it rises on breathing in; a single column must do so already. Samples that
    are empty, or that the device marks as lost, are left out.

    Args:
        path: The file, or a DICOM folder that holds one respiratory waveform.
        column: The name of the signal's column, or the name or number of its channel, where there are several.
        offset: The seconds to add to the times, to bring them onto the frames' clock. None keeps the file's own clock.
        progress: Called with the fraction done and a message while a folder is searched. Return False to cancel.

    Returns:
        The trace, with its times in seconds.

    Raises:
        RespMotionError: If the file is missing or malformed, does not show a time and one signal, or has fewer than 2
            samples; or if `column` is given for a `.vxp` file.
        Cancelled: If `progress` returns False.
    """
    options = TraceOptions(column, offset)
    return Trace(*_samples(Path(path), options.column, progress), own_clock=True).shifted(options.offset)


def is_text_trace(path: Path) -> bool:
    return path.suffix.lower() in _TEXT_ENDINGS and not path.is_dir()


def _samples(path: Path, column: str | None, progress: Progress | None) -> tuple[Array, Array]:
    if path.is_dir() or (path.is_file() and not is_text_trace(path)):
        from ..io.dicom.headers import read_header  # pydicom takes a while to load
        from ..io.dicom.waveforms import read_waveform

        if path.is_dir() or read_header(path):
            return read_waveform(path, column, progress)
    if path.suffix.lower() != ".vxp":
        return _signal_of(*_read_csv(Sheet(path), column))
    if column is not None:
        raise RespMotionError("Leave out the column: a .vxp file has one signal.")
    return _read_vxp(path)


def _read_vxp(path: PathLike) -> tuple[Array, Array]:
    pairs = (line.partition("=") for line in islice(each_line(path), _HEADER_LINES))
    header = {key.strip().lower(): value.strip() for key, _, value in pairs if value}
    names = [name.strip() for name in header.get("data_layout", "").lower().split(",")]
    if not {"amplitude", "timestamp"} <= set(names):
        raise RespMotionError(f"{path} has no Data_layout with amplitude and timestamp. Expected a Varian RPM file.")
    sheet = Sheet(
        path, ("" if "=" in line or line.lstrip().startswith("[") else line for line in each_line(path)), names
    )
    try:
        scale = float(header.get("scale_factor", "1").replace(",", "."))
    except ValueError as error:
        raise RespMotionError(f"{path} has a Scale_factor that is not a number. Correct it.") from error
    times, amplitude, *phase = _tracked(
        sheet, [names.index(name) for name in ("timestamp", "amplitude", "phase") if name in names]
    )
    times /= 1000
    amplitude *= scale
    if not phase:
        return times, amplitude * _inward(amplitude, np.median(np.diff(times)))
    peaks = np.cos(phase[0])  # RPM's phase is 0 at end-inhale
    return times, amplitude * np.copysign(1, (amplitude - amplitude.mean()) @ peaks)


def _tracked(sheet: Sheet, columns: list[int]) -> list[Array]:
    """These columns, without the rows that have a gap or are flagged as lost."""
    kept, table = np.ones(len(sheet), bool), [sheet.numbers(column, gaps=True) for column in columns]
    for values in table:
        kept &= ~np.isnan(values)
    if (column := sheet.find("valid_?flag")) is not None:
        flags = sheet.numbers(column, gaps=True)
        kept &= ~(flags < 0) | (flags == _IRREGULAR)
    if len(sheet) and not any(values[-1] for values in table):  # some recorders close the file with a row of zeros
        kept[-1] = False
    if (count := np.count_nonzero(kept)) < 2:
        raise RespMotionError(f"Found {count} usable samples in {sheet.path}. A trace needs at least 2.")
    return table if kept.all() else [values[kept] for values in table]


def _read_csv(sheet: Sheet, column: str | None) -> tuple[str, list[Array]]:
    """The name of the clock's column, and that column followed by one signal or a marker's x, y and z."""
    clock = sheet.find(*_TIMES, _UNITS_OF_TIME) if sheet.names else 0
    signals, keys = [n for n in range(sheet.width) if n != clock], sheet.keys
    marker = [n for axis in "xyz" if (n := sheet.find(axis)) is not None]
    if column is not None:
        signals = [n for n in signals if sheet.names and column.strip().casefold() in (sheet.names[n], keys[n])]
    elif len(marker) == 3:
        signals = marker
    elif sheet.names:
        signals = [n for n in signals if not any(re.fullmatch(other, keys[n]) for other in (_COUNTER, *_TIMES))]
    signals = [n for n in signals if sheet.is_numeric(n)]
    if clock is None or not (len(signals) == 1 or (len(signals) == 3 and signals == marker)):
        found = ", ".join(sheet.heads) or f"{sheet.width} columns without names"
        raise RespMotionError(
            f"Expected a time and one signal in {sheet.path}, and found: {found}. Name the signal's column."
        )
    return sheet.names[clock] if sheet.names else "", _tracked(sheet, [clock, *signals])


def _signal_of(unit: str, table: list[Array]) -> tuple[Array, Array]:
    kept = _in_step(table[0])
    times, *signals = table if kept.all() else (values[kept] for values in table)
    if re.search(r"(\b|_)(ms|msec|milli)", unit) or np.median(np.diff(np.unique(times))) >= _SLOWEST_STEP:
        times /= 1000
    if len(signals) == 1:
        return times, signals[0]
    values = np.transpose(signals)
    values -= values.mean(axis=0)
    signal = values @ np.linalg.eigh(values.T @ values)[1][:, -1]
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
