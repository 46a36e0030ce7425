"""The container of model and motion files: a NumPy `.npz` with a kind and a format version, and no pickle."""

import contextlib
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..core.grid import Array, Grid
from ..errors import RespMotionError
from .atomic import PathLike, whole_file

FORMAT_VERSION = 3

Source = PathLike | IO[bytes]

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    KeyError,
    IndexError,
    TypeError,
    ValueError,
    OSError,
    RuntimeError,
)


def pack_grid(grid: Grid) -> Array:
    """Size, spacing, origin and direction, as 18 numbers."""
    return np.concatenate([grid.size, grid.spacing, grid.origin, grid.direction])


def unpack_grid(numbers: Array) -> Grid:
    return Grid(*map(tuple, np.split(numbers, [3, 6, 9])))


def write_archive(target: Source, kind: str, arrays: Mapping[str, Any]) -> None:
    """Store the arrays that are not None."""
    contents = {name: array for name, array in arrays.items() if array is not None}
    with contextlib.ExitStack() as stack:
        if not hasattr(target, "write"):
            target = stack.enter_context(stack.enter_context(whole_file(target)).open("wb"))
        np.savez(target, kind=f"RespMotionModel {kind}", format_version=FORMAT_VERSION, **contents)  # type: ignore[arg-type]


def archive_kind(path: PathLike) -> str | None:
    """The kind, "model" or "motion", of one of our files; else None."""
    with contextlib.suppress(*_DAMAGE), zipfile.ZipFile(path) as archive:
        return str(_read_member(archive, "kind.npy")).removeprefix("RespMotionModel ")
    return None


@contextlib.contextmanager
def read_archive(source: Source, kind: str) -> Iterator[dict[str, Array]]:
    """Yield the arrays of a file of this kind. A fault in them, also one found inside the block, names the file."""
    name = "The stored data" if hasattr(source, "read") else str(source)
    if not hasattr(source, "read") and not Path(source).is_file():
        raise RespMotionError(f"There is no file {name}. Expected a {kind} file.")
    try:
        with zipfile.ZipFile(source) as archive:
            found = str(_read_member(archive, "kind.npy"))
            version = int(_read_member(archive, "format_version.npy"))
            if found != f"RespMotionModel {kind}":
                refusal = f"{name} is a {found} file, but a {kind} file is needed here."
            elif version > FORMAT_VERSION:
                refusal = f"{name} has the newer format version {version}. Update RespMotionModel to read it."
            else:
                yield {member.removesuffix(".npy"): _read_member(archive, member) for member in archive.namelist()}
                return
    except _DAMAGE as error:
        raise RespMotionError(
            f"{name} is damaged, or is not a RespMotionModel {kind} file ({error}). Copy or make it again."
        ) from error
    raise RespMotionError(refusal)


def _read_member(archive: zipfile.ZipFile, member: str) -> Array:
    """One array, refused before memory is taken if it claims to be larger than the file."""
    entry = archive.getinfo(member)
    with archive.open(entry) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if np.prod(shape, dtype=float) * dtype.itemsize > min(entry.file_size, archive.start_dir):  # type: ignore[attr-defined]
            raise ValueError(f"{member} claims the shape {shape}")
        file.seek(0)
        array: Array = np.lib.format.read_array(file, allow_pickle=False)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{member} holds NaN")
    return array
