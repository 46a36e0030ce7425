"""Deformable Spatial Registration objects (PS3.3 C.20.3), as displacement fields."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import SimpleITK as sitk
from pydicom import uid

from ...core.grid import Array, Grid
from ...errors import RespMotionError
from ..listing import natural_order
from .inventory import Inventory, names_of
from .objects import find_objects, opened

_CLASS = uid.DeformableSpatialRegistrationStorage
_WHAT = "a DICOM deformable registration"
_LONGEST_START = 600  # bytes, up to the SOP class
_NUMBERS = re.compile(r"\d+(?:\.\d+)?")
_PHASE = re.compile(r"\d *%|frame \d", re.IGNORECASE)
_FROM_UID = re.compile(r"\d{9}|(\d+\.){4}\d")


def registration_files(path: Path) -> list[Path]:
    """Those in a file or a folder, in the order of the phases that they name, or else of their own names."""
    what = "fields, ITK transforms or DICOM deformable registrations"
    files, inventory = find_objects(path, [_CLASS], what)
    if damaged := _damaged(inventory):  # one file fewer would be taken for the reference's, which is optional
        raise RespMotionError(f"{path} has damaged files: {names_of(damaged)}. Export them again.")
    descriptions = [_descriptions(file) for file in files]
    for texts in zip(*descriptions, strict=True):
        alike = len({_NUMBERS.sub("#", text) for text in texts}) == 1
        if alike and len(set(texts)) == len(texts) and _PHASE.search(texts[0]):
            phases = [list(map(float, _NUMBERS.findall(text))) for text in texts]
            if sum(len(set(column)) > 1 for column in zip(*phases, strict=True)) == 1:
                return [file for _, file in sorted(zip(phases, files, strict=True))]
    if len(files) > 1 and all(_FROM_UID.search(file.relative_to(path).parts[0]) for file in files):
        raise RespMotionError(
            f"Nothing says which frame each registration in {path} is of: they are named by UID, and describe no "
            "phase. Rename them in the frames' order, such as 0.dcm, 1.dcm and so on."
        )
    return sorted(files, key=lambda file: natural_order(str(file)))


def _damaged(inventory: Inventory) -> list[Path]:
    """With the files that end before their SOP class does."""
    begun = [file for name, files in inventory.objects.items() if _CLASS.startswith(name) for file in files]
    cut = [file for file in begun if file.stat().st_size < _LONGEST_START]
    strays = [file for file in inventory.left_out.get("not DICOM", ()) if file.suffix.lower() == ".dcm"]
    return inventory.unreadable + cut + strays


def _descriptions(path: Path) -> list[str]:
    with opened(path, _WHAT) as dataset:
        return [str(dataset.get(name) or "") for name in ("SeriesDescription", "ContentDescription", "ContentLabel")]


def read_registration(path: Path) -> sitk.Image:
    """The field that takes a node x of the registered space to post @ (pre @ x + vector(x)) in the source."""
    with opened(path, _WHAT) as dataset:
        items = [
            each for each in dataset.DeformableRegistrationSequence if each.get("DeformableRegistrationGridSequence")
        ]
        if len(items) != 1:
            raise RespMotionError(f"Found {len(items)} deformation grids in {path}. Export one file for each frame.")
        (lattice,) = items[0].DeformableRegistrationGridSequence
        row, column = np.array(lattice.ImageOrientationPatient, float).reshape(2, 3)
        axes = np.transpose([row, column, np.cross(row, column)])
        grid = Grid(lattice.GridDimensions, lattice.GridResolution, lattice.ImagePositionPatient, tuple(axes.ravel()))
        vectors = _filled(np.frombuffer(lattice.VectorGridData, "<f4").reshape(*grid.shape, 3), grid)
        pre, post = (_matrix(items[0], f"{when}DeformationMatrixRegistrationSequence") for when in ("Pre", "Post"))
    whole = post @ pre - np.eye(4)
    field = vectors @ post[:3, :3].T.astype(np.float32)
    if whole.any():
        field += grid.points() @ whole[:3, :3].T + whole[:3, 3]
    return grid.image(field)


def _filled(vectors: Array, grid: Grid) -> Array:
    """NaN marks where the deformation is undefined. The nearest defined vector stands in, as it does beyond a grid."""
    undefined = np.isnan(vectors).any(axis=-1)
    if undefined.all():
        raise ValueError("none of its vectors is defined")
    if not undefined.any():
        return vectors
    nearest = scipy.ndimage.distance_transform_edt(
        undefined, grid.spacing[::-1], return_distances=False, return_indices=True
    )
    return np.asarray(vectors[tuple(nearest)])


def _matrix(item: Any, keyword: str) -> Array:
    if not item.get(keyword):
        return np.eye(4)
    matrix = np.array(item.get(keyword)[0].FrameOfReferenceTransformationMatrix, float).reshape(4, 4)
    if not np.allclose(matrix[3], (0, 0, 0, 1)):
        raise ValueError("the last row of a matrix is not 0, 0, 0, 1")
    return matrix
