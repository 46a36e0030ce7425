"""One field or transform file in any tool's convention, as an ITK displacement field in LPS mm."""

import itertools
import re
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..errors import RespMotionError
from ..options import FieldSpace
from .images import ImageFile, itk_errors
from .landmarks import TO_LPS

TRANSFORM_ENDINGS = (".h5", ".tfm")

_DISPLACEMENT_INTENT = "1006"
_TRANSFORM_CLASS = re.compile(rb"Transform_(?:double|float)_\d_\d")
_SLICER_INVERSE = re.compile(rb"Inverse((?:DisplacementField|BSpline)Transform_(?:double|float)_3_3)")


def read_transform(path: Path, nodes: Grid) -> sitk.Image:
    """An ITK transform, sampled at these nodes.

    Slicer saves a field that moves points, as ours do, under a class of its own that ITK cannot make. A copy gets
    ITK's name for the same numbers, padded so that nothing in an HDF5 file moves.
    """
    with itk_errors(f"read {path}", "Expected an ITK transform."), tempfile.TemporaryDirectory() as folder:
        content, source = path.read_bytes(), path
        if _SLICER_INVERSE.search(content):
            if len(_TRANSFORM_CLASS.findall(content)) > 1:
                raise RespMotionError(
                    f"{path} is a chain of transforms with one that Slicer has inverted, which only Slicer can "
                    "compute. Convert it to a grid transform in the Transforms module, and save that."
                )
            source, padding = Path(folder) / path.name, b"\0" * len("Inverse") * (path.suffix.lower() == ".h5")
            source.write_bytes(_SLICER_INVERSE.sub(lambda found: found[1] + padding, content))
        transform = sitk.ReadTransform(str(source))
        return sitk.TransformToDisplacementField(
            transform, sitk.sitkVectorFloat64, nodes.size, nodes.origin, nodes.spacing, nodes.direction
        )


def read_field(path: Path, frames: Grid, *, space: FieldSpace | None = None, positions: bool = False) -> sitk.Image:
    """An image of vectors. `space` says what the stored numbers are, in place of what the header implies."""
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
    if dimension > 3:
        vectors = np.moveaxis(vectors.reshape(-1, *vectors.shape[-3:]), 0, -1)
    if vectors.shape[3:] != (3,) or (space is None and dimension != 3):
        raise RespMotionError(
            f"{path} is not marked as 3-D vectors. If it holds them, say whether they are mm in LPS or RAS, or voxels "
            "(--fields-space)."
        )
    if file.is_nifti and file.field("intent_code") == _DISPLACEMENT_INTENT:  # RAS, which ITK has turned into LPS
        vectors, space = vectors * TO_LPS["ras"], space or "ras"
    direction = np.reshape(image.GetDirection(), (dimension, dimension))[:3, :3]
    own = Grid(image.GetSize()[:3], image.GetSpacing()[:3], image.GetOrigin()[:3], tuple(direction.ravel()))
    own, to_lps = _convention(file, own, frames, space)
    field = vectors @ to_lps[:3, :3].T
    return own.image(field + to_lps[:3, 3] - own.points() if positions else field)


def _convention(file: ImageFile, own: Grid, frames: Grid, space: FieldSpace | None) -> tuple[Grid, Array]:
    """Where the vectors are, and the 4x4 matrix from their numbers to LPS mm."""
    if space == "voxels":
        has_no_place = own.spacing == (1, 1, 1) and not any(own.origin) and own.size == frames.size
        grid = frames if has_no_place else own
        return grid, grid.index_to_point
    if space is None:
        return own, _nrrd_frame(file.path) if file.path.suffix.lower() in (".nrrd", ".nhdr") else np.eye(4)
    to_lps = np.diag([*TO_LPS[space], 1.0])
    if space == "lps" or not file.is_nifti or int(file.field("sform_code") or 0) <= 0:
        return own, to_lps
    # Tools that work in RAS measure by the sform, and ITK may have placed the frames by the qform. Voxels join the two.
    sform = to_lps @ np.array([*(file.field(f"srow_{axis}").split() for axis in "xyz"), (0, 0, 0, 1)], float)
    spacing = np.linalg.norm(sform[:3, :3], axis=0)
    by_sform = Grid(own.size, tuple(spacing), tuple(sform[:3, 3]), tuple((sform[:3, :3] / spacing).ravel()))
    grid = min((own, by_sform), key=lambda each: _corners_apart(each, frames))
    return grid, grid.index_to_point @ by_sform.point_to_index @ to_lps


def _corners_apart(grid: Grid, other: Grid) -> float:
    return float(np.linalg.norm(grid.corners[:, None] - other.corners, axis=-1).min(axis=1).sum())


def _nrrd_frame(path: Path) -> Array:
    """From a NRRD file's vectors to LPS. ITK turns the geometry into LPS, leaves the vectors, and hides both fields."""
    with path.open("rb") as file:
        lines = (line.decode("latin-1").lower().partition(": ") for line in itertools.takewhile(bytes.strip, file))
        header = {key: value.strip() for key, _, value in lines}
    if (space := header.get("space")) in ("left-anterior-superior", "las"):  # ITK 5.4 mirrors the wrong axis of these
        raise RespMotionError(f"{path} is in LAS, which is not read. Save it in LPS or RAS.")
    columns = re.findall(r"[^\s(),]+", header.get("measurement frame", ""))
    matrix = np.eye(4)
    if len(columns) == 9:
        matrix[:3, :3] = np.array(columns, float).reshape(3, 3).T
    return np.diag([*TO_LPS["ras" if space in ("right-anterior-superior", "ras") else "lps"], 1]) @ matrix
