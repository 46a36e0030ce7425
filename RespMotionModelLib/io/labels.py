"""Labels and masks from files."""

from pathlib import Path

import SimpleITK as sitk

from ..core.series import Series
from ..core.targets import Labels, masks_by_name, one_mask
from ..errors import RespMotionError
from .atomic import PathLike
from .images import IMAGE_ENDINGS, read_image
from .listing import files_in
from .series import read_series

_SEGMENTATION = (".seg.nrrd", ".seg.nhdr")


def is_structure_set(path: PathLike) -> bool:
    """Whether it is an RTSTRUCT file, whatever its name."""
    if not Path(path).is_file() or str(path).lower().endswith(IMAGE_ENDINGS):
        return False
    from .dicom.inventory import take_inventory  # pydicom takes a while to load
    from .dicom.structures import STRUCTURE_SET

    return STRUCTURE_SET in take_inventory([Path(path)]).objects


def stored_labels(path: PathLike, label: str | int | None = None) -> Labels:
    """A file's labels in the form that it holds them. Every reader of labels goes through here.

    If only one `label` will be used, the other ROIs of a structure set are not made into masks.
    """
    if not is_structure_set(path):
        return read_image(path)
    from .dicom.structures import structure_masks

    return structure_masks(Path(path), label)


def read_labels(path: PathLike, *, label: str | int | None = None) -> dict[str, sitk.Image]:
    """Read the segments of a segmentation, the ROIs of a structure set, or a label image, as masks by name.

    Args:
        path: A `.seg.nrrd` file, with or without layers; a DICOM RTSTRUCT; or a NIfTI, NRRD or MetaImage label image.
        label: The name or value of the only one to read. None reads all.

    Returns:
        For each that is not empty, a mask of 1 inside and 0 outside on the file's grid. A segment goes by its name, and
        any other label by its value. Masks may overlap. An ROI goes by its name too, on a grid of its own, with a
        plane for each slice and pixels as fine as 0.25 mm.

    Raises:
        RespMotionError: If the file cannot be read or holds no whole-numbered labels, `label` names none of them, or
            the masks would take more than 4 GB.
    """
    return masks_by_name(stored_labels(path, label), label)


def read_mask(path: PathLike, label: str | None = None) -> sitk.Image:
    """One label of a file, or else all of them together."""
    return one_mask(stored_labels(path, label), label)


def read_masks(path: Path, label: str | None = None) -> Series:
    """A mask for each frame: from a folder of segmentations, which may differ in extent, or from any series."""
    if path.name.lower().endswith(_SEGMENTATION):
        raise RespMotionError(f"{path} is one segmentation. Expected a mask for each frame: give a folder of them.")
    if files := files_in(path, _SEGMENTATION):
        return Series([read_mask(file, label) for file in files])
    series = read_series(path)
    return series if label is None else Series([one_mask(image, label) for image in series])
