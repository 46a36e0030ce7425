"""`respmotion batch`: one job for each subject of a cohort, here or on a Dask cluster."""

import contextlib
import os
from argparse import Namespace
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path

from ..core.progress import Progress, reporting
from ..errors import RespMotionError
from ..io.ownership import plain_files
from ..io.protection import require_not_inputs
from ..io.run_records import record, recorded
from ..io.scratch import clear_abandoned
from ..io.tables import write_table
from .arguments import Arguments
from .cluster import run_on_cluster
from .main import Figures
from .outputs import inputs_of
from .receipts import failure, receipt_of, remove_subject, run_subject
from .subjects import SUMMARY, Subject, command_of, read_subjects


def batch(arguments: Arguments, progress: Progress | None) -> Figures:
    job, shared, output = arguments.take("job"), arguments.take("options"), arguments.output.resolve()
    source = arguments.take("subjects").resolve()
    subjects = read_subjects(source, output)
    command_of(job, Subject("any", source), shared, output)  # a fault in the shared options is no one subject's
    commands, results = {}, {}
    for subject in subjects:
        try:
            commands[subject.name] = command_of(job, subject, shared, output)
        except RespMotionError as error:
            results[subject.name] = failure(error)
    inputs = [path for command in commands.values() for path in inputs_of(command)]
    _check_folder(output, commands, [*inputs, source] if source.is_file() else inputs, arguments.force)

    with contextlib.closing(_results(commands, arguments.force, arguments.take("scheduler"))) as ended:
        results |= dict(reporting(ended, len(commands), progress, "Subjects"))
    rows = {subject.name: results[subject.name] for subject in subjects}
    _write_summary(rows, output)
    if arguments.force:
        _remove_others(job, output, list(rows), inputs)
    statuses = [row["status"] for row in rows.values()]
    return {
        "done": statuses.count("done"),
        "kept": statuses.count("kept"),
        "failed": [name for name, row in rows.items() if row["status"] == "failed"],
        "summary": output / SUMMARY,
    }


def _check_folder(output: Path, commands: Mapping[str, Namespace], inputs: Sequence[Path], force: bool) -> None:
    """Raise unless the batch can start or resume there."""
    summary = output / SUMMARY
    require_not_inputs([summary, *(command.output for command in commands.values())], inputs)
    for path in (path for path in inputs if path.is_dir()):
        if any((output / name).resolve().is_relative_to(path.resolve()) for name in commands):
            raise RespMotionError(f"{path} is a subject's input, and results would go into it. Choose another output.")
    if os.path.lexists(summary) and not _is_our_summary(summary):
        raise RespMotionError(
            f"{summary} was not written by a batch, or has been changed since. Move it, or choose another folder."
        )
    resumes = summary.exists() or any(output.glob(str(receipt_of("*", Path("*")))))
    if not force and not resumes and plain_files(output):
        raise RespMotionError(f"{output} already holds other files. Choose another name, or add --force to share it.")
    clear_abandoned(output)


def _is_our_summary(summary: Path) -> bool:
    if summary.is_symlink() or not summary.is_file():
        return False
    if (unchanged := recorded(summary, {SUMMARY: summary})) is not None:
        return bool(unchanged)
    with summary.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline().strip().split(",")[:3] == ["subject", "status", "error"]


def _results(
    commands: Mapping[str, Namespace], redo: bool, scheduler: str | None
) -> Generator[tuple[str, Figures], None, None]:
    if scheduler is None:  # one subject at a time, since each job uses every core
        yield from ((name, run_subject(command, redo)) for name, command in commands.items())
    else:
        yield from run_on_cluster(commands, redo, scheduler)


def _write_summary(rows: Mapping[str, Figures], output: Path) -> None:
    summary, columns = output / SUMMARY, dict.fromkeys(key for row in rows.values() for key in row)
    write_table({"subject": rows, **{key: [row.get(key, "") for row in rows.values()] for key in columns}}, summary)
    record(summary, {SUMMARY: summary})


def _remove_others(job: str, output: Path, names: Sequence[str], inputs: Sequence[Path]) -> None:
    """Remove this job's results for subjects that have left the cohort."""
    current = {name.casefold() for name in names}
    for folder in list(output.iterdir()):
        if folder.name.casefold() not in current and not folder.is_symlink() and receipt_of(job, folder).is_file():
            with contextlib.suppress(RespMotionError):  # it is another subject's input now
                remove_subject(job, folder, inputs)
