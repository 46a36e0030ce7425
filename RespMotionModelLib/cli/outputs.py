"""Whether a command may write where it was told to, which is settled before it does any work."""

import os
from argparse import Namespace
from pathlib import Path

from ..errors import RespMotionError
from ..io.ownership import earlier_files
from ..io.protection import require_not_inputs
from ..io.scratch import clear_abandoned, is_scratch

# The arguments that name a file to write. Every other path is an input.
OUTPUTS = ("output", "report", "outlines", "phases_to", "volumes_to")
_WRITE_IMAGES = ("outlines", "phases_to", "volumes_to")
_SCAN_ENDINGS = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".raw", ".zraw", ".dcm", ".ima")


def inputs_of(options: Namespace) -> list[Path]:
    """Every file and folder that the command was given to read."""
    values = [value for name, value in vars(options).items() if name not in OUTPUTS]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in items if isinstance(item, Path)]


def _holds_anything(folder: Path) -> bool:
    """Whether it has more in it than a killed run leaves."""
    return folder.is_dir() and any(not is_scratch(Path(entry.name)) for entry in folder.iterdir())


def check_outputs(options: Namespace) -> None:
    """Raise unless each output is new, or --force may replace it. Clear what a killed run left in an output folder."""
    outputs = {name: path for name in OUTPUTS if isinstance(path := getattr(options, name, None), Path)}
    inputs, places = inputs_of(options), [os.path.realpath(path) for path in outputs.values()]
    for name, output in outputs.items():
        is_folder = name == "output" and options.writes_folder
        if sum(Path(os.path.realpath(output)).is_relative_to(place) for place in places) > 1:
            raise RespMotionError(f"{output} is taken by another output of this command. Give each its own name.")
        if any(_same(output, path) for path in inputs):
            raise RespMotionError(f"{output} is an input of this command. Choose another output.")
        if os.path.lexists(output) and not (output.is_dir() if is_folder else output.is_file()):
            kind = "folder" if is_folder else "file"
            raise RespMotionError(f"{output} exists, and the output must be a {kind}. Choose another name.")
        if options.command == "batch":  # it resumes, so it looks at each of its files itself
            continue
        if is_folder:
            clear_abandoned(output)
        require_not_inputs(earlier_files(output, {}).values() if is_folder else [output], inputs)
        if name in _WRITE_IMAGES and any(_same(output.parent, path) for path in inputs):
            raise RespMotionError(f"{output} would become a frame of the input in its folder. Choose another folder.")
        if output.is_file() and name not in _WRITE_IMAGES and _is_scan(output):
            raise RespMotionError(f"{output} is an image, and this output is not one. Choose another name.")
        if not options.force and (_holds_anything(output) if is_folder else output.exists()):
            raise RespMotionError(f"{output} already exists. Choose another name, or add --force to overwrite it.")


def _same(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)


def _is_scan(file: Path) -> bool:
    with file.open("rb") as stream:
        return file.name.lower().endswith(_SCAN_ENDINGS) or stream.read(132)[128:] == b"DICM"
