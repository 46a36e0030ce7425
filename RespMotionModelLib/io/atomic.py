"""Writing a file or a folder whole or not at all."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path

from ..errors import RespMotionError
from .ownership import earlier_files, same_kind
from .protection import require_not_inputs
from .run_records import Files, record
from .scratch import is_scratch, scratch_folder

PathLike = str | os.PathLike[str]

_command_inputs: ContextVar[Sequence[Path] | None] = ContextVar("command_inputs", default=None)


@contextlib.contextmanager
def one_run(inputs: Sequence[Path]) -> Iterator[None]:
    """In this block, writing a folder removes an earlier run of any kind from it, and refuses to touch `inputs`."""
    token = _command_inputs.set(inputs)
    try:
        yield
    finally:
        _command_inputs.reset(token)


@contextlib.contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path of the same name. What is written there replaces `path` once the block has succeeded."""
    target = Path(path)
    if target.is_dir():
        raise RespMotionError(f"{target} is a folder. Give the name of a file.")
    with _scratch_in(target.parent) as scratch:
        yield scratch / target.name
        for name, file in _flushed(scratch).items():
            file.replace(target.parent / name)


@contextlib.contextmanager
def whole_files(folder: PathLike, *, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a scratch folder. Once the block has succeeded, its files replace an earlier run of their kind in `folder`.

    All other files there stay. If a new file has the name of one, or one of `inputs` would go, nothing is written.
    """
    target, command_inputs = Path(folder), _command_inputs.get()
    with _scratch_in(target) as scratch:
        (scratch / "new").mkdir()
        yield scratch / "new"
        new = _flushed(scratch / "new")
        if is_scratch(target):  # part of a larger run
            _move([(file, target / name) for name, file in new.items()])
            return
        earlier = earlier_files(target, new)
        kin = earlier if command_inputs is not None else [*same_kind(earlier, new), *new]
        stale = {name: earlier[name] for name in kin if name in earlier}
        require_not_inputs(
            [*stale.values(), *(target / name for name in new)], [*map(Path, inputs), *(command_inputs or ())]
        )
        for name in new:
            if name not in stale and os.path.lexists(target / name):
                raise RespMotionError(
                    f"{target / name} was not written by RespMotionModel, or has been changed since, and this output "
                    "has a file of that name. Move it, or choose another folder."
                )
        record(target, earlier, new)
        _move(
            [(file, scratch / "old" / name) for name, file in stale.items()]
            + [(file, target / name) for name, file in new.items()]
        )
        remove_empty({target / parent for name in stale for parent in Path(name).parents[:-1]})


def remove_empty(folders: Iterable[Path]) -> None:
    """Remove those of the folders that hold nothing, the deepest first."""
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            folder.rmdir()


@contextlib.contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """A scratch folder in `folder`, which is made if need be, and then removed if nothing comes to be in it."""
    try:
        made = [each for each in (folder, *folder.parents) if not each.exists()]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with scratch_folder(folder) as scratch:
                yield scratch
        finally:
            remove_empty(made)
    except OSError as error:
        raise RespMotionError(
            f"Cannot write to {folder}: {error.strerror or error}. Check its space and permissions."
        ) from error


def flush(path: Path) -> None:
    """Wait until a file is on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _flushed(scratch: Path) -> Files:
    files = {path.relative_to(scratch).as_posix(): path for path in sorted(scratch.rglob("*")) if path.is_file()}
    for path in files.values():
        flush(path)
    return files


def _move(moves: Sequence[tuple[Path, Path]]) -> None:
    """Move each file to a free name. After an error or an interruption, those that have moved go back."""
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(moves):
            if destination.exists() and not source.exists():
                destination.replace(source)
        raise
