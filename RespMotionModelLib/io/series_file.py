"""The frames in one image file: which axis is time, where the frames lie, and when."""

import math
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..core.clock import UNKNOWN, Timing
from ..core.grid import Array, Grid
from ..core.series import Series
from ..errors import RespMotionError
from .images import ImageFile
from .nifti import nifti_timing
from .nrrd import NrrdHeader
from .sequence import stored_timing
from .voxels import StoredFrames, reading_errors

_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "usec", "µs", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
}
_FRAME_KINDS = ("time", "list", "vector", "domain", "space", "none", "???", "")
_EXPECTED = "Expected 3-D grey frames over time."


def read_series_file(path: Path, time_axis: int | None) -> Series:
    """The frames along `time_axis`, or along the axis that the file marks. A 3-D file with neither is one frame."""
    if path.suffix.lower() in (".nrrd", ".nhdr"):
        header = NrrdHeader(path)
        if header.frame_axis is not None or len(header.kinds) == 4:
            return _read_nrrd(header, time_axis)
    file = ImageFile(path)
    size, components = file.header.GetSize(), file.header.GetNumberOfComponents()
    if file.nifti is not None and not file.nifti.is_real:
        raise RespMotionError(f"{path} holds colours, complex numbers or tensors. {_EXPECTED}")
    if (len(size), components > 1) not in ((3, False), (3, True), (4, False)):
        raise RespMotionError(f"{path} is {len(size)}-D with {components} values a voxel. {_EXPECTED}")
    if components > 1:
        if time_axis is not None:
            raise RespMotionError(f"Leave out the time axis: the frames of {path} are the components of its voxels.")
        image = file.read()
        return _from_array(image, Grid.of(image), 3, Timing())
    if len(size) == 3 and time_axis is None:
        return Series([file.read()])

    spacing, origin, direction = file.geometry()
    steps = direction * spacing
    axis = _chosen_axis(path, steps, None, time_axis)
    if file.is_nifti and axis == 3:
        file.unpack()
        return Series.on_demand(file.read, size[3], *nifti_timing(file))
    timing = _even_timing(size[axis], spacing[axis], "") if len(size) == 4 else Timing()
    return _from_array(file.read(), _frame_grid(path, size, steps, origin, axis), len(size) - 1 - axis, timing)


def _read_nrrd(header: NrrdHeader, time_axis: int | None) -> Series:
    path, size, steps = header.path, header.voxels.size, header.steps.copy()
    if len(size) not in (3, 4) or not set(header.kinds) <= set(_FRAME_KINDS):
        raise RespMotionError(f"{path} is {len(size)}-D, with axes of the kinds {', '.join(header.kinds)}. {_EXPECTED}")
    axis = _chosen_axis(path, steps, header.frame_axis, time_axis)
    header.voxels.check_size(math.prod(size) // max(size[axis], 1))
    step, unit = float(np.linalg.norm(steps[:, axis])), header.of_axis("units", axis)
    with reading_errors(path):
        if math.isnan(step) or not header.field("space directions"):
            step = float(header.of_axis("spacings", axis) or "nan")
        else:
            unit = unit or header.of_axis("space units", int(np.argmax(np.abs(steps[:, axis]))))
        timing = stored_timing(header, axis) or _even_timing(size[axis], step, unit)
    if np.any(steps[:, axis]):
        steps[:, axis] /= np.linalg.norm(steps[:, axis])  # a step in time is no slice thickness
    grid, frames = _frame_grid(path, size, steps, header.origin, axis), StoredFrames(header.voxels, axis)
    return Series.on_demand(lambda index: grid.image(frames(index).reshape(grid.shape)), size[axis], *timing)


def _chosen_axis(path: Path, steps: Array, marked: int | None, given: int | None) -> int:
    """The axis that the file marks, or the user's, or the one that runs along the last coordinate."""
    count = steps.shape[1]
    if given is not None and given >= count:
        raise RespMotionError(f"The time axis is {given}, but {path} has only the axes 0 to {count - 1}.")
    if given is not None and marked not in (None, given):
        raise RespMotionError(f"The time axis is {given}, but {path} says that it is {marked}. Leave it out.")
    return next(axis for axis in (marked, given, int(np.argmax(np.abs(steps[-1])))) if axis is not None)


def _frame_grid(path: Path, size: tuple[int, ...], steps: Array, origin: Array, axis: int) -> Grid:
    """Where the frames along `axis` lie. `steps` is [coordinate, axis], and NaN where an axis has no direction."""
    along = np.abs(steps[:, axis])
    if len(steps) == 4:  # one coordinate is time
        row = int(np.argmax(along)) if along.max() > 0 else 3
        if np.delete(along, row).max() > 1e-3 * along[row]:
            raise RespMotionError(f"Axis {axis} of {path} runs obliquely through the patient, so it cannot be time.")
        steps, origin = np.delete(steps, row, axis=0), np.delete(origin, row)
    if len(steps) > 3 or len(origin) != len(steps):
        raise RespMotionError(f"{path} lies in a space of {len(steps)} dimensions. {_EXPECTED}")
    steps, origin = np.pad(steps, ((0, 3 - len(steps)), (0, 0))), np.pad(origin, (0, 3 - len(origin)))
    counts, across, steps = np.delete(size, axis), steps[:, axis], np.delete(steps, axis, axis=1)
    with np.errstate(invalid="ignore"):
        if len(size) == 3:  # single slices, as thick as the step across them, or else 1 mm
            normal = np.cross(*steps.T) / np.linalg.norm(np.cross(*steps.T))
            thickness = abs(across @ normal)
            counts, steps = np.append(counts, 1), np.column_stack([steps, normal * (thickness if thickness > 0 else 1)])
        spacing = np.linalg.norm(steps, axis=0)
        if not np.isfinite(direction := steps / spacing).all():
            raise RespMotionError(f"{path} gives no direction for an axis in space. {_EXPECTED}")
    return Grid(tuple(counts), tuple(spacing), tuple(origin), tuple(direction.ravel()))


def _even_timing(count: int, step: float, unit: str) -> Timing:
    """A step without a unit of time is seconds, unless it is 1, which is what writers put when they know no times."""
    scale = _SECONDS.get(unit.strip().lower(), 1.0 if unit in ("", "mm") and step != 1 else 0.0)
    return Timing(step * scale * np.arange(count), None, UNKNOWN) if step * scale > 0 else Timing()


def _from_array(image: sitk.Image, grid: Grid, axis: int, timing: Timing) -> Series:
    """The frames along an axis of the image's array."""

    def frame(index: int) -> sitk.Image:
        return grid.image(np.moveaxis(sitk.GetArrayViewFromImage(image), axis, 0)[index].reshape(grid.shape))

    return Series.on_demand(frame, sitk.GetArrayViewFromImage(image).shape[axis], *timing)
