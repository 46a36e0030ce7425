"""The record of which files in a folder we wrote.

It is in the user's cache, so that an output folder holds only results. It has digests in place of names, since a
name may identify a patient. Losing it loses no result: see `ownership.py`.
"""

import contextlib
import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path

Files = Mapping[str, Path]
"""Files by their path within an output folder, with forward slashes."""


def record(folder: Path, *groups: Files) -> None:
    """Note that these files, as they are now, are ours in `folder`. They may have yet to move there."""
    lines = [f"{_digest(name)} {_stamp(name, file)}\n" for files in groups for name, file in files.items()]
    with contextlib.suppress(OSError, RuntimeError):  # no cache that can be written, or no home
        path = _record_of(folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(lines), encoding="ascii")


def recorded(folder: Path, files: Files) -> dict[str, Path] | None:
    """Those of a folder's files that are as we wrote them, or None if there is no record of what is there now."""
    try:
        lines = _record_of(folder).read_text(encoding="ascii").splitlines()
    except (OSError, RuntimeError, UnicodeError):
        return None
    names, stamps = {line.partition(" ")[0] for line in lines}, {line.partition(" ")[2] for line in lines}
    listed = {name: file for name, file in files.items() if _digest(name) in names}
    unchanged = {name: file for name, file in listed.items() if _stamp(name, file) in stamps}
    # If all of several files have changed, the folder was copied back. If its only one has, that was edited.
    return unchanged if unchanged or len(listed) == len(names) == 1 else None


def _record_of(folder: Path) -> Path:
    usual = {"win32": "AppData/Local", "darwin": "Library/Caches"}.get(sys.platform, ".cache")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / usual)
    return cache / "RespMotionModel" / "runs-1" / _digest(os.path.realpath(folder))


def _stamp(name: str, file: Path) -> str:
    status = file.stat()
    return _digest(f"{name} {status.st_size} {status.st_mtime_ns}")


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]
