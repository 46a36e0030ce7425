"""Telling an earlier run's files in an output folder from the user's own.

The record of the run decides. A folder has none if it was moved, or written on another machine or by an older version.
Its files are then known by their names and contents together, and those in doubt are left.
"""

import os
import re
import zipfile
from collections.abc import Collection
from pathlib import Path

from .run_records import Files, recorded

_DEPTH = 3  # of the folders within an output folder
_PEEK = 8192  # bytes
_IMAGE = r"\.(nii|nii\.gz|nrrd|mha)"
_IMAGE_STARTS = (b"\x1f\x8b", b"NRRD", b"ObjectType", b"\x5c\x01\0\0", b"\x1c\x02\0\0")  # the last: NIfTI-1 and -2

# The names that each kind of run writes. A kind that is not here is known by its record alone.
_RUNS = (
    (r"(reference-to-frame|frame-to-reference)-\d{3,}" + _IMAGE,),
    (r"phase\d{2,}/\d{4,}\.dcm",),
    (r"registration\d{3,}\.dcm",),
    (
        r"itv\.dcm",
        r"contours/phase\d{2,}\.dcm",
        r"(mid-position|average|mip)/(\d{4,}|structures)\.dcm",
        r"itv\.nrrd",
        r"motion\.npz",
        r"trajectory\.csv",
        r"report\.html",
    ),
    (r"mid-position" + _IMAGE, r"reference-to-mid-position" + _IMAGE),
    (r"corrected\.nii\.gz", r"attenuation\.nii\.gz"),
    (r"corrected\.nii\.gz", r"gates\.csv"),
    (r"pet/\d{4,}\.dcm",),
    (r"report\.html", r"frames\.csv"),
    (r"report\.html", r"frames\.csv", r"positions\.csv"),
    (r"phases\.seq\.nrrd", r"slices\.csv", r"peaks\.csv"),
    (r"phases\.seq\.nrrd", r"slices\.csv", r"peaks\.csv", r"report\.html"),
    (r"synthetic\.seq\.nrrd", r"(motion|model)\.npz", r"report\.html"),
    (r"lungs(\.seq)?\.nrrd", r"lungs\.csv"),
    (r"demo\.png", r"demo\.gif", r"model\.npz", r"volumes\.seq\.nrrd", r"slices\.seq\.nrrd"),
)


def plain_files(folder: Path, depth: int = _DEPTH) -> dict[str, Path]:
    """The files in and below a folder, but for hidden ones and links, which are never ours."""
    files = {}
    if folder.is_dir() and os.access(folder, os.R_OK | os.X_OK):
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if not entry.name.startswith(".")]
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                files[entry.name] = Path(entry)
            elif depth and entry.is_dir(follow_symlinks=False):
                files |= {f"{entry.name}/{name}": file for name, file in plain_files(Path(entry), depth - 1).items()}
    return files


def earlier_files(folder: Path, new: Files) -> dict[str, Path]:
    """The files that earlier runs wrote in a folder. `new` shows what a file of each of its names looks like."""
    present = plain_files(folder)
    if (ours := recorded(folder, present)) is not None:
        return ours
    candidates = [name for name in present if any(_in_run(name, run) for run in _RUNS) and has_our_form(present[name])]
    names = same_kind(candidates, candidates)
    names += [name for name in present if name in new and _alike(present[name], new[name])]
    return {name: present[name] for name in names}


def same_kind(names: Collection[str], others: Collection[str]) -> list[str]:
    """Those of `names` that belong to a kind of run of which `others` has every file."""
    runs = [run for run in _RUNS if all(any(re.fullmatch(part, name) for name in others) for part in run)]
    return [name for name in names if any(_in_run(name, run) for run in runs)]


def has_our_form(file: Path) -> bool:
    """Whether its content allows that we wrote it. Pages, DICOM files and archives name their maker."""
    if file.suffix == ".npz":
        try:
            with zipfile.ZipFile(file) as archive:
                return "kind.npy" in archive.namelist()
        except zipfile.BadZipFile:
            return False
    if file.suffix == ".html":
        return b"<footer>RespMotionModel " in _part(file, max(file.stat().st_size - _PEEK, 0))
    if file.suffix == ".dcm":
        return b"RespMotionModel" in _part(file)
    return _part(file).startswith(_IMAGE_STARTS) if re.search(_IMAGE + "$", file.name) else True


def _in_run(name: str, run: tuple[str, ...]) -> bool:
    return any(re.fullmatch(part, name) for part in run)


def _alike(old: Path, new: Path) -> bool:
    """Whether a file is of the sort that would replace it: a table has the same first heads, any other its start."""
    if old.suffix == ".csv":
        first, second = (re.split(rb"[,\r\n]", _part(file))[:3] for file in (old, new))
        return first == second
    return _part(old)[:2] == _part(new)[:2] and has_our_form(old)


def _part(file: Path, start: int = 0) -> bytes:
    with file.open("rb") as stream:
        stream.seek(start)
        return stream.read(_PEEK)
