"""What a Slicer sequence (`.seq.nrrd`) has beyond the NRRD that ITK reads and writes: a list axis with times."""

import gzip
import io
import itertools
import re
from collections.abc import Callable, Iterable
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import SimpleITK as sitk

from ..core.clock import Timing, item_attributes, sequence_index, sequence_timing
from ..core.grid import Array, Grid
from ..errors import RespMotionError
from .atomic import PathLike, whole_file
from .images import ImageFile

_LONGEST_LINE = 1 << 22  # bytes
_PIECE_VALUES = 1 << 20


def stored_timing(file: ImageFile) -> Timing:
    """The timing in a sequence's header. ITK passes on its index values, but not their unit."""
    axis = 0 if file.field("axis 0 index values") else 3
    values = [unquote(value) for value in file.field(f"axis {axis} index values").split()]
    if len(values) != file.header.GetNumberOfComponents():
        return Timing()
    line = re.search(r"^units:(.*)$", _header(file), re.MULTILINE)
    units = re.findall(r'"([^"]*)"', line[1]) if line else [""]
    with file.errors():
        return sequence_timing(values, units[-bool(axis)], lambda item, name: file.field(_item_key(axis, item, name)))


def _item_key(axis: int, item: int, name: str) -> str:
    return f"axis {axis} item {item:04d} {name}"


def _header(file: ImageFile) -> str:
    with file.path.open("rb") as stream:
        lines = itertools.takewhile(bytes.strip, iter(lambda: stream.readline(_LONGEST_LINE), b""))
        return b"".join(lines).decode("latin-1").removesuffix("\n")


def sequence_frames(file: ImageFile) -> Callable[[int], sitk.Image] | None:
    """A loader of single frames, if the file is laid out as Slicer writes it. ITK can only read them all."""
    header, info = _header(file), file.header
    lines = set(header.split("\n"))
    interleaved, packed = "kinds: list domain domain domain" in lines, "encoding: gzip" in lines
    known = (interleaved or "kinds: domain domain domain list" in lines) and (packed or "encoding: raw" in lines)
    if not known or "endian: little" not in lines or re.search(r"^(data ?file|\w+ ?skip):", header, re.MULTILINE):
        return None
    grid = Grid(info.GetSize(), info.GetSpacing(), info.GetOrigin(), info.GetDirection())
    count = info.GetNumberOfComponents()
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1, 1], info.GetPixelID())).dtype
    path, start, frame_bytes = file.path, len(header) + 2, grid.count * dtype.itemsize
    if packed or interleaved:
        path = file.scratch("frames.raw")
        with file.errors(), file.path.open("rb") as stored, path.open("wb") as plain:
            stored.seek(start)
            rows = count if interleaved else 1
            _separate(
                gzip.GzipFile(fileobj=stored) if packed else stored, plain, rows, count * grid.count // rows, dtype
            )
        start = 0
    if path.stat().st_size < start + count * frame_bytes:
        raise RespMotionError(f"{file.path} is truncated. Copy it again.")

    def frame(index: int) -> sitk.Image:
        with file.errors():  # holding `file` also keeps its scratch folder
            voxels = np.fromfile(path, dtype, grid.count, offset=start + index * frame_bytes)
        return grid.image(voxels.reshape(grid.shape))

    return frame


def _separate(source: io.BufferedIOBase, target: IO[bytes], rows: int, length: int, dtype: np.dtype[Any]) -> None:
    """Copy `rows` interleaved runs of `length` values so that they follow each other, a piece at a time."""
    piece = max(_PIECE_VALUES // rows, 1024)
    for first in range(0, length, piece):
        values = np.empty((min(piece, length - first), rows), dtype)
        if source.readinto(values.data.cast("B")) < values.nbytes:
            raise EOFError("it ends too soon")
        for row, run in enumerate(values.T):
            target.seek((row * length + first) * dtype.itemsize)
            target.write(run.tobytes())
    source.read(1)  # gzip checks its sum at the end


def write_sequence(frames: Iterable[Array], count: int, grid: Grid, timing: Timing, path: PathLike) -> None:
    """Write [k, j, i] arrays one after another, so that only one is in memory."""
    name, unit, values = sequence_index(timing.times, count)
    attributes = [(item, *pair) for item in range(count) for pair in item_attributes(timing, item).items()]
    with whole_file(path) as scratch, scratch.open("wb") as file:
        for index, frame in enumerate(frames):
            if index == 0:
                dtype = frame.dtype.newbyteorder("<")
                lines = [
                    "NRRD0004",
                    f"type: {({'float32': 'float', 'float64': 'double'}).get(dtype.name, dtype.name)}",
                    "dimension: 4",
                    "space: left-posterior-superior",
                    f"sizes: {' '.join(map(str, (*grid.size, count)))}",
                    f"space directions: {' '.join(map(_vector, grid.index_to_point[:3, :3].T))} none",
                    "kinds: domain domain domain list",
                    f'labels: "" "" "" "{name}"',
                    f'units: "" "" "" "{unit}"',
                    "endian: little",
                    "encoding: raw",
                    f"space origin: {_vector(grid.origin)}",
                    "DataNodeClassName:=vtkMRMLScalarVolumeNode",
                    "axis 3 index type:=numeric",
                    f"axis 3 index values:={' '.join(values)}",
                    *(f"{_item_key(3, item, key)}:={text}" for item, key, text in attributes),
                ]
                file.write("\n".join([*lines, "", ""]).encode("ascii"))
            if frame.ndim != 3 or not np.can_cast(frame.dtype, dtype):
                raise RespMotionError(
                    f"Frame {index} holds {frame.dtype} in {frame.ndim}-D. Expected 3-D {dtype.name}, as frame 0."
                )
            file.write(np.ascontiguousarray(frame, dtype).data)


def _vector(numbers: Iterable[float]) -> str:
    return f"({','.join(repr(float(number)) for number in numbers)})"
