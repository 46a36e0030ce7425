"""From the arguments that several commands share to library objects.

Each takes its arguments at once. Those that cost time return a function, to be called once the rest are refused.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..breathing.trace import Trace
from ..breathing.trace_files import read_trace
from ..core.images import view_of
from ..core.motion import Motion
from ..core.progress import Progress
from ..core.series import Series, checked_frame
from ..core.targets import Target
from ..errors import RespMotionError
from ..io.archive import archive_kind
from ..io.fields import read_motion
from ..io.images import read_image
from ..io.labels import read_mask, stored_labels
from ..io.motion import load_motion
from ..io.series import read_series
from ..jobs.registration import register
from ..options import ImportOptions, ReadOptions, RegisterOptions, TraceOptions
from .arguments import Arguments

_MOST_HELD = 2**30  # bytes


def is_archive(path: Path) -> bool:
    return bool(archive_kind(path)) or path.suffix == ".npz"


def series_from(arguments: Arguments, path: Path) -> Callable[[], Series]:
    read = selection_from(arguments, path)
    return lambda: Series.select(*read())


def selection_from(arguments: Arguments, path: Path) -> Callable[[], tuple[Series, list[int]]]:
    """All of the input's frames, and the numbers of those to use."""
    frames, options = arguments.take("frames", slice(None)), arguments.options(ReadOptions)

    unwanted = options.pop("leave_out", ())  # numbered as a refusal numbers them, which is after --frames

    def read() -> tuple[Series, list[int]]:
        series = read_series(path, **options)
        if not (chosen := range(len(series))[frames]):
            raise RespMotionError(f"--frames chooses none of the frames, which are numbered 0 to {len(series) - 1}.")
        left_out = {checked_frame(index, len(chosen), "frame to leave out") for index in unwanted}
        return series, [frame for index, frame in enumerate(chosen) if index not in left_out]

    return read


def held(series: Series) -> Series:
    """The frames in memory, unless they would take much of it."""
    return series.loaded() if len(series) * view_of(series[0]).nbytes <= _MOST_HELD else series


def motion_from(arguments: Arguments, *, hold_frames: bool = False) -> Callable[[Progress | None], Motion]:
    """The motion in the input: a motion file as it is, a series with another tool's fields, or a series registered.

    `hold_frames` is for a job that goes through the frames again.
    """
    path = arguments.take("input")
    if is_archive(path):
        if "reference" in arguments:
            raise RespMotionError(
                "Leave out --reference: a motion file has its own. For the frame that a target is on, give --drawn-on."
            )
        return lambda _: load_motion(path)
    read = series_from(arguments, path)
    return motion_of_series(arguments, (lambda: held(read())) if hold_frames else read)


def motion_of_series(arguments: Arguments, series: Callable[[], Series]) -> Callable[[Progress | None], Motion]:
    if folder := arguments.take("fields"):
        reference, conventions = arguments.take("reference"), arguments.options(ImportOptions)
        return lambda _: read_motion(folder, series(), reference, **conventions)
    mask, roi, options = _mask_from(arguments), arguments.take("roi"), arguments.options(RegisterOptions)
    return lambda progress: register(
        series(), mask=mask, roi=roi and np.reshape(roi, (2, 3)), progress=progress, **options
    )


def _mask_from(arguments: Arguments) -> sitk.Image | None:
    """--label names a segment of --mask only where no other file has a claim to it."""
    if "mask" not in arguments:
        return None
    name = "mask_label" if "mask_label" in arguments or "labels" in arguments else "label"
    return read_mask(arguments.take("mask"), arguments.take(name))


def image_from(arguments: Arguments, name: str) -> sitk.Image | None:
    return read_image(arguments.take(name)) if name in arguments else None


def target_from(arguments: Arguments) -> Target | None:
    """--labels or else --target, so that the second is refused beside the first."""
    if "labels" not in arguments:
        return arguments.take("target")
    return stored_labels(arguments.take("labels"), arguments.peek("label"))


def trace_from(arguments: Arguments) -> Trace | None:
    return read_trace(arguments.take("trace"), **arguments.options(TraceOptions)) if "trace" in arguments else None


def traces_from(arguments: Arguments) -> list[Trace]:
    """For a command that takes --trace more than once. The trace's options apply to each."""
    options = arguments.options(TraceOptions) if "trace" in arguments else {}
    return [read_trace(path, **options) for path in arguments.take("trace", [])]
