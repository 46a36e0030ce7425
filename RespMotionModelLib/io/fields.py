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
from ..errors import RespMotionError, require_choice
from ..options import Direction, ExportOptions, ImportOptions, Space
from .atomic import PathLike, whole_files
from .images import IMAGE_ENDINGS, ImageEnding, ImageFile, itk_errors, write_image
from .landmarks import TO_LPS
from .listing import files_in

_NODE_SPACING = 4.0  # mm

# For each direction in which fields map, how to get from ours to such a one on another grid, or back.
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


def read_field(path: PathLike, grid: Grid, *, space: Space | None = None, positions: bool = False) -> sitk.Image:
    """A field file as an ITK displacement field. An ITK transform (`.h5`, `.tfm`) is sampled over `grid`.

    ITK, transformix and NiftyReg files state their convention. For a NIfTI file without the vector intent, `space`
    says whether it is "lps" or "ras". `positions=True` is for vectors that are places rather than displacements.
    """
    if Path(path).suffix.lower() in (".h5", ".tfm"):
        nodes = grid.coarsened(_NODE_SPACING)
        with itk_errors(f"read {path}", "Expected an ITK transform."):
            transform = sitk.ReadTransform(str(path))
            return sitk.TransformToDisplacementField(
                transform, sitk.sitkVectorFloat64, nodes.size, nodes.origin, nodes.spacing, nodes.direction
            )
    file = ImageFile(path)
    file.unpack()
    image = file.read()
    vectors, dimension = sitk.GetArrayFromImage(image), image.GetDimension()
    if file.field("intent_name") == "NREG_TRANS":
        if float(file.field("intent_p1")) not in (0, 1):
            raise RespMotionError(
                f"{path} is a NiftyReg spline or velocity. Make a field of it with reg_transform -disp."
            )
        space, positions = "ras", float(file.field("intent_p1")) == 0
    elif dimension == 3:
        space = space or "lps"
    else:
        vectors = np.moveaxis(vectors.reshape(-1, *vectors.shape[-3:]), 0, -1)
    if vectors.shape[3:] != (3,) or space is None:
        raise RespMotionError(
            f"{path} is not marked as 3-D vectors. If it holds them, say whether LPS or RAS (--fields-space)."
        )
    require_choice("space", space, TO_LPS)
    direction = np.reshape(image.GetDirection(), (dimension, dimension))[:3, :3]
    own = Grid(image.GetSize()[:3], image.GetSpacing()[:3], image.GetOrigin()[:3], tuple(direction.ravel()))
    return own.image(vectors * TO_LPS[space] - (own.points() if positions else 0))


def read_motion(
    folder: PathLike,
    series: Series,
    reference: int,
    *,
    maps: Direction | None = None,
    space: Space | None = None,
    positions: bool = ImportOptions.positions,
) -> Motion:
    """Read a motion from a folder of another tool's fields or ITK transforms (`.h5`, `.tfm`).

    ITK, transformix and NiftyReg files state their convention; `space` and `positions` are for those that do not.

    Args:
        folder: Holds a file for each frame, or for each but the reference, in natural order: 2 before 10.
        series: The frames that were registered.
        reference: The index of the reference frame.
        maps: Required. "reference-to-frame" if the reference was the fixed image, and else "frame-to-reference".
        space: Whether the vectors are "lps" or "ras", for a NIfTI file without the vector intent.
        positions: True if the vectors are places in mm rather than displacements.

    Returns:
        The motion, with the series as its frames.

    Raises:
        RespMotionError: If a file cannot be read, is a NiftyReg spline or velocity, or needs `space`; or if
            `motion_from_fields` refuses the fields.
    """
    ImportOptions(maps, space, positions)
    files = files_in(Path(folder), (*IMAGE_ENDINGS, ".h5", ".tfm"))
    fields = OnDemand(lambda index: read_field(files[index], series.grid, space=space, positions=positions), len(files))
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

    def write(frame: int) -> None:
        field = target.image(_TO_GRID[maps](motion.fields[frame], motion.grid, target))
        write_image(field, scratch / f"{maps}-{frame:03d}{ending}")

    with whole_files(folder) as scratch, closing(map_threaded(write, range(len(motion)))) as written:
        list(reporting(written, len(motion), progress, "Writing fields"))
