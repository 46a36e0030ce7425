"""A NRRD header. ITK refuses an axis of time that has no direction, and passes on no units."""

import itertools
import re
from pathlib import Path

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError
from .voxels import AT_END, Encoding, StoredVoxels, header_lines, numbered_files, reading_errors

_TYPE_NAMES = {
    "i1": "signed char,int8,int8_t",
    "u1": "uchar,unsigned char,uint8,uint8_t",
    "i2": "short,short int,signed short,signed short int,int16,int16_t",
    "u2": "ushort,unsigned short,unsigned short int,uint16,uint16_t",
    "i4": "int,signed int,int32,int32_t",
    "u4": "uint,unsigned int,uint32,uint32_t",
    "i8": "longlong,long long,long long int,signed long long,signed long long int,int64,int64_t",
    "u8": "ulonglong,unsigned long long,unsigned long long int,uint64,uint64_t",
    "f4": "float",
    "f8": "double",
}
_TYPES = {name: code for code, names in _TYPE_NAMES.items() for name in names.split(",")}
_ENCODINGS: dict[str, Encoding] = {
    "raw": "raw",
    "gz": "deflate",
    "gzip": "deflate",
    "txt": "text",
    "text": "text",
    "ascii": "text",
    "hex": "hex",
}
_TO_LPS = {"right-anterior-superior": (-1, -1), "ras": (-1, -1), "left-anterior-superior": (1, -1), "las": (1, -1)}
_PLAIN_KINDS = ("domain", "space", "none", "???", "")


class NrrdHeader:
    """The header of a `.nrrd` or `.nhdr` file.

    Attributes:
        pairs: The `key:=value` lines.
        kinds: Each axis's kind, in lower case.
        voxels: Where the values are.
        steps: [coordinate, axis]: the step along each axis, in LPS where the space is named. NaN where there is none.
        origin: The place of the first value, in the same coordinates.
        frame_axis: The axis that the header marks as no direction in space, or None.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.pairs: dict[str, str] = {}
        self._fields: dict[str, str] = {}
        with reading_errors(path), path.open("rb") as stream:
            if stream.read(4) != b"NRRD":
                raise ValueError("it does not begin as NRRD does")
            lines, listed = itertools.takewhile(bool, header_lines(stream)), []
            for line in lines:
                if parts := re.fullmatch(r"([^#].*?)(:=|: )(.*)", line):
                    if parts[2] == ":=":
                        self.pairs[parts[1]] = parts[3]
                    else:
                        self._fields[parts[1].lower().replace(" ", "")] = parts[3].strip()
                if self.field("data file").split()[:1] == ["LIST"]:
                    listed = list(lines)
            self.voxels = self._voxels(listed, stream.tell())
            self.kinds = [self.of_axis("kinds", axis).lower() for axis in range(len(self.voxels.size))]
            self.steps, self.origin = self._geometry()
        marked = [axis for axis, kind in enumerate(self.kinds) if kind not in _PLAIN_KINDS]
        undirected = np.flatnonzero(np.isnan(self.steps[0])).tolist()
        self.frame_axis: int | None = next(iter(marked + undirected), None)

    def field(self, name: str) -> str:
        """A field, or "" if there is none."""
        return self._fields.get(name.replace(" ", ""), "")

    def of_axis(self, name: str, axis: int) -> str:
        """One axis's entry in a field, without its quotes, or "" if there is none."""
        entries = re.findall(r'"[^"]*"|\([^)]*\)|\S+', self.field(name))
        return str(entries[axis].strip('"')) if axis < len(entries) else ""

    def _voxels(self, listed: list[str], end: int) -> StoredVoxels:
        encoding, named = self._fields["encoding"].lower(), self.field("data file")
        if encoding in ("bz2", "bzip2"):
            raise RespMotionError(f"{self.path} is NRRD compressed with bzip2, which is not read. Save it with gzip.")
        order = "<>"[self.field("endian").lower() == "big"]
        dtype, size = np.dtype(order + _TYPES[self._fields["type"].lower()]), self._fields["sizes"].split()
        if numbered := re.fullmatch(r"(\S*%\S+) (-?\d+) (-?\d+) (-?\d+)( \d+)?", named):
            listed = numbered_files(numbered[1], int(numbered[2]), int(numbered[3]), int(numbered[4]))
        starts = [(self.path.parent / name, 0) for name in listed or [named]] if named else [(self.path, end)]
        parts = [(file, self._past_skipped_lines(file, start)) for file, start in starts]
        skip = int(self.field("byte skip") or 0)
        if _ENCODINGS[encoding] != "deflate":  # there, the bytes to skip are counted after inflating
            parts, skip = [(file, AT_END if skip < 0 else start + skip) for file, start in parts], 0
        if skip < 0 or not size:
            raise KeyError("byte skip" if size else "sizes")
        return StoredVoxels(self.path, tuple(map(int, size)), dtype, _ENCODINGS[encoding], parts, skip)

    def _past_skipped_lines(self, file: Path, start: int) -> int:
        if not (count := int(self.field("line skip") or 0)):
            return start
        with file.open("rb") as stream:
            stream.seek(start)
            return start + sum(map(len, itertools.islice(stream, count)))

    def _geometry(self) -> tuple[Array, Array]:
        axes = range(len(self.voxels.size))
        if not self.field("space directions"):
            spacings, firsts = (
                [float(self.of_axis(name, axis) or "nan") for axis in axes] for name in ("spacings", "axis mins")
            )
            return np.diag(np.nan_to_num(spacings, nan=1)), np.nan_to_num(firsts)
        vectors = [_numbers(self.of_axis("space directions", axis)) for axis in axes]
        count = max(map(len, vectors))
        steps = np.transpose([vector or [np.nan] * count for vector in vectors])
        space = re.sub(r"(-time|(?<=as)t)$", "", self.field("space").lower().replace(" ", "-"))
        signs = np.array([*_TO_LPS.get(space, (1, 1)), *[1] * count][:count])
        return steps * signs[:, None], np.nan_to_num(_numbers(self.field("space origin")) or [0] * count) * signs


def _numbers(vector: str) -> list[float]:
    return [] if vector.lower() in ("none", "") else [float(number) for number in vector.strip("()").split(",")]
