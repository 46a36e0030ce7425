"""A series in a 4-D file or a folder of volumes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.clock import UNKNOWN, Timing
from ..core.images import view_of
from ..core.progress import Progress
from ..core.series import Series
from ..errors import RespMotionError
from ..options import ReadOptions
from .atomic import PathLike
from .images import IMAGE_ENDINGS, ImageFile, read_image
from .listing import files_in, files_under
from .nifti import write_nifti
from .other_formats import other_format
from .sequence import write_sequence
from .series_file import read_series_file
from .sidecar import with_sidecar

if TYPE_CHECKING:
    from .dicom.inventory import Inventory


def read_series(
    path: PathLike,
    *,
    choose: int | None = None,
    frame_time: float | None = None,
    time_axis: int | None = None,
    leave_out: Sequence[int] | None = None,
    progress: Progress | None = None,
) -> Series:
    """Read frames from a file or a folder.

    Args:
        path: A 4-D NIfTI, NRRD or MetaImage file, a folder of volumes, or a DICOM file or folder.
            A BIDS sidecar beside an image file gives its times.
        choose: Where DICOM can be read in several ways, the error lists them, and this is the number of one.
        frame_time: Gives times from 0 in steps of so many seconds, in place of any that the files hold.
        time_axis: Which axis of an image file is time, from 0 for the one that varies fastest, if it does not say.
            A 3-D file then gives single slices, all at the place of the first.
        leave_out: The numbers, from 0, of frames to leave out.
        progress: Called with the fraction done and a message while DICOM is read. Return False to cancel.

    Returns:
        The frames, which load on demand. Their `times` are None where nothing gives them.

    Raises:
        RespMotionError: If the path is missing, or holds no 3-D grey frames; a file is damaged; DICOM lacks a slice or
            needs `choose`; `choose` or `time_axis` does not apply; a sidecar contradicts its image; the temporary
            folder is full; or an option is out of range.
        Cancelled: If `progress` returns False.
    """
    options, source = ReadOptions(choose, frame_time, time_axis, leave_out), Path(path)  # type: ignore[arg-type]
    if not source.exists():
        raise RespMotionError(f"There is no file or folder {source}.")
    is_image = source.is_file() and source.name.lower().endswith(IMAGE_ENDINGS)
    if options.time_axis is not None and not is_image:
        raise RespMotionError(f"Leave out the time axis: it is for one NIfTI, NRRD or MetaImage file, not {source}.")
    inventory = None if is_image else _inventory(source, progress)
    if inventory is not None and inventory.slices:
        from .dicom.reading import chosen_scan, series_of_scan

        series = series_of_scan(chosen_scan(inventory, options.choose))
    elif choose is not None:
        raise RespMotionError(f"Leave out the choice of series: it is for DICOM, and {source} holds none.")
    elif inventory is None:
        series = read_series_file(source, options.time_axis)
        if options.frame_time is None and len(series) > 1:
            series = Series.on_demand(
                series.__getitem__, len(series), *with_sidecar(series.timing, source, len(series))
            )
    else:
        files = _volumes_in(source, inventory.reasons())
        timing = _folder_timing(files) if options.frame_time is None else Timing()
        series = Series.on_demand(lambda index: read_image(files[index]), len(files), *timing)
    if options.frame_time is not None:
        series.start = UNKNOWN if series.start is None else series.start
        series.times = options.frame_time * np.arange(len(series))
    return series if options.leave_out is None else series.without(options.leave_out)


def write_series(series: Series, path: PathLike) -> None:
    """Write a series as one file, whole or not at all.

    Args:
        series: Frames on one grid.
        path: Ends in `.seq.nrrd` for a Slicer sequence, or in `.nii` or `.nii.gz` for 4-D NIfTI. For NIfTI, sheared
            frames are resampled to axes at right angles, as by `write_image`.

    Raises:
        RespMotionError: If the ending is unknown, the frames differ in grid or pixel type, NIfTI is asked for with
            uneven times or durations, or the file cannot be written.
    """
    name, grid = Path(path).name, series.grid
    if not name.endswith((".nrrd", ".nii", ".nii.gz")):
        raise RespMotionError(f"Cannot write a series as {name}. End the name in .seq.nrrd, .nii or .nii.gz.")
    frames = (view_of(series.checked(index)) for index in range(len(series)))
    if name.endswith(".nrrd"):
        write_sequence(frames, len(series), grid, series.timing, path)
    else:
        write_nifti([grid.image(frame) for frame in frames], series.timing, path)


def list_series(path: PathLike, *, progress: Progress | None = None) -> tuple[list[str], int]:
    """What `choose` numbers from 1 in a DICOM folder or file, and the number of the likeliest. Else no entries."""
    from .dicom.choices import choices_among
    from .dicom.reading import likeliest

    choices = choices_among(_inventory(Path(path), progress).slices)
    return [choice.label for choice in choices], next(iter(likeliest(choices)), 0)


def _inventory(source: Path, progress: Progress | None) -> "Inventory":
    from .dicom.inventory import take_inventory  # pydicom takes a while to load

    return take_inventory(
        [file for file in files_under(source) if not file.name.lower().endswith(IMAGE_ENDINGS)], progress
    )


def _volumes_in(folder: Path, left_out: list[str]) -> list[Path]:
    files = files_in(folder, IMAGE_ENDINGS) or files_in(folder, IMAGE_ENDINGS, depth=1)
    if not files:
        others = {other: file.name for file in reversed(files_under(folder)) if (other := other_format(file))}
        named = [f"{name} is {other}" for other, name in others.items()]
        left_out = named if named and folder.is_file() else named + left_out
        raise RespMotionError(
            f"Cannot read {folder}. Expected CT, MR or PET as DICOM, or files that end in {', '.join(IMAGE_ENDINGS)}. "
            "Found:\n  " + "\n  ".join(left_out or ["no files"])
        )
    if 1 < len({file.parent for file in files}) < len(files):
        raise RespMotionError(
            f"The folders in {folder} hold several images each. Name one folder, or leave one image in each."
        )
    for file in files:
        header = ImageFile(file).header
        if header.GetDimension() != 3 or header.GetNumberOfComponents() != 1:
            raise RespMotionError(
                f"{file} is not one 3-D grey volume. If it holds the series, name it and not its folder."
            )
    return files


def _folder_timing(files: list[Path]) -> Timing:
    """The times in the files' sidecars, if each has one, they are on one clock, and they rise."""
    timings = [with_sidecar(Timing(), file, 1) for file in files]
    times = np.array([each.times[0] for each in timings if each.times is not None])
    durations = np.array([each.durations[0] for each in timings if each.durations is not None])
    clocks = {each.start for each in timings if each.start is not None and not np.isnan(each.start)}
    if len(times) < len(files) or len(clocks) > 1 or np.any(np.diff(times) <= 0):
        return Timing()
    return Timing(times, durations if len(durations) == len(files) else None, timings[0].start)
