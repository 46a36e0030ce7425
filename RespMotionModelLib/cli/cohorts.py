"""`respmotion batch`: one job for each subject of a cohort, here or on a Dask cluster."""

import contextlib
import csv
import hashlib
import io
import json
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import __version__
from ..core.progress import Progress, reporting
from ..errors import RespMotionError
from ..io.atomic import whole_file
from ..io.images import IMAGE_ENDINGS
from ..io.listing import files_in, files_under, natural_order
from ..io.sheets import read_lines
from ..io.tables import write_table
from .arguments import Arguments
from .main import Figures, run
from .parser import make_parser

_OUTPUTS = {"register": "motion.npz", "build": "model.npz"}  # the other jobs write a folder
_RECEIPT = "done.json"


def batch(arguments: Arguments, progress: Progress | None) -> Figures:
    job, shared, output = arguments.take("job"), shlex.split(arguments.take("options")), arguments.output.resolve()
    subjects = _subjects(arguments.take("subjects").resolve(), output)
    tasks = [(job, [*own, *shared], output / name, arguments.force) for name, own in subjects.items()]
    _parsed(job, ["input", *shared], output)
    results = list(reporting(_results(tasks, arguments.take("scheduler")), len(tasks), progress, "Subjects"))
    columns = dict.fromkeys(key for result in results for key in result)
    write_table(
        {"subject": subjects, **{key: [result.get(key, "") for result in results] for key in columns}},
        output / "summary.csv",
    )
    statuses = [result["status"] for result in results]
    failed = [name for name, status in zip(subjects, statuses, strict=True) if status == "failed"]
    return {
        "done": statuses.count("done"),
        "kept": statuses.count("kept"),
        "failed": failed,
        "summary": output / "summary.csv",
    }


def _subjects(source: Path, output: Path) -> dict[str, list[str]]:
    """Each subject's name, with its input and its own options."""
    if source.is_dir():
        folders = [
            path for path in source.iterdir() if path.is_dir() and not path.name.startswith(".") and path != output
        ]
        paths = sorted([*folders, *files_in(source, IMAGE_ENDINGS)], key=lambda path: natural_order(path.name))
        pairs = [
            (re.sub(r"(?i)(\.seq)?\.(nii(\.gz)?|nrrd|nhdr|mh[ad])$", "", path.name), [str(path)]) for path in paths
        ]
    else:
        pairs = list(_table_rows(source))
    names = [name.casefold() for name, _ in pairs]
    for name, _ in pairs:
        if names.count(name.casefold()) > 1 or not re.fullmatch(r"[^./\\:][^/\\:]*", name):
            raise RespMotionError(f"The subject name '{name}' is repeated, or cannot name a folder. Rename it.")
    if not pairs:
        raise RespMotionError(
            f"Found no subjects in {source}. Expected a file or a folder for each, or a table of them."
        )
    return dict(pairs)


def _table_rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    lines = read_lines(path)
    for number, line in enumerate(lines):
        for separator in ",;\t":
            heads = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator), [])]
            if {"subject", "input"} <= set(heads):
                for cells in csv.reader(lines[number + 1 :], delimiter=separator):
                    row = {head: cell.strip() for head, cell in zip(heads, cells, strict=False)}
                    if any(row.values()):
                        yield (
                            row.get("subject", ""),
                            [str(path.parent / (row.get("input") or "(none)")), *shlex.split(row.get("options", ""))],
                        )
                return
    raise RespMotionError(f"Expected a table with the columns subject and input in {path}.")


def _results(tasks: list[tuple[Any, ...]], scheduler: str | None) -> Iterator[Figures]:
    if scheduler is None:  # one subject at a time, since each job uses every core
        yield from (run_subject(*task) for task in tasks)
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise RespMotionError("--scheduler needs Dask. Install the package 'distributed'.") from error
    with Client(scheduler, timeout=15) as client:
        for future in [client.submit(run_subject, *task, pure=False) for task in tasks]:
            try:
                yield future.result()
            except KilledWorker:
                yield {"status": "failed", "error": "It killed several workers, and may need more memory."}


def _parsed(job: str, arguments: list[str], folder: Path) -> Namespace:
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return make_parser().parse_args([job, *arguments, "--force", "-o", str(folder / _OUTPUTS.get(job, job))])
    except SystemExit as error:
        raise RespMotionError(
            f"Bad options for {job}: {complaint.getvalue().strip().rpartition('error: ')[2]}"
        ) from error


def run_subject(job: str, arguments: list[str], folder: Path, redo: bool) -> Figures:
    """Run one job, unless its output is there from the same inputs and options. A failure is returned, not raised."""
    try:
        options, receipt = _parsed(job, arguments, folder), folder / f"{job}-{_RECEIPT}"
        fingerprint = _fingerprint(options)
        if (
            not redo
            and receipt.is_file()
            and options.output.exists()
            and (kept := json.loads(receipt.read_text()))["fingerprint"] == fingerprint
        ):
            return {"status": "kept", "error": "", **kept["figures"]}
        receipt.unlink(missing_ok=True)
        figures = dict(_flat(run(options)))
        with whole_file(receipt) as scratch:
            scratch.write_text(json.dumps({"fingerprint": fingerprint, "figures": figures}))
    except Exception as error:
        return {"status": "failed", "error": str(error) or type(error).__name__}
    return {"status": "done", "error": "", **figures}


def _fingerprint(options: Namespace) -> str:
    settings = {name: value for name, value in vars(options).items() if name != "output"}
    paths = [
        path
        for value in settings.values()
        for path in (value if isinstance(value, list) else [value])
        if isinstance(path, Path)
    ]
    files = [file for path in paths for file in files_under(path) if file.exists()]
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr((__version__, settings, stamps)).encode()).hexdigest()


def _flat(figures: Figures, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name} ")
        elif name not in ("output", "report"):
            yield prefix + name, " ".join(map(str, value)) if isinstance(value, list) else value
