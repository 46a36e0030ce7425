"""What a NIfTI-1 header says of its stored values, and of a sheared grid, which ITK does not read."""

import gzip
import struct
from pathlib import Path
from typing import Any

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError
from .voxels import StoredVoxels, reading_errors

_LENGTH, _NIFTI_2_LENGTH = 348, 540  # bytes; a header begins with its length
_DIM, _INTENT, _DATATYPE, _BITPIX, _VOX_OFFSET, _SCALE, _UNITS, _SFORM_CODE, _SROW = (
    40,
    68,
    70,
    72,
    108,
    112,
    123,
    254,
    280,
)
_REAL_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_MATRICES, _RAS_DISPLACEMENTS = 1005, 1006  # intents
_MM = {1: 1000.0, 3: 0.001}  # in a metre and a micron, by their codes
_SHEAR = 1e-3  # the cosine between two axes

MOST_ALONG_AN_AXIS = 2**15 - 1


def with_size(header: bytes, size: tuple[int, ...]) -> bytes:
    """A header in this machine's byte order, with other numbers of voxels along i, j and k."""
    return header[: _DIM + 2] + struct.pack("=3h", *size) + header[_DIM + 8 :]


class NiftiHeader:
    """The header of a `.nii` or `.nii.gz` file.

    Attributes:
        voxels: Where the values are.
        is_real: False for colours, complex numbers and matrices.
        sheared: The 3x4 matrix from (i, j, k, 1) to LPS mm if the sform's axes are not at right angles; else None.
    """

    def __init__(self, path: Path) -> None:
        with reading_errors(path):
            with path.open("rb") as stream:
                packed = stream.read(2) == b"\x1f\x8b"
            with gzip.open(path) if packed else path.open("rb") as stream:
                self._bytes = stream.read(_LENGTH)
            if len(self._bytes) < _LENGTH:
                raise EOFError("it ends within its header")
            orders = {struct.unpack_from(order + "i", self._bytes)[0]: order for order in "<>"}
            if _NIFTI_2_LENGTH in orders:
                raise RespMotionError(f"{path} is NIfTI-2, which is not read. Save it as NIfTI-1, NRRD or MetaImage.")
            if _LENGTH not in orders:
                raise ValueError("it does not begin as NIfTI does")
            self._order = orders[_LENGTH]
            dimension, *counts = self._numbers("8h", _DIM)
            datatype, offset = self._numbers("h", _DATATYPE)[0], max(int(self._numbers("f", _VOX_OFFSET)[0]), _LENGTH)
            dtype = np.dtype(self._order + _REAL_TYPES.get(datatype, f"V{self._numbers('h', _BITPIX)[0] // 8}"))
        size = tuple(count or 1 for count in counts[: max(dimension, 1)])
        start, skip = (0, offset) if packed else (offset, 0)
        self.voxels = StoredVoxels(path, size, dtype, "deflate" if packed else "raw", [(path, start)], skip)
        self.is_real = datatype in _REAL_TYPES and self._numbers("h", _INTENT)[0] != _MATRICES
        self.sheared = self._sheared_sform()

    def without_sform(self) -> bytes:
        """The header, for ITK, which refuses a sheared sform or takes the qform in its place."""
        return self._bytes[:_SFORM_CODE] + bytes(2) + self._bytes[_SFORM_CODE + 2 :] + bytes(4)

    def values(self, stored: Array, dtype: np.dtype[Any]) -> Array:
        """What stored values stand for, as ITK reads them: scaled, with 0 for NaN and infinity."""
        if stored.dtype.kind == "f":
            stored[~np.isfinite(stored)] = 0
        slope, intercept = np.nan_to_num(self._numbers("2f", _SCALE), posinf=0, neginf=0)
        if slope not in (0, 1) or intercept:
            stored = stored * (slope or 1) + intercept
        return stored.astype(dtype, copy=False)

    def in_lps(self, vectors: Array) -> Array:
        """Vectors as ITK reads them: turned from RAS if their intent is displacement."""
        if self._numbers("h", _INTENT)[0] == _RAS_DISPLACEMENTS and vectors.dtype.kind != "u":
            vectors[..., :2] *= -1
        return vectors

    def _numbers(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack_from(self._order + layout, self._bytes, offset)

    def _sheared_sform(self) -> Array | None:
        sform = np.reshape(self._numbers("12f", _SROW), (3, 4)) * _MM.get(self._bytes[_UNITS] & 7, 1)
        if self._numbers("h", _SFORM_CODE)[0] <= 0 or not np.isfinite(sform).all():
            return None
        axes = sform[:, :3] / np.maximum(np.linalg.norm(sform[:, :3], axis=0), 1e-30)
        is_sheared = abs(np.linalg.det(axes)) > 0.1 and np.abs(axes.T @ axes - np.eye(3)).max() > _SHEAR
        return sform * [[-1], [-1], [1]] if is_sheared else None
