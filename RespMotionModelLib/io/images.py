"""Single image files, through SimpleITK, with its failures turned into plain messages."""

import contextlib
import gzip
import math
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

import SimpleITK as sitk

from ..errors import RespMotionError
from .atomic import PathLike, whole_file

IMAGE_ENDINGS = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")

ImageEnding = Literal[".nii", ".nii.gz", ".nrrd", ".mha"]
"""Those that can be written too."""

MOST_VOXELS = 2**30
"""In one frame."""

MOST_COMPRESSION = 1100  # deflate cannot exceed 1032:1
_CHUNK = 1 << 22  # bytes


@contextlib.contextmanager
def itk_errors(action: str, advice: str) -> Iterator[None]:
    """Turn ITK's exceptions into one line: what failed, ITK's last words on it, and what to do."""
    try:
        yield
    except (RuntimeError, EOFError, zlib.error, OSError) as error:
        reason = str(error).strip().splitlines()[-1].split("): ")[-1].removeprefix("sitk::ERROR: ").rstrip(". ")
        raise RespMotionError(f"Cannot {action}: {reason}. {advice}") from error


class ImageFile:
    """A NIfTI, NRRD or MetaImage file whose header has been read and found possible."""

    def __init__(self, path: PathLike) -> None:
        self.path = self._source = Path(path)
        if not self.path.is_file():
            raise RespMotionError(f"There is no file {self.path}.")
        if not self.path.name.lower().endswith(IMAGE_ENDINGS):
            raise RespMotionError(
                f"{self.path} is not an image file that can be read. Expected {', '.join(IMAGE_ENDINGS)}."
            )
        self.is_nifti = self.path.name.lower().endswith((".nii", ".nii.gz"))
        self.header = self._reader()
        with self.errors():
            self.header.ReadImageInformation()
        self._check_size()

    def field(self, key: str) -> str:
        """A header field, or "" if there is none."""
        return str(self.header.GetMetaData(key)) if self.header.HasMetaDataKey(key) else ""

    def scratch(self, name: str) -> Path:
        """A path in a private temporary folder, which lasts as long as this object."""
        folder = tempfile.mkdtemp(prefix="respmotion-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder) / name

    def unpack(self) -> None:
        """Make sure that a NIfTI file is whole, which ITK does not, and that any part of it can be read at once."""
        if not self.is_nifti:
            return
        if self._source.suffix.lower() == ".gz":
            plain = self.scratch("image.nii")
            with self.errors(), gzip.open(self.path) as packed, plain.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked, _CHUNK)
            self._source = plain
        counts = [int(self.field(f"dim[{axis + 1}]")) for axis in range(int(self.field("dim[0]")))]
        needed = float(self.field("vox_offset")) + math.prod(counts) * int(self.field("bitpix")) // 8
        if (found := self._source.stat().st_size) < needed:
            raise RespMotionError(f"{self.path} is truncated: it has {found} bytes of {needed:.0f}. Copy it again.")

    def read(self, frame: int | None = None) -> sitk.Image:
        """The whole image, or one volume of a 4-D NIfTI file. Call `unpack` first."""
        reader = self._reader()
        if frame is not None:
            reader.SetExtractIndex([0, 0, 0, frame])
            reader.SetExtractSize([*self.header.GetSize()[:3], 0])
        with self.errors():
            return reader.Execute()

    def _reader(self) -> sitk.ImageFileReader:
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(self._source))
        # Named outright, since ITK goes by the ending and knows it only in lower case.
        reader.SetImageIO(
            "NiftiImageIO" if self.is_nifti else "MetaImageIO" if self.path.suffix.lower()[1] == "m" else "NrrdImageIO"
        )
        return reader

    def errors(self) -> contextlib.AbstractContextManager[None]:
        """Turn a failure to read into a message that names this file."""
        return itk_errors(f"read {self.path}", "The file may be truncated or damaged: copy or export it again.")

    def _check_size(self) -> None:
        size = self.header.GetSize()
        values = math.prod(size) * self.header.GetNumberOfComponents()
        detached = self.path.suffix.lower() in (".nhdr", ".mhd")
        beside = self.path.parent.iterdir() if detached else [self.path]
        if values > MOST_COMPRESSION * sum(file.stat().st_size for file in beside) or math.prod(size[:3]) > MOST_VOXELS:
            raise RespMotionError(
                f"{self.path} claims {'x'.join(map(str, size))} voxels. That is more than the file can hold, or than "
                f"the limit of {MOST_VOXELS:,} in a frame. Its header may be damaged: export it again."
            )


def read_image(path: PathLike) -> sitk.Image:
    """Read one image.

    Args:
        path: A NIfTI, NRRD or MetaImage file.

    Returns:
        The image, with the file's dimensions and pixel type.

    Raises:
        RespMotionError: If the file is missing, of another format, truncated, damaged or too large.
    """
    file = ImageFile(path)
    file.unpack()
    return file.read()


def write_image(image: sitk.Image, path: PathLike) -> None:
    """Write an image, whole or not at all.

    Args:
        image: The image.
        path: Ends in `.nii`, `.nii.gz`, `.nrrd` or `.mha`, which names the format.

    Raises:
        RespMotionError: If the ending is another, or the file cannot be written.
    """
    # Fields shrink by only a tenth at any level, so they are just stored.
    with image_file(path, level=int(image.GetNumberOfComponentsPerPixel() == 1)) as plain:
        sitk.WriteImage(image, str(plain))


@contextlib.contextmanager
def image_file(path: PathLike, level: int = 1) -> Iterator[Path]:
    """Yield the path for ITK to write to. A `.nii.gz` is packed afterwards, since ITK would take a slow level."""
    if not str(path).endswith(get_args(ImageEnding)):
        raise RespMotionError(
            f"Cannot write an image as {Path(path).name}. End the name in .nii, .nii.gz, .nrrd or .mha."
        )
    with whole_file(path) as scratch, itk_errors(f"write {path}", "Check the disk's space and permissions."):
        plain = scratch.with_suffix("") if scratch.suffix == ".gz" else scratch
        yield plain
        if plain != scratch:
            with plain.open("rb") as source, gzip.open(scratch, "wb", compresslevel=level) as packed:
                shutil.copyfileobj(source, packed, _CHUNK)
            plain.unlink()
