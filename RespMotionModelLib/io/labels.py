"""Labels and masks from files."""

from pathlib import Path

import SimpleITK as sitk

from ..core.series import Series
from ..core.targets import Labels, masks_by_name, one_mask
from ..errors import RespMotionError
from .atomic import PathLike
from .images import read_image
from .listing import files_in
from .series import read_series

_SEGMENTATION = (".seg.nrrd", ".seg.nhdr")


def stored_labels(path: PathLike) -> Labels:
    """A file's labels in the form that it holds them. Every reader of labels goes through here."""
    return read_image(path)


def read_labels(path: PathLike, *, label: str | int | None = None) -> dict[str, sitk.Image]:
    """Read the segments of a Slicer segmentation, or the labels of a label image, as masks by name.

    Args:
        path: A `.seg.nrrd` file, with or without layers, or a NIfTI, NRRD or MetaImage label image.
        label: The name or value of the only one to read. None reads all.

    Returns:
        For each that is not empty, a mask of 1 inside and 0 outside on the file's grid. A segment goes by its name, and
        any other label by its value. Masks may overlap.

    Raises:
        RespMotionError: If the file cannot be read or holds no whole-numbered labels, `label` names none of them, or
            the masks would take more than 4 GB.
    """
    return masks_by_name(stored_labels(path), label)


def read_mask(path: PathLike, label: str | None = None) -> sitk.Image:
    """One label of a file, or else all of them together."""
    return one_mask(stored_labels(path), label)


def read_masks(path: Path, label: str | None = None) -> Series:
    """A mask for each frame: from a folder of segmentations, which may differ in extent, or from any series."""
    if path.name.lower().endswith(_SEGMENTATION):
        raise RespMotionError(f"{path} is one segmentation. Expected a mask for each frame: give a folder of them.")
    if files := files_in(path, _SEGMENTATION):
        return Series([read_mask(file, label) for file in files])
    series = read_series(path)
    return series if label is None else Series([one_mask(image, label) for image in series])
