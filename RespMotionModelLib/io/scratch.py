"""Scratch folders beside an output, and the clearing of those that a killed process left."""

import contextlib
import secrets
import shutil
import socket
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_PREFIX = ".partial-"
_THIS_MACHINE = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_LONGEST_WRITE = 86_400  # seconds


def is_scratch(path: Path) -> bool:
    """Whether it is a scratch folder, its lock, or anything in one."""
    return any(part.startswith(_PREFIX) for part in path.parts)


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder in `parent`, with the rights of any other folder there, and remove it afterwards.

    A file beside it is locked meanwhile. The system frees a lock however its process ends.
    """
    if not is_scratch(parent):
        clear_abandoned(parent)
    scratch = parent / f"{_PREFIX}{secrets.token_hex(4)}"
    lock = scratch.with_suffix(".lock")
    try:
        with lock.open("x") as file:
            with contextlib.suppress(OSError):  # some file systems have no locks
                _lock(file)
            print(_THIS_MACHINE, end="", file=file, flush=True)
            scratch.mkdir()  # not mkdtemp: on Windows, files would keep its owner-only rights when they move out
            yield scratch
    finally:
        try:
            _remove(scratch)
        except KeyboardInterrupt:
            _remove(scratch)
            raise


def clear_abandoned(parent: Path) -> None:
    """Remove the scratch folders in `parent` that no process is writing to."""
    for scratch in list(parent.glob(f"{_PREFIX}*")):
        if scratch.is_dir() and not scratch.is_symlink() and not _in_use(scratch.with_suffix(".lock")):
            _remove(scratch)


def _in_use(lock: Path) -> bool:
    try:
        if time.time() - lock.stat().st_mtime > _LONGEST_WRITE:
            return False
        with lock.open("r+", errors="replace") as file:
            _lock(file)
            return file.read() != _THIS_MACHINE  # a cluster's file system may keep each machine's locks to itself
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def _lock(file: IO[str]) -> None:
    """Lock a file until it is closed, or raise OSError."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    with contextlib.suppress(OSError):
        scratch.with_suffix(".lock").unlink()
