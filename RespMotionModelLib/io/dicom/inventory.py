"""What a folder holds, by SOP class. Nothing here raises: whatever is not a usable image is listed with its reason."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydicom import config, uid

from ...core.progress import Progress, reporting
from ...errors import RespMotionError
from ..images import MOST_COMPRESSION
from ..other_formats import other_format
from .headers import PARSING_ERRORS, PIXEL_MODULE, Header, read_header
from .slices import Slice, slices_in

SCANS = (
    uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage, uid.MRImageStorage,
    uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage, uid.PositronEmissionTomographyImageStorage,
    uid.EnhancedPETImageStorage, uid.LegacyConvertedEnhancedPETImageStorage,
)  # fmt: skip
"""The classes of tomographic images. Images of other classes are read only when asked for, or when alone."""

MOST_FILES = 500_000
_PLAIN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian)
_IDENTITY = ("SOPInstanceUID", "SeriesInstanceUID", "InstanceNumber", "ImagePositionPatient", "AcquisitionTime")
"""What a copy shares with its original. The first would do, but some anonymisers give every file one UID."""
_BLANK_START = 512  # bytes; DICOM has its prefix before that


@dataclass
class Inventory:
    """A folder's slices, and the rest of its files."""

    slices: list[Slice] = field(default_factory=list)
    objects: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    """The DICOM files that are not images, such as structure sets and doses, by their SOP class UID."""
    left_out: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    """Every file without a usable slice, by the reason."""
    unreadable: list[Path] = field(default_factory=list)
    """Those of them that may once have been an image."""

    def reasons(self) -> list[str]:
        """Each reason for leaving files out, with their names."""
        return [f"{names_of(paths)}: {reason}" for reason, paths in self.left_out.items()]


def names_of(paths: Sequence[Path], most: int = 5) -> str:
    more = f" and {len(paths) - most} more" * (len(paths) > most)
    return ", ".join(path.name for path in paths[:most]) + more


def take_inventory(files: Sequence[Path], progress: Progress | None = None) -> Inventory:
    if len(files) > MOST_FILES:
        raise RespMotionError(f"Found {len(files):,} files, and the limit is {MOST_FILES:,}. Name one study's folder.")
    inventory, copies = Inventory(), set()
    for path in reporting(files, len(files), progress, "Reading DICOM tags"):
        try:
            with config.disable_value_validation():  # its warnings would log values, such as a name
                slices = _slices_of(path, inventory)
        except RespMotionError as reason:
            inventory.left_out[str(reason)].append(path)
        except PARSING_ERRORS as error:
            inventory.left_out[f"truncated or damaged ({getattr(error, 'strerror', None) or error})"].append(path)
            inventory.unreadable.append(path)
        else:
            tags = slices[0].tags
            if (identity := (*map(tags.get, _IDENTITY), bool(slices[0].damage))) in copies:
                inventory.left_out["a copy of another file"].append(path)
            else:
                inventory.slices += slices
                copies.add(identity if "SOPInstanceUID" in tags else ())
    return inventory


def _slices_of(path: Path, inventory: Inventory) -> list[Slice]:
    """Raises RespMotionError with the reason, if a sound file has none."""
    header = read_header(path)
    if header is None:
        with path.open("rb") as file:
            if not file.read(_BLANK_START).strip(b"\0"):
                raise ValueError("empty, or only zeros")
        raise RespMotionError(other_format(path) or "not DICOM")
    sop_class = uid.UID(header.tags.get("SOPClassUID") or header.tags.get("MediaStorageSOPClassUID", ""))
    if not sop_class:
        raise ValueError(header.damage or "it names no SOP class")
    name, has_pixels = sop_class.name.replace(" Storage", ""), header.pixels is not None
    if "Image Storage" not in sop_class.name and not (has_pixels and sop_class.is_private):
        inventory.objects[sop_class].append(path)
        raise RespMotionError(f"DICOM {name}, which is not a series of images")
    if not header.damage and not has_pixels and not header.has_float_pixels and "Rows" not in header.tags:
        raise ValueError("an image without pixels")
    try:
        return slices_in(path, header, *_storage(path, header))
    except RespMotionError as reason:
        if header.damage:
            raise ValueError(header.damage) from reason
        raise RespMotionError(f"DICOM {name} that {reason}") from reason


def _storage(path: Path, header: Header) -> tuple[int | None, str]:
    """Where the pixels start if they are stored plainly, and why they cannot be read."""
    tags, syntax = header.tags, uid.UID(header.tags["TransferSyntaxUID"])
    if header.has_float_pixels:
        raise RespMotionError("has floating-point pixels")
    if header.damage or header.pixels is None:
        return None, header.damage or "an image without pixels"
    rows, columns, samples, bits, stored, signed = (int(tags[name]) for name in PIXEL_MODULE)
    if samples != 1:
        raise RespMotionError("is in colour")
    if bits not in (8, 16, 32):
        raise RespMotionError(f"has {bits} bits a pixel")
    if not 0 < stored <= bits or signed not in (0, 1):
        raise ValueError("its pixels' format is impossible")
    needed = math.prod((int(tags.get("NumberOfFrames") or 1), rows, columns, bits // 8))
    (offset, length), size = header.pixels, path.stat().st_size
    room = min(length, size - offset) if syntax in _PLAIN else 100 * MOST_COMPRESSION * size
    return offset if syntax in _PLAIN else None, "it claims more pixels than it holds" * (needed > room)
