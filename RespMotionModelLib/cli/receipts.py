"""Running one subject of a batch, with the receipt that lets the batch resume."""

import hashlib
import json
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import __version__
from ..errors import RespMotionError
from ..io.atomic import remove_empty, whole_file
from ..io.ownership import earlier_files, has_our_form
from ..io.protection import files_of, require_not_inputs
from ..io.scratch import clear_abandoned
from .main import Figures, run
from .outputs import inputs_of
from .subjects import output_of


def receipt_of(job: str, folder: Path) -> Path:
    return folder / f"{job}-done.json"


def failure(reason: object) -> Figures:
    """A subject's row of the summary."""
    return {"status": "failed", "error": str(reason) or type(reason).__name__}


def run_subject(options: Namespace, redo: bool) -> Figures:
    """Run one job, unless its output is there from the same inputs and options. A failure is returned, not raised."""
    output, receipt = options.output, receipt_of(options.command, options.output.parent)
    try:
        clear_abandoned(output.parent)
        clear_abandoned(output)
        fingerprint = _fingerprint(options)
        unreadable = output.is_file() and not has_our_form(output)
        if not redo and not unreadable and (figures := _kept(receipt, fingerprint)) is not None:
            return {"status": "kept", "error": "", **figures}
        if unreadable and not receipt.exists():
            raise RespMotionError(f"{output} was not written by RespMotionModel. Move it, or choose another folder.")
        try:
            _write(receipt, {})  # so that the folder is known for a batch's, should this job be killed
            figures = dict(_flat(run(options)))
        finally:
            if not output.exists():
                receipt.unlink(missing_ok=True)
                remove_empty([output.parent])
        _write(receipt, {"fingerprint": fingerprint, "files": _names(output), "figures": figures})
    except Exception as error:
        return failure(error)
    return {"status": "done", "error": "", **figures}


def remove_subject(job: str, folder: Path, inputs: Sequence[Path]) -> None:
    """Remove what this job wrote for a subject. The user's own files stay."""
    output = output_of(job, folder)
    files = [output] if output.is_file() and has_our_form(output) else list(earlier_files(output, {}).values())
    require_not_inputs(files, inputs)
    for file in (*files, receipt_of(job, folder)):
        file.unlink()
    clear_abandoned(output)
    clear_abandoned(folder)
    remove_empty([output, folder])


def _kept(receipt: Path, fingerprint: str) -> Figures | None:
    """The figures of a finished job whose files are all there. A damaged receipt has none."""
    try:
        kept = json.loads(receipt.read_bytes())
        whole = kept["files"] and all((receipt.parent / name).is_file() for name in kept["files"])
        return dict(kept["figures"]) if whole and kept["fingerprint"] == fingerprint else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def _write(receipt: Path, content: dict[str, Any]) -> None:
    with whole_file(receipt) as scratch:
        scratch.write_text(json.dumps(content), encoding="utf-8")


def _names(output: Path) -> list[str]:
    """The job's files, as seen from its receipt."""
    return [output.name] if output.is_file() else [f"{output.name}/{name}" for name in earlier_files(output, {})]


def _fingerprint(options: Namespace) -> str:
    settings = {name: value for name, value in vars(options).items() if name != "output"}
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files_of(inputs_of(options))]
    return hashlib.sha256(repr((__version__, settings, stamps)).encode()).hexdigest()


def _flat(figures: Figures, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name} ")
        elif name not in ("output", "report"):
            yield prefix + name, " ".join(map(str, value)) if isinstance(value, list) else value
