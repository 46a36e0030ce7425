"""Temporary files for patients' pixels. The system removes an unnamed file however the process ends."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..errors import RespMotionError


@contextlib.contextmanager
def temporary_folder_errors() -> Iterator[None]:
    """Blame a failure to write on the temporary folder."""
    try:
        yield
    except OSError as error:
        raise RespMotionError(
            f"Cannot write to the temporary folder{f' {tempfile.tempdir}' if tempfile.tempdir else ''}: "
            f"{error.strerror or error}. Make room there, or set TMPDIR to another folder."
        ) from error


@contextlib.contextmanager
def as_file(content: bytes) -> Iterator[str]:
    """Yield a path to these bytes, for ITK, which reads only files. Only Linux can open an unnamed file by a path."""
    with contextlib.ExitStack() as stack:
        with temporary_folder_errors():
            if sys.platform == "linux":
                path = Path(f"/proc/self/fd/{stack.enter_context(tempfile.TemporaryFile()).fileno()}")
            else:
                path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="respmotion-"))) / "content"
            path.write_bytes(content)
        yield str(path)
