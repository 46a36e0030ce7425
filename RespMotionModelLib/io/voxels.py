"""The voxels behind a header. ITK checks neither their length nor their checksum, and reads only named files."""

import contextlib
import math
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError
from .temporary import temporary_folder_errors

MOST_VOXELS = 2**30
"""In one frame."""

MOST_COMPRESSION = 1100  # deflate cannot exceed 1032:1
MOST_FILES = 100_000  # behind one header
AT_END = -1
"""As an offset: the voxels are the file's last bytes."""

Encoding = Literal["raw", "deflate", "text", "hex"]

_PIECE = 1 << 22  # bytes
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


@contextlib.contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    """Turn a failure to open, inflate or parse a file into a message that names it."""
    try:
        yield
    except RespMotionError:
        raise
    except OSError as error:
        raise RespMotionError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    except EOFError as error:
        raise RespMotionError(f"{path} is truncated: {error}. Copy it again.") from error
    except (zlib.error, ValueError, LookupError, TypeError, OverflowError) as error:
        reason = f"its header lacks or misstates {error}" if isinstance(error, KeyError) else error
        raise RespMotionError(f"{path} is damaged: {reason}. Copy or export it again.") from error


@dataclass(frozen=True)
class StoredVoxels:
    """Where a file's values are, and how they are coded.

    Attributes:
        path: The file with the header.
        size: The number of values along each axis, from the one that varies fastest.
        dtype: Their type and byte order.
        encoding: How they are coded.
        parts: The files that hold equal shares of them, each with the offset at which its share starts.
        skip: The bytes that come before the values once they are inflated.
    """

    path: Path
    size: tuple[int, ...]
    dtype: np.dtype[Any]
    encoding: Encoding
    parts: list[tuple[Path, int]]
    skip: int = 0

    @property
    def nbytes(self) -> int:
        return math.prod(self.size) * self.dtype.itemsize

    def check_size(self, frame_voxels: int) -> None:
        """Refuse, without reading them, values that are absent, too many or cut short."""
        if missing := [file for file, _ in self.parts if not file.is_file()]:
            raise RespMotionError(f"{self.path} keeps its voxels in {missing[0]}, which is missing. Copy that too.")
        lengths = [file.stat().st_size for file, _ in self.parts]
        possible = min(self.size) > 0 and math.prod(self.size) <= MOST_COMPRESSION * sum(lengths)
        if not possible or frame_voxels > MOST_VOXELS or self.nbytes % len(self.parts):
            raise RespMotionError(
                f"{self.path} claims {'x'.join(map(str, self.size))} voxels. That is more than the file can hold, or "
                f"than the limit of {MOST_VOXELS:,} in a frame. It may be truncated or damaged: export it again."
            )
        for (file, offset), length in zip(self.parts, lengths, strict=True):
            if self.encoding == "raw" and length < (needed := max(offset, 0) + self.nbytes // len(self.parts)):
                raise RespMotionError(f"{file} is truncated: it has {length:,} bytes of {needed:,}. Copy it again.")

    def check_sum(self) -> None:
        """Refuse compressed values that are damaged."""
        if self.encoding == "deflate":
            for _ in self.pieces():
                pass

    def array(self) -> Array:
        """All values, with the slowest axis first."""
        values, filled = np.empty(self.nbytes, np.uint8), 0
        for piece in self.pieces():
            values.data[filled : filled + len(piece)] = piece
            filled += len(piece)
        return _native(values.view(self.dtype)).reshape(self.size[::-1])

    def pieces(self) -> Iterator[bytes]:
        """The values' bytes, a few MB at a time. A checksum is compared only after the last piece."""
        share = self.nbytes // len(self.parts)
        for file, offset in self.parts:
            with reading_errors(file), file.open("rb") as stream:
                stream.seek(file.stat().st_size - share if offset == AT_END else offset)
                place = -self.skip
                for piece in self._decoded(stream, self.skip + share):
                    yield piece[max(-place, 0) : max(share - place, 0)]
                    place += len(piece)
                if place < share:
                    raise EOFError(f"it has {max(place, 0):,} bytes of voxels of {share:,}")

    def _decoded(self, stream: IO[bytes], length: int) -> Iterator[bytes]:
        if self.encoding == "deflate":
            yield from _inflated(stream, length)
        elif self.encoding == "text":
            yield np.array(stream.read().replace(b",", b" ").split(), float).astype(self.dtype).tobytes()
        elif self.encoding == "hex":
            yield bytes.fromhex(b"".join(stream.read().split()).decode("ascii"))
        else:
            yield from (stream.read(_PIECE) for _ in range(0, length, _PIECE))


def _inflated(stream: IO[bytes], length: int) -> Iterator[bytes]:
    """Inflate members, of which gzip allows several, until one ends at or past `length` bytes."""
    packed = b""
    while length > 0:
        member = zlib.decompressobj(_ZLIB_OR_GZIP)
        while not member.eof:
            packed = packed or stream.read(_PIECE // 16)
            piece = member.decompress(packed, _PIECE)
            if not (packed or piece or member.eof):
                raise EOFError("its compressed voxels stop before their end, or are damaged")
            packed, length = member.unused_data if member.eof else member.unconsumed_tail, length - len(piece)
            yield piece


def _native(values: Array) -> Array:
    return values.astype(values.dtype.newbyteorder("="), copy=False)


class StoredFrames:
    """The frames along one axis, each of which can be read alone, from any thread.

    Frames that are compressed, interleaved or in several files are first laid out in an unnamed temporary file.
    """

    def __init__(self, voxels: StoredVoxels, axis: int) -> None:
        self._voxels, self._count = voxels, voxels.size[axis]
        self._shape = (*voxels.size[:axis], *voxels.size[axis + 1 :])[::-1]
        self._frame_bytes, self._lock = voxels.nbytes // self._count, threading.Lock()
        run = math.prod(voxels.size[:axis]) * voxels.dtype.itemsize
        self._copy: IO[bytes] | None = None
        if run < self._frame_bytes or voxels.encoding != "raw" or len(voxels.parts) > 1 or voxels.parts[0][1] == AT_END:
            with temporary_folder_errors():
                self._copy = tempfile.TemporaryFile()  # noqa: SIM115
                close = weakref.finalize(self, self._copy.close)
                try:
                    self._separate(self._copy, run)
                except BaseException:
                    close()
                    raise

    def __call__(self, index: int) -> Array:
        values = np.empty(self._frame_bytes, np.uint8)
        with reading_errors(self._voxels.path), contextlib.ExitStack() as stack:
            if self._copy is None:
                path, offset = self._voxels.parts[0]
                file: Any = stack.enter_context(path.open("rb"))
            else:
                stack.enter_context(self._lock)
                file, offset = self._copy, 0
            file.seek(offset + index * self._frame_bytes)
            if file.readinto(values.data) < len(values):
                raise EOFError(f"frame {index} is no longer there")
        return _native(values.view(self._voxels.dtype)).reshape(self._shape)

    def _separate(self, target: IO[bytes], run: int) -> None:
        """Make the frames follow each other, where they are stored in turns of `run` bytes each."""
        if run == self._frame_bytes:
            target.writelines(self._voxels.pieces())
        else:
            waiting, done, turn = bytearray(), 0, run * self._count
            for piece in self._voxels.pieces():
                waiting += piece
                turns = len(waiting) // turn
                runs = np.frombuffer(waiting[: turns * turn], f"V{run}").reshape(turns, self._count)
                for index in range(self._count if turns else 0):
                    target.seek(index * self._frame_bytes + done)
                    target.write(runs[:, index].tobytes())
                del waiting[: turns * turn]
                done += turns * run
        target.flush()


def numbered_files(pattern: str, first: int, last: int, step: int) -> list[str]:
    """The names that a header gives as a C format, such as `slice%03d.raw`, and an inclusive range."""
    numbers = range(first, last + (1 if step > 0 else -1), step)
    if len(numbers) > MOST_FILES:
        raise ValueError(f"it names {len(numbers):,} files, and the limit is {MOST_FILES:,}")
    return [pattern % number for number in numbers]


def header_lines(stream: IO[bytes]) -> Iterator[str]:
    """The lines of a text header, without their ends."""
    while line := stream.readline(_PIECE):
        yield line.decode("utf-8", "surrogateescape").rstrip("\r\n")
