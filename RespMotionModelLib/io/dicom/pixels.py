"""A slice's values. They are the stored ones times the slope plus the intercept, under every transfer syntax."""

import functools
import io
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import encaps, uid

from ...core.grid import Array
from ...errors import RespMotionError
from ..temporary import as_file
from .headers import PARSING_ERRORS, PIXEL_MODULE
from .slices import Slice

_FOR_ITK = tuple(f"1.2.840.10008.1.2.4.{number}" for number in (51, 57, 70, 80, 81, 90, 91))
"""12-bit JPEG, lossless JPEG and JPEG-LS, for which Slicer has none of pydicom's decoders; and JPEG 2000, whose signed
values overflow in Slicer 5.10's pydicom."""


def pixels_of(image: Slice) -> Array:
    """[row, column]. Whole numbers stay whole, unless a slope or PET calls for floats."""
    try:
        values = _stored(image)
    except RespMotionError:
        raise
    except (*PARSING_ERRORS, RuntimeError, StopIteration) as error:
        syntax = uid.UID(image.tags["TransferSyntaxUID"]).name
        raise RespMotionError(
            f"Cannot decode {image.path}, which is stored as {syntax}. That is not read here, or the file is damaged: "
            "export it again, uncompressed."
        ) from error
    if unused := int(image.tags["BitsAllocated"]) - int(image.tags["BitsStored"]):  # they may hold overlays
        values = (values << unused) >> unused
    values = values if image.tile is None else values[image.tile]
    slope, intercept = image.number("RescaleSlope") or 1.0, image.number("RescaleIntercept") or 0.0
    if slope != 1 or intercept % 1 or image.tags.get("Modality") == "PT":
        return values * np.float32(slope) + np.float32(intercept)
    return values.astype(np.int32) + int(intercept) if intercept else values


def _stored(image: Slice) -> Array:
    rows, columns, _, bits, _, signed = (int(image.tags[name]) for name in PIXEL_MODULE)
    syntax = uid.UID(image.tags["TransferSyntaxUID"])
    if image.offset is not None:  # plain pixels: through pydicom, a folder would load slower than in SimpleITK
        kind, count = np.dtype(f"{'><'[syntax.is_little_endian]}{'ui'[signed]}{bits // 8}"), rows * columns
        values = np.fromfile(image.path, kind, count, offset=image.offset + image.frame * count * kind.itemsize)
        return values.astype(kind.newbyteorder("="), copy=False).reshape(rows, columns)
    version = image.path, image.path.stat().st_mtime_ns
    if not syntax.is_compressed:
        return _inflated(*version).reshape(-1, rows, columns)[image.frame]
    frame = _one_frame(image, _compressed_frames(*version)[image.frame])
    values = _decoded_by_itk(frame) if syntax in _FOR_ITK else frame.pixel_array
    return values.astype(f"{'ui'[signed]}{bits // 8}", copy=False).reshape(rows, columns)


@functools.lru_cache(maxsize=4)
def _inflated(path: Path, _modified: int) -> Array:
    return pydicom.dcmread(path).pixel_array


@functools.lru_cache(maxsize=4)
def _compressed_frames(path: Path, _modified: int) -> list[bytes]:
    dataset = pydicom.dcmread(path, force=True)
    count = int(dataset.get("NumberOfFrames") or 1)
    if hasattr(encaps, "generate_frames"):
        return list(encaps.generate_frames(dataset.PixelData, number_of_frames=count))
    return list(encaps.generate_pixel_data_frame(dataset.PixelData, count))  # pydicom 2


def _one_frame(image: Slice, compressed: bytes) -> Any:
    """A picture of just these pixels, with nothing that a decoder might rescale or invert them by."""
    meta = pydicom.dataset.FileMetaDataset()
    meta.TransferSyntaxUID = uid.UID(image.tags["TransferSyntaxUID"])
    frame: Any = pydicom.FileDataset("", {}, b"\0" * 128, meta, is_implicit_VR=False, is_little_endian=True)
    frame.update({name: int(image.tags[name]) for name in PIXEL_MODULE})
    frame.SOPClassUID = meta.MediaStorageSOPClassUID = uid.SecondaryCaptureImageStorage
    frame.HighBit, frame.PhotometricInterpretation = frame.BitsStored - 1, "MONOCHROME2"
    frame.add_new("PixelData", "OB", encaps.encapsulate([compressed]))
    frame["PixelData"].is_undefined_length, meta.FileMetaInformationGroupLength = True, 0
    return frame


def _decoded_by_itk(frame: Any) -> Array:
    frame.save_as(content := io.BytesIO())
    with as_file(content.getvalue()) as path:
        return sitk.GetArrayFromImage(sitk.ReadImage(path, imageIO="GDCMImageIO"))
