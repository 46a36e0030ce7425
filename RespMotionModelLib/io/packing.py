"""Writing a gzip file (RFC 1952) on several threads."""

import struct
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ..core.kernels.threads import map_threaded

_HEADER = b"\x1f\x8b\x08" + bytes(6) + b"\xff"  # deflate, with no name, no time and no named system
_STORED_BYTES = 2**16 - 1  # the most in one block that is not compressed (RFC 1951, 3.2.4)
_LAST_BLOCK = b"\x03\x00"  # empty

Bytes = bytes | memoryview


def write_gzip(piece: Callable[[int], Bytes], count: int, path: Path, *, compressed: bool) -> None:
    """Write `count` pieces as one member, since some readers stop after the first. Each is packed on its own."""

    def packed(index: int) -> tuple[Bytes, list[Bytes]]:
        plain = piece(index)
        return plain, _deflated(plain) if compressed else _stored(plain)

    checksum = length = 0
    with path.open("wb") as file, closing(map_threaded(packed, range(count))) as pieces:
        file.write(_HEADER)
        for plain, blocks in pieces:
            checksum, length = zlib.crc32(plain, checksum), length + len(plain)
            file.writelines(blocks)
        file.write(_LAST_BLOCK + struct.pack("<2I", checksum, length % 2**32))


def _deflated(plain: Bytes) -> list[Bytes]:
    packer = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=-zlib.MAX_WBITS)
    return [packer.compress(plain), packer.flush(zlib.Z_SYNC_FLUSH)]


def _stored(plain: Bytes) -> list[Bytes]:
    """What zlib's level 0 gives, without its three copies of the bytes."""
    parts = (plain[start : start + _STORED_BYTES] for start in range(0, len(plain), _STORED_BYTES))
    return [each for part in parts for each in (struct.pack("<B2H", 0, len(part), len(part) ^ 0xFFFF), part)]
