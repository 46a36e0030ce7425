"""A series in a 4-D file or a folder of volumes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from ..core.clock import UNKNOWN, Timing
from ..core.grid import Grid
from ..core.progress import Progress
from ..core.series import Series
from ..errors import RespMotionError
from ..options import ReadOptions
from .atomic import PathLike
from .images import IMAGE_ENDINGS, ImageFile, read_image
from .listing import files_in, files_under
from .nifti import nifti_timing, write_nifti
from .sequence import sequence_frames, stored_timing, write_sequence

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
        choose: Where DICOM can be read in several ways, the error lists them, and this is the number of one.
        frame_time: Gives times from 0 in steps of so many seconds, in place of any that the files hold.
        time_axis: Which axis of an image file is time, from 0 for the one that varies fastest, if it does not say.
        leave_out: The numbers, from 0, of frames to leave out.
        progress: Called with the fraction done and a message while DICOM is read. Return False to cancel.

    Returns:
        The frames, which load on demand. Their `times` are None where nothing gives them.

    Raises:
        RespMotionError: If the path is missing, or holds no 3-D grey frames; a file is damaged; DICOM lacks a slice or
            needs `choose`; `choose` is given for other files; or an option is out of range.
        Cancelled: If `progress` returns False.
    """
    options, source = ReadOptions(choose, frame_time, time_axis, leave_out), Path(path)  # type: ignore[arg-type]
    if not source.exists():
        raise RespMotionError(f"There is no file or folder {source}.")
    is_image = source.is_file() and source.name.lower().endswith(IMAGE_ENDINGS)
    inventory = None if is_image else _inventory(source, progress)
    if inventory is not None and inventory.slices:
        from .dicom.reading import chosen_scan, series_of_scan

        series = series_of_scan(chosen_scan(inventory, options.choose))
    elif choose is not None:
        raise RespMotionError(f"Leave out the choice of series: it is for DICOM, and {source} holds none.")
    else:
        series = _read_file(source) if inventory is None else _read_folder(source, inventory.reasons())
    if options.frame_time is not None:
        series.start = UNKNOWN if series.start is None else series.start
        series.times = options.frame_time * np.arange(len(series))
    return series if options.leave_out is None else series.without(options.leave_out)


def write_series(series: Series, path: PathLike) -> None:
    """Write a series as one file, whole or not at all.

    Args:
        series: Frames on one grid.
        path: Ends in `.seq.nrrd` for a Slicer sequence, or in `.nii` or `.nii.gz` for 4-D NIfTI.

    Raises:
        RespMotionError: If the ending is unknown, the frames differ in grid or pixel type, NIfTI is asked for with
            uneven times or durations, or the file cannot be written.
    """
    name, grid = Path(path).name, series.grid
    if not name.endswith((".nrrd", ".nii", ".nii.gz")):
        raise RespMotionError(f"Cannot write a series as {name}. End the name in .seq.nrrd, .nii or .nii.gz.")
    frames = (sitk.GetArrayFromImage(series.checked(index)) for index in range(len(series)))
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


def _read_folder(folder: Path, left_out: list[str]) -> Series:
    files = files_in(folder, IMAGE_ENDINGS) or files_in(folder, IMAGE_ENDINGS, depth=1)
    if not files:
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
    return Series.on_demand(lambda index: read_image(files[index]), len(files))


def _read_file(path: Path) -> Series:
    file = ImageFile(path)
    file.unpack()
    header = file.header
    dimension, components = header.GetDimension(), header.GetNumberOfComponents()
    if dimension == 3 and components == 1:
        return Series([file.read()])
    if dimension == 3 and (frames := sequence_frames(file)) is not None:
        return Series.on_demand(frames, components, *stored_timing(file))
    if dimension == 3:
        image = file.read()
        return _from_array(image, Grid.of(image), 3, stored_timing(file))
    if dimension != 4 or components != 1:
        raise RespMotionError(
            f"{path} is {dimension}-D with {components} values a voxel. Expected 3-D grey frames over time."
        )

    direction = np.reshape(header.GetDirection(), (4, 4))
    axis = int(np.argmax(np.abs(direction[3])))
    count, step = header.GetSize()[axis], header.GetSpacing()[axis]
    if file.is_nifti:
        return Series.on_demand(file.read, count, *nifti_timing(file))
    space = [other for other in range(4) if other != axis]
    size, spacing = np.take(header.GetSize(), space), np.take(header.GetSpacing(), space)
    grid = Grid(tuple(size), tuple(spacing), header.GetOrigin()[:3], tuple(direction[:3, space].ravel()))
    # These formats name no unit of time, and a step of 1 is what writers put when they know none.
    return _from_array(
        file.read(), grid, 3 - axis, Timing(None if step == 1 else step * np.arange(count), None, UNKNOWN)
    )


def _from_array(image: sitk.Image, grid: Grid, axis: int, timing: Timing) -> Series:
    """The frames along an axis of the image's array."""

    def frame(index: int) -> sitk.Image:
        return grid.image(np.moveaxis(sitk.GetArrayViewFromImage(image), axis, 0)[index])

    return Series.on_demand(frame, sitk.GetArrayViewFromImage(image).shape[axis], *timing)
