"""The timing of a 4-D NIfTI file. Its header has a step and an offset; the rest goes into its description."""

import re

import numpy as np
import SimpleITK as sitk

from ..core.clock import Timing, start_from_text, start_to_text
from ..errors import RespMotionError
from .atomic import PathLike
from .images import ImageFile, image_file
from .upright import upright

_TIME_UNITS = (8, 16, 24)  # s, ms and us, in bits 3 to 5 of `xyzt_units`; ITK turns each into seconds
_UNITS_BYTE, _MM_ALONE = 123, b"\2"
_DESCRIPTION = re.compile(r"RespMotionModel start=(given|nan|[\d.e+-]+)(?: duration=([\d.e+-]+))?")
_UNEVEN = 0.05  # of the step


def nifti_timing(file: ImageFile) -> Timing:
    """A step of 1 from 0 is what writers put when they know no times, so it counts only in a file of ours."""
    count, step, first = file.header.GetSize()[3], file.header.GetSpacing()[3], file.header.GetOrigin()[3]
    ours, stored_step = _DESCRIPTION.fullmatch(file.field("descrip")), float(file.field("pixdim[4]"))
    has_unit = int(file.field("xyzt_units") or 0) & 56 in _TIME_UNITS
    if not has_unit or stored_step <= 0 or (stored_step == 1 and first == 0 and not ours):
        return Timing()
    times, (start, duration) = first + step * np.arange(count), ours.groups() if ours else (None, None)
    return Timing(times, np.full(count, float(duration)) if duration else None, start_from_text(start, times))


def write_nifti(frames: list[sitk.Image], timing: Timing, path: PathLike) -> None:
    times, durations, start = timing
    seconds = np.arange(len(frames)) if times is None else times
    step = (seconds[-1] - seconds[0]) / (len(frames) - 1) if len(frames) > 1 else 1.0
    uneven = np.abs(seconds - seconds[0] - step * np.arange(len(frames))).max() > _UNEVEN * step
    if step <= 0 or uneven or (durations is not None and (times is None or np.ptp(durations) > 0)):
        raise RespMotionError(
            "The frames' times or durations are uneven, and NIfTI holds only one step. Write a .seq.nrrd file."
        )
    image = sitk.JoinSeries([upright(frame) for frame in frames], float(seconds[0]), float(step))
    if times is not None:
        duration = "" if durations is None else f" duration={durations[0]:.9g}"
        image.SetMetaData("ITK_FileNotes", f"RespMotionModel start={start_to_text(start)}{duration}")
    with image_file(path) as plain:
        sitk.WriteImage(image, str(plain))
        if times is None:  # ITK calls any fourth axis seconds
            with plain.open("r+b") as file:
                file.seek(_UNITS_BYTE)
                file.write(_MM_ALONE)
