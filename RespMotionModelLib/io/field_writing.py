"""Writing a field on a grid of voxels, where it is hundreds of times as large as on its nodes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.grid import Array, Grid
from ..core.kernels.warping import resample, resample_field
from ..core.pieces import pieces_of
from .images import write_image, writing_errors
from .nifti_header import MOST_ALONG_AN_AXIS, with_size
from .packing import write_gzip
from .upright import is_upright


def write_field(field: Array, grid: Grid, target: Grid, path: Path) -> None:
    """Write a field as `write_image` would once it is resampled to `target`, into a folder from `whole_files`.

    NIfTI holds one component after another, so there each is resampled and written a few planes at a time.
    """
    if not path.name.endswith((".nii", ".nii.gz")) or not is_upright(target) or max(target.size) > MOST_ALONG_AN_AXIS:
        write_image(target.image(field if grid is target else resample_field(field, grid, target)), path)
        return
    components = [field[..., axis] if grid is target else field[..., axis].copy() for axis in range(3)]
    pieces = [(component, *piece) for component in components for piece in pieces_of(target)]

    with writing_errors(path):
        header = _header(target, path.with_name(f"{path.name}.header.nii"))

        def piece(index: int) -> bytes | memoryview:
            if index == 0:
                return header
            component, planes, part = pieces[index - 1]
            values = component[planes].copy() if grid is target else resample(component, grid, part)
            return values.data.cast("B")

        if path.suffix == ".gz":
            write_gzip(piece, 1 + len(pieces), path, compressed=False)
        else:
            with path.open("wb") as file:
                file.writelines(map(piece, range(1 + len(pieces))))


def _header(grid: Grid, scratch: Path) -> bytes:
    """ITK's own header, from a field of a few voxels on the same lattice."""
    corner = replace(grid, size=(2, 2, 2))
    voxels = np.zeros((*corner.shape, 3), np.float32)
    write_image(corner.image(voxels), scratch)
    header = scratch.read_bytes()[: -voxels.nbytes]
    scratch.unlink()
    return with_size(header, grid.size)
