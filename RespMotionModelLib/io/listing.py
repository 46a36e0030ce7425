"""The files in a folder, in the order in which a person would number them."""

import os
import re
from pathlib import Path


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts 2 before 10, in any letter case."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())]


def files_in(folder: Path, endings: tuple[str, ...] = ("",), depth: int = 0) -> list[Path]:
    """The files with these endings, down to `depth` folders below, in natural order and without hidden ones."""
    if not folder.is_dir():
        return []
    with os.scandir(folder) as scan:
        entries = sorted((each for each in scan if not each.name.startswith(".")), key=lambda e: natural_order(e.name))
    files = []
    for entry in entries:
        if entry.is_file() and entry.name.lower().endswith(endings):
            files.append(folder / entry.name)
        elif depth and entry.is_dir() and not _leads_back(folder / entry.name):
            files += files_in(folder / entry.name, endings, depth - 1)
    return files


def files_under(path: Path) -> list[Path]:
    """A file itself, or all files in a folder and the folders below it."""
    return files_in(path, depth=32) if path.is_dir() else [path]


def _leads_back(folder: Path) -> bool:
    """Whether it is a link to a folder that holds it."""
    return folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
