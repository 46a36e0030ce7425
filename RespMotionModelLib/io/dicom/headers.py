"""The few tags of a DICOM file that say what it holds, as text by keyword."""

import functools
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pydicom
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.filereader import data_element_generator
from pydicom.values import convert_value

DESCRIPTORS = (
    "Modality", "ImageType", "ComplexImageComponent", "AcquisitionContrast", "EchoNumbers", "EchoTime", "InversionTime",
    "FlipAngle", "ScanningSequence", "SequenceVariant", "SequenceName", "MRAcquisitionType", "DiffusionBValue",
    "DiffusionGradientOrientation", "ASLContext", "SliceThickness", "KVP", "ConvolutionKernel", "FilterType",
    "ReconstructionAlgorithm", "MonoenergeticEnergyEquivalent", "ReconstructionMethod", "CorrectedImage",
    "AttenuationCorrectionMethod", "ScatterCorrectionMethod", "Units", "DecayCorrection", "GEImageType", "GEBValue",
    "PhilipsBValue", "SiemensBValue", "SiemensCoil", "FrameOfReferenceUID", "StudyInstanceUID",
)  # fmt: skip
"""What describes the acquisition and the reconstruction. Frames of one series agree in all of it."""

PIXEL_MODULE = (
    "Rows", "Columns", "SamplesPerPixel", "BitsAllocated", "BitsStored", "PixelRepresentation",
)  # fmt: skip

KEYWORDS = (
    *DESCRIPTORS, *PIXEL_MODULE, "SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "SeriesNumber", "InstanceNumber",
    "SeriesDescription", "ImageComments", "ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing",
    "SpacingBetweenSlices", "StackID", "NumberOfFrames", "RescaleSlope", "RescaleIntercept", "SeriesType", "ImageIndex",
    "NominalPercentageOfRespiratoryPhase", "TemporalPositionIdentifier", "AcquisitionNumber", "AcquisitionDateTime",
    "AcquisitionDate", "AcquisitionTime", "ContentDate", "ContentTime", "SeriesDate", "SeriesTime", "TriggerTime",
    "FrameReferenceDateTime", "FrameReferenceTime", "TemporalPositionTimeOffset", "TemporalResolution", "FrameTime",
    "RepetitionTime", "EchoPlanarPulseSequence", "ActualFrameDuration", "DecayCorrected", "DecayCorrectionDateTime",
    "NumberOfImagesInMosaic", "MediaStorageSOPClassUID", "TransferSyntaxUID",
)  # fmt: skip

# Vendors' own tags, each with its VR and the creator that must have reserved its block.
_PRIVATE = {
    "NumberOfImagesInMosaic": (0x0019100A, "US", b"SIEMENS MR HEADER"),
    "SiemensBValue": (0x0019100C, "IS", b"SIEMENS MR HEADER"),
    "SiemensCoil": (0x0051100F, "LO", b"SIEMENS MR HEADER"),
    "GEImageType": (0x0043102F, "SS", b"GEMS_PARM_01"),
    "GEBValue": (0x00431039, "IS", b"GEMS_PARM_01"),
    "PhilipsBValue": (0x20011003, "FL", b"Philips Imaging DD 001"),
    "PhilipsSUVScale": (0x70531000, "DS", b"Philips PET Private Group"),
}
_PUBLIC: dict[Any, tuple[str, str]] = {
    tag: (name, dictionary_VR(tag)) for name in KEYWORDS if (tag := tag_for_keyword(name))
}
_ASCII = frozenset(("CS", "DA", "DS", "DT", "IS", "TM", "UI"))  # PS3.5 6.2: no character set applies to these
_CHARACTER_SET, _SYNTAX, _PIXELS, _FLOAT_PIXELS = 0x00080005, 0x00020010, 0x7FE00010, (0x7FE00008, 0x7FE00009)
_PER_FRAME = 0x52009230
_PREAMBLE, _LONGEST_VALUE = 132, 1024  # bytes; longer values are skipped
_BARE_STARTS = (b"\2\0", b"\x08\0", b"\0\x08")  # the first group of a file without a preamble, in either byte order
_FOR_DCMREAD = (pydicom.uid.ExplicitVRBigEndian, pydicom.uid.DeflatedExplicitVRLittleEndian)

PARSING_ERRORS = (
    OSError, EOFError, struct.error, zlib.error, LookupError, ValueError, TypeError, AttributeError, OverflowError,
    NotImplementedError, RecursionError, pydicom.errors.BytesLengthException,
)  # fmt: skip
"""What pydicom raises for damaged files."""


class Header(NamedTuple):
    """A file's tags, as far as they could be read, and what stopped that.

    `pixels` is where the value of PixelData starts and how many bytes it has, as stated; None if there is none.
    """

    tags: dict[str, str]
    pixels: tuple[int, int] | None
    is_enhanced: bool
    has_float_pixels: bool
    damage: str


def read_header(path: Path) -> Header | None:
    """None if the file is not DICOM."""
    elements, damage = dict[int, Any](), ""
    with path.open("rb") as file:
        start = file.read(_PREAMBLE)
        if not (start.endswith(b"DICM") or start.startswith(_BARE_STARTS)):
            return None
        try:
            for element in _elements(file, has_preamble=start.endswith(b"DICM")):
                elements[int(element.tag)] = element
            tags = _texts(elements)
        except PARSING_ERRORS as error:
            damage, tags = str(error), _texts({tag: each for tag, each in elements.items() if _is_ascii(tag)})
    if "SOPClassUID" not in tags and not start.endswith(b"DICM"):
        return None
    pixels = elements.get(_PIXELS)
    return Header(
        tags,
        pixels and (pixels.value_tell, pixels.length),
        _PER_FRAME in elements,
        any(tag in elements for tag in _FLOAT_PIXELS),
        damage,
    )


def _is_ascii(tag: int) -> bool:
    return tag in _PUBLIC and _PUBLIC[tag][1] in _ASCII


def _elements(file: BinaryIO, *, has_preamble: bool) -> Iterator[Any]:
    """A file's unconverted elements. `dcmread` takes several times as long as its parser, so it gets only odd files."""
    meta = list(data_element_generator(file, False, True, lambda tag, *_: tag >> 16 != 2)) if has_preamble else []
    syntax = next((_ascii(each.value) for each in meta if each.tag == _SYNTAX), "")
    yield from meta
    if syntax and syntax not in _FOR_DCMREAD:
        yield from data_element_generator(
            file, syntax == pydicom.uid.ImplicitVRLittleEndian, True, None, _LONGEST_VALUE
        )
        return
    file.seek(0)
    dataset = pydicom.dcmread(file, _LONGEST_VALUE, force=True)
    yield from (element for _, element in dataset.items())
    if not syntax:  # only the byte order matters from here on
        is_little = all(getattr(element, "is_little_endian", True) for _, element in dataset.items())
        guessed = pydicom.uid.ExplicitVRLittleEndian if is_little else pydicom.uid.ExplicitVRBigEndian
        name = dataset.file_meta.get("TransferSyntaxUID") or guessed
        yield RawDataElement(pydicom.tag.Tag(_SYNTAX), "UI", len(name), name.encode(), 0, False, True)


def _ascii(value: Any) -> str:
    return str(value.decode("latin-1").strip(" \0"))


def _texts(elements: dict[int, Any]) -> dict[str, str]:
    stated = elements[_CHARACTER_SET].value if _CHARACTER_SET in elements else None
    character_set = _ascii(stated) if isinstance(stated, bytes) else as_text(stated or "")
    wanted = [(elements[tag], *_PUBLIC[tag]) for tag in elements.keys() & _PUBLIC.keys()]
    for name, (tag, vr, creator) in _PRIVATE.items():
        if tag in elements and creator in (getattr(elements.get(tag & 0xFFFF0000 | 0x10), "value", None) or b""):
            wanted.append((elements[tag], name, vr))
    return {
        name: _ascii(each.value) if vr in _ASCII else _converted(vr, each.value, each.is_little_endian, character_set)
        for each, name, vr in wanted
        if each.value
    }


@functools.lru_cache(4096)
def _converted(vr: str, value: bytes, is_little_endian: bool, character_set: str) -> str:
    element = RawDataElement(pydicom.tag.Tag(0), vr, len(value), value, 0, False, is_little_endian)
    return as_text(convert_value(vr, element, convert_encodings(character_set.split("\\"))))


def as_text(value: Any) -> str:
    """A value that pydicom has converted, with a backslash between its parts as in DICOM."""
    return "\\".join(map(str, value)) if isinstance(value, list | pydicom.multival.MultiValue) else str(value)
