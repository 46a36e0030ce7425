"""A cohort's subjects, from a folder or a table, and the command that each is to run."""

import contextlib
import io
import re
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..errors import RespMotionError
from ..io.images import IMAGE_ENDINGS
from ..io.listing import files_in, natural_order
from ..io.sheets import Sheet
from .outputs import OUTPUTS, inputs_of
from .parser import make_parser

SUMMARY = "summary.csv"
_FILES = {"register": "motion.npz", "build": "model.npz"}  # the other jobs write a folder
_QUOTED = re.compile(r"""(?<![^\s=])(?:"([^"]*)"|'(.*?)'(?!\S)|\u201c([^\u201d]*)\u201d)""")


class Subject(NamedTuple):
    """`options` are as typed in the table, and `home` is the folder that the table is in."""

    name: str
    input: Path | None
    options: str = ""
    home: Path = Path()


def read_subjects(source: Path, output: Path) -> list[Subject]:
    subjects = _in_folder(source, output) if source.is_dir() else _in_table(source)
    counts = Counter([SUMMARY, *(subject.name.casefold() for subject in subjects)])
    for name, *_ in subjects:
        if counts[name.casefold()] > 1 or not re.fullmatch(r"[^./\\:\0][^/\\:\0]*", name):
            raise RespMotionError(f"The subject name '{name}' is repeated, or cannot name a folder. Rename it.")
    if not subjects:
        raise RespMotionError(
            f"Found no subjects in {source}. Expected a file or a folder for each, or a table of them."
        )
    return subjects


def _in_folder(source: Path, output: Path) -> list[Subject]:
    folders = [
        path
        for path in source.iterdir()
        if path.is_dir() and not path.name.startswith(".") and path.resolve() != output
    ]
    paths = sorted([*folders, *files_in(source, IMAGE_ENDINGS)], key=lambda path: natural_order(path.name))
    return [Subject(re.sub(r"(?i)(\.seq)?\.(nii(\.gz)?|nrrd|nhdr|mh[ad])$", "", path.name), path) for path in paths]


def _in_table(path: Path) -> list[Subject]:
    sheet = Sheet(path, text_columns=True)
    name, scan, options = sheet.find(r"subject([_-]?(id|name))?"), sheet.find("input"), sheet.find("options?")
    if name is None or scan is None:
        raise RespMotionError(
            f"Expected a table with the columns subject and input in {path}, and found: {', '.join(sheet.keys)}."
        )
    names, scans = sheet.texts(name), sheet.texts(scan)
    rows = zip(names, scans, [""] * len(names) if options is None else sheet.texts(options), strict=True)
    return [Subject(each, path.parent / file if file else None, own, path.parent) for each, file, own in rows]


def split_options(text: str) -> list[str]:
    """The words of a line of options. Quotes at the start of a value hold it together, and all else is as typed."""
    words = [match[0] for match in re.finditer(rf"(?:{_QUOTED.pattern}|\S)+", text)]
    return [_QUOTED.sub(lambda match: "".join(match.groups("")), word) for word in words]


def output_of(job: str, folder: Path) -> Path:
    """Where a job writes, in a subject's folder."""
    return folder / _FILES.get(job, job)


def command_of(job: str, subject: Subject, shared: str, output: Path) -> Namespace:
    """The subject's parsed command. All its paths are absolute, since a worker runs in another folder."""
    if subject.input is None:
        raise RespMotionError("The table gives this subject no input.")
    start, target = [job, str(subject.input)], output_of(job, output / subject.name)
    of_batch = inputs_of(_parsed([*start, *split_options(shared)], target))
    options = _parsed([*start, *split_options(subject.options), *split_options(shared)], target)

    def located(value: object) -> object:
        if isinstance(value, list):
            return [located(each) for each in value]
        if not isinstance(value, Path):
            return value
        return value.absolute() if value in of_batch else _from_table(value, subject.home)

    return Namespace(**{name: located(value) for name, value in vars(options).items()})


def _from_table(path: Path, home: Path) -> Path:
    beside = home / path
    if beside.exists() and path.exists() and not beside.samefile(path):
        raise RespMotionError(f"{path} is both beside the table and in the working folder. Give its full path.")
    return path.absolute() if path.exists() else beside


def _parsed(arguments: list[str], output: Path) -> Namespace:
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            options = make_parser().parse_args([*arguments, "--force", "-o", str(output)])
    except SystemExit as error:
        raise RespMotionError(
            f"Bad options for {arguments[0]}: {complaint.getvalue().strip().rpartition('error: ')[2]}"
        ) from error
    if beside := [name for name in OUTPUTS if name != "output" and getattr(options, name, None)]:
        raise RespMotionError(
            f"Leave out --{beside[0].replace('_', '-')}: in a batch, each subject would overwrite it."
        )
    return options
