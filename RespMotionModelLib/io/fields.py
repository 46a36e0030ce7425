"""Displacement fields, from other tools and for them."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..core.deformation import Deformation
from ..core.grid import Grid, require_overlap
from ..core.kernels.inversion import inverse_field
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample_field
from ..core.motion import Motion
from ..core.on_demand import OnDemand
from ..core.progress import Progress, reporting
from ..core.series import Series, checked_frame
from ..errors import RespMotionError
from ..options import Direction, ExportOptions, FieldSpace, ImportOptions
from .atomic import PathLike, flush, whole_files
from .field_files import TRANSFORM_ENDINGS, read_field, read_transform
from .field_writing import write_field
from .images import IMAGE_ENDINGS, ImageEnding
from .listing import files_in

_NODE_SPACING = 4.0  # mm

# For each direction in which fields map, how to get from such a one to ours.
_TO_GRID = {"reference-to-frame": resample_field, "frame-to-reference": inverse_field}


def motion_from_fields(
    fields: Sequence[sitk.Image], series: Series, reference: int, *, maps: Direction | None
) -> Motion:
    """Make a motion from another tool's displacement fields. They are sampled every 4 mm or so.

    Args:
        fields: ITK displacement fields in LPS mm: one for each frame, or for each but the reference.
        series: The frames that were registered.
        reference: The index of the reference frame.
        maps: Which way the fields move points: "reference-to-frame" if the reference was the fixed image, and else
            "frame-to-reference".

    Returns:
        The motion, with the series as its frames.

    Raises:
        RespMotionError: If `maps` or `reference` is missing or invalid, the number of fields does not fit, or a field
            is not finite 3-D vectors or lies wholly outside the frames.
    """
    ImportOptions(maps)
    if maps is None or reference is None:
        raise RespMotionError(
            "Fields state neither their reference nor their direction. Give both: --reference and --fields-map, "
            "or Reference and Fields map in the panel."
        )
    reference, nodes = checked_frame(reference, len(series)), series.grid.coarsened(_NODE_SPACING)
    if len(fields) not in (len(series), len(series) - 1):
        raise RespMotionError(
            f"Found {len(fields)} fields for {len(series)} frames. Expected one each; the reference's is optional."
        )
    frames = [frame for frame in range(len(series)) if frame != reference or len(fields) == len(series)]
    result = np.zeros((len(series), *nodes.shape, 3), np.float32)
    for frame, image in zip(frames, fields, strict=True):
        given = Deformation(sitk.GetArrayViewFromImage(image), Grid.of(image))
        require_overlap(f"The field of frame {frame}", given.grid, series.grid)
        result[frame] = _TO_GRID[maps](given.field, given.grid, nodes)
    return Motion(result, nodes, series[reference], reference, series=series)


def read_motion(
    folder: PathLike,
    series: Series,
    reference: int,
    *,
    maps: Direction | None = None,
    space: FieldSpace | None = None,
    positions: bool = ImportOptions.positions,
) -> Motion:
    """Read a motion from another tool's fields, ITK transforms (`.h5`, `.tfm`) or DICOM deformable registrations.

    Files from ITK, transformix, NiftyReg and Slicer state their convention; `space` and `positions` are for the rest.

    Args:
        folder: Holds a file for each frame, or for each but the reference, in natural order: 2 before 10. DICOM
            registrations go by the phases in their descriptions, if they name any. For two frames, it may be one file.
        series: The frames that were registered.
        reference: The index of the reference frame.
        maps: Required. "reference-to-frame" if the reference was the fixed image, and else "frame-to-reference".
        space: What an image file's stored vectors are: mm in "lps" or "ras", or "voxels" along its own i, j and k.
        positions: True if the vectors are places rather than displacements.

    Returns:
        The motion, with the series as its frames.

    Raises:
        RespMotionError: If a file cannot be read, is a NiftyReg spline or velocity, or needs `space`; or if
            `motion_from_fields` refuses the fields.
    """
    ImportOptions(maps, space, positions)
    path, endings = Path(folder), (*IMAGE_ENDINGS, *TRANSFORM_ENDINGS)

    def read(file: Path) -> sitk.Image:
        if file.suffix.lower() in TRANSFORM_ENDINGS:
            return read_transform(file, series.grid.coarsened(_NODE_SPACING))
        return read_field(file, series.grid, space=space, positions=positions)

    if files := [path] if path.is_file() and path.name.lower().endswith(endings) else files_in(path, endings):
        fields = OnDemand(lambda index: read(files[index]), len(files))
    else:
        from .dicom.registrations import read_registration, registration_files  # pydicom takes a while to load

        files = registration_files(path)
        fields = OnDemand(lambda index: read_registration(files[index]), len(files))
    return motion_from_fields(fields, series, reference, maps=maps)


def write_fields(
    motion: Motion,
    folder: PathLike,
    *,
    maps: Direction = ExportOptions.maps,
    grid: Grid | None = None,
    ending: ImageEnding = ".nii.gz",
    progress: Progress | None = None,
) -> None:
    """Write an ITK displacement field in LPS mm for each frame, named like `reference-to-frame-003.nii.gz`.

    Args:
        motion: The motion of the frames.
        folder: Where to write. It is made if need be.
        maps: Which way the fields move points: "reference-to-frame" or "frame-to-reference". Resampling a frame through
            its "reference-to-frame" field brings it back to the reference.
        grid: The fields' grid. None takes the reference's.
        ending: ".nii", ".nii.gz", ".nrrd" or ".mha", which names the format.
        progress: Called with the fraction done and a message. Return False to cancel.

    Raises:
        RespMotionError: If `maps` or the ending is unknown, the grid lies wholly outside the motion, or the folder
            cannot be written to.
        Cancelled: If `progress` returns False.
    """
    ExportOptions(maps)
    target = grid or Grid.of(motion.reference)
    require_overlap("The grid", target, motion.grid)

    def write(frame: int) -> Path:
        field, nodes = motion.fields[frame], motion.grid
        if maps == "frame-to-reference":
            field, nodes = inverse_field(field, nodes, target), target
        write_field(field, nodes, target, path := scratch / f"{maps}-{frame:03d}{ending}")
        return path

    with whole_files(folder) as scratch, closing(map_threaded(write, range(len(motion)))) as written:
        for path in reporting(written, len(motion), progress, "Writing fields"):
            flush(path)  # while the threads make the next ones
