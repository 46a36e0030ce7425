"""The timing in a BIDS sidecar: the `.json` file that has an image's name."""

import contextlib
import datetime
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..core.clock import UNKNOWN, Timing, start_from_text
from ..core.grid import Array
from ..errors import RespMotionError

_LARGEST = 1 << 24  # bytes
_PULSE_TIME = 0.02  # s; a RepetitionTime below this is from pulse to pulse, and no frame is acquired so fast
_ADVICE = "Correct or remove that file, or give the frame time (--frame-time)."


def with_sidecar(timing: Timing, image: Path, count: int) -> Timing:
    """The timing of an image's `count` frames: its sidecar's where that states one, and else `timing`."""
    path = image.with_name(re.sub(r"(\.seq)?\.\w+(\.gz)?$", ".json", image.name, count=1, flags=re.IGNORECASE))
    fields = _fields(path)

    def seconds(*keys: str, once: bool = False) -> Array | None:
        key = next((key for key in keys if fields.get(key) is not None), None)
        return None if key is None else _seconds(fields[key], count, f"{key} in {path}", once=once)

    times = seconds("FrameTimesStart", "VolumeTiming")
    durations = seconds("FrameDuration", "FrameAcquisitionDuration", once=True)
    if durations is not None and durations.min() <= 0:
        raise RespMotionError(f"{path} gives a frame the duration {durations.min():g} s. {_ADVICE}")
    if times is not None and np.any(np.diff(times) < 0):
        raise RespMotionError(f"The frames' times in {path} run backwards. {_ADVICE}")
    if times is not None:
        timing = Timing(times, None, _time_zero(fields, times))
    elif count > 1 and (steps := seconds("RepetitionTime", once=True)) is not None:
        if steps[0] >= _PULSE_TIME:
            timing = Timing(steps[0] * np.arange(count), None, UNKNOWN)
        elif timing.times is not None and np.allclose(np.diff(timing.times), steps[0], rtol=0.01):
            timing = Timing()  # converters copy it into the header
    return timing if durations is None else timing._replace(durations=durations)


def _fields(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > _LARGEST:
            raise ValueError(f"it is larger than the limit of {_LARGEST:,} bytes")
        fields = json.loads(path.read_text("utf-8-sig", "replace"))
    except (OSError, ValueError, RecursionError) as error:
        raise RespMotionError(f"Cannot read {path}, which may hold the frames' times: {error}. {_ADVICE}") from error
    return fields if isinstance(fields, dict) else {}


def _seconds(value: Any, count: int, name: str, *, once: bool) -> Array:
    """A number for each frame. With `once`, a bare number may stand for them all."""
    try:
        numbers = np.array(value, float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(np.nan)
    if numbers.ndim > 1 or not np.isfinite(numbers).all():
        raise RespMotionError(f"Expected numbers of seconds as {name}. {_ADVICE}")
    if numbers.size != count and not (once and numbers.ndim == 0):
        raise RespMotionError(f"{name} has {numbers.size} values, but the image has {count} frames. {_ADVICE}")
    return np.full(count, numbers)


def _time_zero(fields: dict[str, Any], times: Array) -> float | None:
    """The time of day from which PET's frame starts count."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        clock = datetime.time.fromisoformat(fields["TimeZero"])
        return 3600 * clock.hour + 60 * clock.minute + clock.second + clock.microsecond / 1e6
    return start_from_text(None, times)
