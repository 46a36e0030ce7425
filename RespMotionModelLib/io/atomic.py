"""Writing a file or a folder whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..errors import RespMotionError

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path of the same name. What is written there replaces `path` once the block has succeeded."""
    target = Path(path)
    if target.is_dir():
        raise RespMotionError(f"{target} is a folder. Give the name of a file.")
    with whole_files(target.parent) as scratch:
        yield scratch / target.name


@contextlib.contextmanager
def whole_files(folder: PathLike) -> Iterator[Path]:
    """Yield a scratch folder. Its files move into `folder` once the block has succeeded; other files there stay."""
    target = Path(folder)
    try:
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target) as scratch:
            yield Path(scratch)
            written = sorted(path for path in Path(scratch).rglob("*") if path.is_file())
            for path in written:
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
            for path in written:
                destination = target / path.relative_to(scratch)
                destination.parent.mkdir(parents=True, exist_ok=True)
                path.replace(destination)
    except OSError as error:
        raise RespMotionError(
            f"Cannot write to {target}: {error.strerror or error}. Check its space and permissions."
        ) from error
