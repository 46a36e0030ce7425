"""Siemens mosaics: a volume's slices as the tiles of one picture, row by row in a square."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom

from ...core.grid import Array, Grid
from ...errors import RespMotionError

_CSA_IMAGE_HEADER = 0x00291010
_CSA_TAG = struct.Struct("<64s12xi4x")  # a name and its number of items
_CSA_ITEM = struct.Struct("<4xi8x")  # the length of the text that follows, which is padded to 4 bytes


def mosaic_tiles(path: Path, tags: dict[str, str], picture: Grid) -> Iterator[tuple[tuple[slice, slice], Array]]:
    """Each slice's rows and columns in the picture, and its position.

    The stated position is that of a slice as large as the picture, around the first slice's centre. The slices follow
    along the CSA header's normal; without one, Siemens counts them towards the left, the back or the head.
    """
    stored = pydicom.dcmread(path, force=True, specific_tags=[pydicom.tag.Tag(_CSA_IMAGE_HEADER)]).get(
        _CSA_IMAGE_HEADER
    )
    csa = bytes(stored.value) if stored else b""
    counts = _csa_numbers(csa, b"NumberOfImagesInMosaic") or [float(tags.get("NumberOfImagesInMosaic", 0))]
    count = int(counts[0])
    side = math.ceil(math.sqrt(max(count, 1)))
    if count < 1 or picture.size[0] % side or picture.size[1] % side:
        raise RespMotionError("is a Siemens mosaic without the private tags that count its slices")
    columns, rows, normal = picture.size[0] // side, picture.size[1] // side, picture.axes[:, 2]
    towards = _csa_numbers(csa, b"SliceNormalVector") or np.eye(3)[np.argmax(np.abs(normal))]
    step = normal * np.sign(normal @ towards) * abs(float(tags.get("SpacingBetweenSlices", picture.spacing[2])))
    first = picture.points_at([(picture.size[0] - columns) / 2, (picture.size[1] - rows) / 2, 0])
    for number in range(count):
        top, left = rows * (number // side), columns * (number % side)
        yield (slice(top, top + rows), slice(left, left + columns)), first + number * step


def _csa_numbers(csa: bytes, name: bytes) -> list[float]:
    """The values under a name in a CSA header of the second kind."""
    place, numbers = csa.find(name + b"\0"), []
    if place < 0 or not csa.startswith(b"SV10"):
        return []
    items, place = _CSA_TAG.unpack_from(csa, place)[1], place + _CSA_TAG.size
    for _ in range(items):
        length, place = max(_CSA_ITEM.unpack_from(csa, place)[0], 0), place + _CSA_ITEM.size
        if text := csa[place : place + length].strip(b" \0"):
            numbers.append(float(text))
        place += length + -length % 4
    return numbers
