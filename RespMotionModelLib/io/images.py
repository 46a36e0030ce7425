"""Single image files. SimpleITK reads their headers and writes them; what it leaves unchecked is checked here."""

import contextlib
import math
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array
from ..errors import RespMotionError
from .atomic import PathLike, whole_file
from .metaimage import metaimage_voxels
from .nifti_header import NiftiHeader
from .nrrd import NrrdHeader
from .other_formats import other_format
from .packing import write_gzip
from .temporary import temporary_folder_errors
from .upright import upright
from .voxels import MOST_COMPRESSION as MOST_COMPRESSION, MOST_VOXELS as MOST_VOXELS, StoredFrames

IMAGE_ENDINGS = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")

ImageEnding = Literal[".nii", ".nii.gz", ".nrrd", ".mha"]
"""Those that can be written too."""

_CHUNK = 1 << 22  # bytes
_LAS = ("las", "left-anterior-superior")  # ITK mirrors the wrong axis of this space


@contextlib.contextmanager
def itk_errors(action: str, advice: str) -> Iterator[None]:
    """Turn ITK's exceptions into one line: what failed, ITK's last words on it, and what to do."""
    try:
        yield
    except (RuntimeError, EOFError, zlib.error, OSError) as error:
        reason = (
            (getattr(error, "strerror", None) or str(error))
            .strip()
            .splitlines()[-1]
            .split("): ")[-1]
            .removeprefix("sitk::ERROR: ")
            .rstrip(". ")
        )
        raise RespMotionError(f"Cannot {action}: {reason}. {advice}") from error


def writing_errors(path: PathLike) -> contextlib.AbstractContextManager[None]:
    """Turn a failure to write into a message that names this file."""
    return itk_errors(f"write {Path(path).name}", "Check the disk's space and permissions.")


class ImageFile:
    """A NIfTI, NRRD or MetaImage file whose header has been read and found possible."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise RespMotionError(f"There is no file {self.path}.")
        name = self.path.name.lower()
        if not name.endswith(IMAGE_ENDINGS):
            found = other_format(self.path) or "not an image file that can be read"
            raise RespMotionError(f"{self.path} is {found}. Expected {', '.join(IMAGE_ENDINGS)}.")
        self.is_nifti = name.endswith((".nii", ".nii.gz"))
        self.nifti = NiftiHeader(self.path) if self.is_nifti else None
        self._nrrd = NrrdHeader(self.path) if name.endswith((".nrrd", ".nhdr")) else None
        own = self._nrrd or self.nifti
        if isinstance(own, NrrdHeader) and "time" in own.kinds and np.isnan(own.steps).any():
            raise RespMotionError(f"{self.path} holds frames over time. Expected one image: give it alone as a series.")
        try:
            self.header = self._read_header()
        except RespMotionError:
            if own:  # ITK blames the header for voxels that are missing or damaged
                own.voxels.check_size(0)
                own.voxels.check_sum()
            raise
        size, self._components = self.header.GetSize(), self.header.GetNumberOfComponents()
        with self.errors():
            self._dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], self.header.GetPixelID())).dtype
        self._voxels = own.voxels if own else metaimage_voxels(self.path, self._components, size, self._dtype)
        self._voxels.check_size(math.prod(size[:3]))
        self._frames: StoredFrames | None = None

    def field(self, key: str) -> str:
        """A header field, or "" if there is none."""
        return str(self.header.GetMetaData(key)) if self.header.HasMetaDataKey(key) else ""

    def scratch(self, name: str) -> Path:
        """A path in a private temporary folder, which lasts as long as this object. It is no place for voxels."""
        folder = tempfile.mkdtemp(prefix="respmotion-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder) / name

    def geometry(self) -> tuple[Array, Array, Array]:
        """The spacing and the origin in LPS mm, and the matrix whose columns are the axes' directions."""
        spacing, origin = np.array(self.header.GetSpacing()), np.array(self.header.GetOrigin())
        direction = np.reshape(self.header.GetDirection(), (len(origin), -1)) * np.where(spacing < 0, -1, 1)
        if self._nrrd and len(origin) == 3 and self._nrrd.field("space").lower() in _LAS:
            steps = self._nrrd.steps[:, np.isfinite(self._nrrd.steps).all(axis=0)]
            if steps.shape == (3, 3):
                return np.linalg.norm(steps, axis=0), self._nrrd.origin, steps / np.linalg.norm(steps, axis=0)
        if self.nifti and (sform := self.nifti.sheared) is not None and len(origin) >= 3:
            spacing[:3], origin[:3] = np.linalg.norm(sform[:, :3], axis=0), sform[:, 3]
            direction[:3, :3] = sform[:, :3] / spacing[:3]
        return np.abs(spacing), origin, direction

    def unpack(self) -> None:
        """Make the volumes of a 4-D NIfTI file ready to be read one at a time."""
        if self.is_nifti and self.header.GetDimension() == 4 and self._frames is None:
            self._frames = StoredFrames(self._voxels, 3)

    def read(self, frame: int | None = None) -> sitk.Image:
        """The whole image, or after `unpack` one volume of a 4-D NIfTI file. Damaged voxels are refused."""
        shape = self.header.GetSize()[::-1]
        if self.nifti and self._frames and frame is not None:
            return self._placed(self.nifti.values(self._frames(frame), self._dtype).reshape(shape[1:]), 3)
        if self.nifti and self.nifti.is_real:  # ITK would take the voxels of x.nii.gz from an x.nii beside it
            values = self.nifti.values(self._voxels.array(), self._dtype).reshape(-1, *shape)[: self._components]
            values = values[0] if self._components == 1 else self.nifti.in_lps(np.moveaxis(values, 0, -1))
        elif not self.nifti and self._voxels.encoding == "deflate" and self._components == 1:  # inflated only once
            values = self._voxels.array().reshape(shape)
        else:
            self._voxels.check_sum()
            with self.errors():
                image = self._reader().Execute()
            return self._place(image, len(shape))
        image = self._placed(values, len(shape))
        for key in self.header.GetMetaDataKeys():
            image.SetMetaData(key, self.field(key).encode(errors="replace").decode())
        return image

    def _placed(self, values: Array, count: int) -> sitk.Image:
        """An image of these values, on the file's first `count` axes."""
        with self.errors():
            return self._place(sitk.GetImageFromArray(values, isVector=values.ndim > count), count)

    def _place(self, image: sitk.Image, count: int) -> sitk.Image:
        spacing, origin, direction = self.geometry()
        with self.errors():
            image.SetSpacing(spacing[:count].tolist())
            image.SetOrigin(origin[:count].tolist())
            image.SetDirection(direction[:count, :count].ravel().tolist())
        return image

    def _read_header(self) -> sitk.ImageFileReader:
        reader = self._reader()
        if self.nifti and self.nifti.sheared is not None:
            with temporary_folder_errors():
                (stand_in := self.scratch("header.nii")).write_bytes(self.nifti.without_sform())
            reader.SetFileName(str(stand_in))
        with self.errors():
            reader.ReadImageInformation()
        return reader

    def _reader(self) -> sitk.ImageFileReader:
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(self.path))
        # Named outright, since ITK goes by the ending and knows it only in lower case.
        reader.SetImageIO(
            "NiftiImageIO" if self.is_nifti else "MetaImageIO" if self.path.suffix.lower()[1] == "m" else "NrrdImageIO"
        )
        return reader

    def errors(self) -> contextlib.AbstractContextManager[None]:
        """Turn a failure to read into a message that names this file."""
        return itk_errors(f"read {self.path}", "The file may be truncated or damaged: copy or export it again.")


def read_image(path: PathLike) -> sitk.Image:
    """Read one image.

    Args:
        path: A NIfTI, NRRD or MetaImage file.

    Returns:
        The image, with the file's dimensions and pixel type.

    Raises:
        RespMotionError: If the file is missing, of another format, truncated, damaged or too large.
    """
    return ImageFile(path).read()


def write_image(image: sitk.Image, path: PathLike) -> None:
    """Write an image, whole or not at all.

    Slicer and ITK cannot read a sheared grid, as from a tilted gantry, from NIfTI. For that format such an image is
    resampled to axes at right angles, on a grid that holds all of it. NRRD and MetaImage keep it as it is.

    Args:
        image: The image.
        path: Ends in `.nii`, `.nii.gz`, `.nrrd` or `.mha`, which names the format.

    Raises:
        RespMotionError: If the ending is another, or the file cannot be written.
    """
    # Fields shrink by only a tenth at any level, so they are just stored.
    with image_file(path, compressed=image.GetNumberOfComponentsPerPixel() == 1) as plain:
        sitk.WriteImage(upright(image) if plain.suffix == ".nii" else image, str(plain))


@contextlib.contextmanager
def image_file(path: PathLike, *, compressed: bool = True) -> Iterator[Path]:
    """Yield the path for ITK to write to. A `.nii.gz` is packed afterwards, since ITK would take a slow level."""
    if not str(path).endswith(get_args(ImageEnding)):
        raise RespMotionError(
            f"Cannot write an image as {Path(path).name}. End the name in .nii, .nii.gz, .nrrd or .mha."
        )
    with whole_file(path) as scratch, writing_errors(path):
        plain = scratch.with_suffix("") if scratch.suffix == ".gz" else scratch
        try:
            yield plain
            ImageFile(plain)  # ITK does not report every write that fails
        except (RuntimeError, RespMotionError) as error:
            with plain.open("ab") as file:  # if the disk is the cause, this raises the system's own words for it
                file.write(bytes(_CHUNK))
            if isinstance(error, RespMotionError):
                raise OSError("only a part of it reached the disk") from error
            raise
        if plain != scratch:

            def chunk(index: int) -> memoryview:
                return np.fromfile(plain, np.uint8, _CHUNK, offset=index * _CHUNK).data

            write_gzip(chunk, math.ceil(plain.stat().st_size / _CHUNK), scratch, compressed=compressed)
            plain.unlink()
