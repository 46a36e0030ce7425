"""The options that several commands share. `inputs.py` turns them into library objects."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

SERIES = "a 4-D NIfTI, .seq.nrrd or MetaImage file, or a folder of volumes or DICOM"
PLANES = ("coronal", "sagittal", "axial")
LPS = ("L", "P", "S")


def add_command(
    commands: Any, handler: str, summary: str, example: str, output: str, *, folder: bool = False, **output_options: Any
) -> ArgumentParser:
    """A command, named as its `handler` ("module.function") is, with the options that all have."""
    name = handler.partition(".")[2]
    command: ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=f"example:\n  respmotion {name} {example}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    command.set_defaults(handler=handler, writes_folder=folder)
    required = "default" not in output_options
    command.add_argument(
        "-o",
        "--output",
        type=Path,
        required=required,
        metavar="FOLDER" if folder else "FILE",
        help=output,
        **output_options,
    )
    command.add_argument("--force", action="store_true", help="overwrite the output if it exists")
    command.add_argument("--json", action="store_true", help="print the figures as JSON")
    return command


def _frame_range(text: str) -> slice:
    parts = text.split(":")
    if (
        len(parts) not in (2, 3)
        or not all(part.removeprefix("-").isdecimal() or not part for part in parts)
        or parts[2:] == ["0"]
    ):
        raise ArgumentTypeError(f"expected START:STOP or START:STOP:STEP, such as 0:80, and found '{text}'")
    return slice(*(int(part) if part else None for part in parts))


def add_series_options(command: ArgumentParser, name: str = "input", meaning: str = SERIES) -> None:
    command.add_argument("input", metavar=name.upper(), type=Path, help=meaning)
    command.add_argument(
        "--frames", type=_frame_range, metavar="START:STOP", help="use only these frames, counted from 0"
    )
    command.add_argument("--choose", type=int, metavar="N", help="which series, where a DICOM folder holds several")


def add_registration_options(command: ArgumentParser) -> None:
    command.add_argument(
        "--reference", type=int, metavar="N", help="the reference, among the frames used (default: end-exhale)"
    )
    command.add_argument(
        "--mask", type=Path, metavar="FILE", help="match only within this label image of the reference"
    )
    command.add_argument(
        "--roi", type=float, nargs=6, metavar=LPS * 2, help="match only within the box between two corners, in mm"
    )
    command.add_argument(
        "--fields", type=Path, metavar="FOLDER", help="ITK displacement fields to use, in place of registering"
    )
    command.add_argument(
        "--fields-map", choices=("reference-to-frame", "frame-to-reference"), help="which way they move points"
    )
    command.add_argument(
        "--fields-space", choices=("lps", "ras"), help="their vectors' axes, where the files do not say"
    )
    command.add_argument("--fields-are-positions", action="store_true", help="they hold places, not displacements")


def add_tracker_options(command: ArgumentParser, models: str | None = None) -> None:
    command.add_argument("model", metavar="MODEL", type=Path, nargs=models, help="a file from 'respmotion build'")
    command.add_argument(
        "--target", type=float, nargs=3, metavar=LPS, help="a point of the reference to favour and follow, in mm"
    )
    command.add_argument(
        "--rule", choices=("uncertainty", "paper"), default="uncertainty", help="what sounds the alarm"
    )
    command.add_argument(
        "--tolerance", type=float, default=2.5, metavar="MM", help="the most uncertainty to accept (default: 2.5)"
    )
    command.add_argument("--no-drift", action="store_true", help="assume that the patient does not shift")


def add_trace_options(command: ArgumentParser) -> None:
    command.add_argument(
        "--trace", type=Path, metavar="FILE", help="a breathing trace (.vxp or CSV) to use as the surrogate"
    )
    command.add_argument("--trace-column", metavar="NAME", help="the signal's column, if the trace has several")
    command.add_argument(
        "--trace-offset", type=float, default=0.0, metavar="S", help="seconds to add to the trace's times"
    )
