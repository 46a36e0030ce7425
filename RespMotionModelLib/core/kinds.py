"""What a derived image is. The note stays with it in its file, and becomes its description in DICOM."""

from typing import Literal, get_args

import SimpleITK as sitk

Kind = Literal["Average", "MIP", "Mid-position", "ITV mask"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_KEY, _PREFIX = "ITK_FileNotes", "RespMotionModel "


def called(kind: Kind, image: sitk.Image) -> sitk.Image:
    """The same image, with the note."""
    image.SetMetaData(_KEY, _PREFIX + kind)
    return image


def kind_of(image: sitk.Image) -> Kind | None:
    note = image.GetMetaData(_KEY) if image.HasMetaDataKey(_KEY) else ""
    return next((kind for kind in KINDS if note == _PREFIX + kind), None)
