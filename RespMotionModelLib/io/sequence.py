"""What a Slicer sequence (`.seq.nrrd`) has beyond the NRRD that ITK reads and writes: a list axis with times."""

from collections.abc import Iterable
from urllib.parse import unquote

import numpy as np

from ..core.clock import Timing, item_attributes, sequence_index, sequence_timing
from ..core.grid import Array, Grid
from ..errors import RespMotionError
from .atomic import PathLike, whole_file
from .nrrd import NrrdHeader


def stored_timing(header: NrrdHeader, axis: int) -> Timing | None:
    """The timing of a sequence whose items lie along `axis`; None if it has no index value for each."""
    values = [unquote(value) for value in header.pairs.get(f"axis {axis} index values", "").split()]
    if len(values) != header.voxels.size[axis]:
        return None
    unit = header.of_axis("units", axis)
    return sequence_timing(values, unit, lambda item, name: header.pairs.get(_item_key(axis, item, name)))


def _item_key(axis: int, item: int, name: str) -> str:
    return f"axis {axis} item {item:04d} {name}"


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
