"""DICOM objects that are not images: finding those of one kind, and reading one whole."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pydicom

from ...core.progress import Progress
from ...errors import RespMotionError
from ..listing import files_under
from .headers import PARSING_ERRORS
from .inventory import Inventory, take_inventory

_MOST_BYTES = 2_000_000_000


def find_objects(
    path: Path, classes: Sequence[str], what: str, progress: Progress | None = None
) -> tuple[list[Path], Inventory]:
    """The files of these SOP classes, in a file or under a folder. `what` names them in the error if there are none."""
    if not path.exists():
        raise RespMotionError(f"There is no file or folder {path}.")
    inventory = take_inventory(files_under(path), progress)
    if not (found := [file for name in classes for file in inventory.objects.get(name, ())]):
        held = ["DICOM images"] * bool(inventory.slices) + inventory.reasons()[:5]
        raise RespMotionError(f"Expected {what} in {path}, and found: {'; '.join(held) or 'nothing'}.")
    return found, inventory


@contextlib.contextmanager
def opened(path: Path, what: str) -> Iterator[Any]:
    """Yield a file's data set. A missing or impossible value in the block becomes a message that names the file."""
    if path.stat().st_size > _MOST_BYTES:
        raise RespMotionError(f"{path} is larger than the limit of {_MOST_BYTES // 10**9} GB for {what}.")
    try:
        dataset = pydicom.dcmread(path, force=True)
        if dataset.file_meta.get("TransferSyntaxUID") == pydicom.uid.ExplicitVRBigEndian:
            raise RespMotionError(f"{path} is big-endian, which is not read for {what}. Convert it: dcmconv +te.")
        yield dataset
    except RespMotionError:
        raise
    except PARSING_ERRORS as error:
        raise RespMotionError(f"{path} is incomplete or damaged as {what} ({error}). Export it again.") from error
