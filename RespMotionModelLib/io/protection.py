"""Keeping a job's inputs from being replaced or removed by its outputs."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import RespMotionError
from .listing import files_under

# The endings of a header or an image, and of the files of the same stem that are read with it.
_COMPANIONS = {r"\.(mhd|nhdr)$": (".raw", ".zraw", ".raw.gz"), r"\.nii(\.gz)?$": (".json",)}
_NO_PART_OF_A_SERIES = (".npz", ".csv", ".html")


def files_of(inputs: Iterable[Path]) -> Iterator[Path]:
    """Each file that these inputs stand for: a file with its companions, and the scans that a folder holds."""
    for path in inputs:
        if path.is_dir():
            yield from (file for file in files_under(path) if file.suffix not in _NO_PART_OF_A_SERIES)
        elif path.is_file():
            yield path
        for ending, others in _COMPANIONS.items():
            if found := re.search(ending, path.name, re.IGNORECASE):
                yield from filter(Path.is_file, (path.parent / (path.name[: found.start()] + each) for each in others))


def require_not_inputs(doomed: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise if a file that is about to be replaced or removed is an input, by whatever path or link."""
    files = {_identity(file): file for file in doomed if file.is_file()}
    for each in files_of(inputs) if files else ():
        if file := files.get(_identity(each)):
            raise RespMotionError(
                f"{file} is an input, or part of one, and this output would replace or remove it. "
                "Choose another output."
            )


def _identity(file: Path) -> object:
    status = file.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(file.resolve())
