"""From the options that several commands share to library objects."""

from argparse import Namespace
from typing import Any

import numpy as np

from ..breathing.trace import Trace
from ..breathing.trace_files import read_trace
from ..core.motion import Motion
from ..core.progress import Progress
from ..core.series import Series
from ..errors import RespMotionError
from ..io.archive import archive_kind
from ..io.fields import read_motion
from ..io.images import read_image
from ..io.motion import load_motion
from ..io.series import read_series
from ..jobs.registration import register


def series_from(options: Namespace) -> Series:
    series = read_series(options.input, choose=options.choose)
    if options.frames is not None and not range(len(series))[options.frames]:
        raise RespMotionError(f"--frames chooses none of the frames, which are numbered 0 to {len(series) - 1}.")
    return series if options.frames is None else series[options.frames]


def motion_from(options: Namespace, progress: Progress | None) -> Motion:
    """The motion in the input, which is registered first unless it is a motion file."""
    if archive_kind(options.input) or options.input.suffix == ".npz":
        refuse(options, ("frames", "reference", "mask", "roi", "fields"), "a motion file is registered already")
        return load_motion(options.input)
    return registered(options, progress)


def registered(options: Namespace, progress: Progress | None) -> Motion:
    if options.fields is not None:
        refuse(options, ("mask", "roi"), "--fields takes the place of the registration")
        if options.reference is None or options.fields_map is None:
            raise RespMotionError("With --fields, give --reference and --fields-map: the files state neither.")
        conventions = {
            "maps": options.fields_map,
            "space": options.fields_space,
            "positions": options.fields_are_positions,
        }
        return read_motion(options.fields, series_from(options), options.reference, **conventions)
    mask = options.mask and read_image(options.mask)
    roi = options.roi and np.reshape(options.roi, (2, 3))
    return register(series_from(options), options.reference, mask=mask, roi=roi, progress=progress)


def trace_from(options: Namespace) -> Trace | None:
    return options.trace and read_trace(options.trace, column=options.trace_column).shifted(options.trace_offset)


def tracker_options(options: Namespace) -> dict[str, Any]:
    return {
        "target": options.target,
        "drift": not options.no_drift,
        "rule": options.rule,
        "tolerance": options.tolerance,
    }


def refuse(options: Namespace, names: tuple[str, ...], reason: str) -> None:
    """Raise if any of these options was given, rather than ignore it."""
    if given := [f"--{name.replace('_', '-')}" for name in names if getattr(options, name) is not None]:
        raise RespMotionError(f"Leave out {' and '.join(given)}: {reason}.")
