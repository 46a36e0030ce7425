"""The motion file: a series' fields and its reference image."""

import json
from dataclasses import asdict
from typing import Any

import SimpleITK as sitk

from ..core.clock import start_from_text, start_to_text
from ..core.grid import Grid
from ..core.motion import Motion
from ..options import RegisterOptions
from .archive import Source, pack_grid, read_archive, unpack_grid, write_archive


def pack_history(motion: Motion) -> str:
    """How a motion came about, as JSON for a file or a node."""
    return json.dumps({"options": asdict(motion.options), "notes": motion.notes})


def unpack_history(text: str | None) -> dict[str, Any]:
    """Keywords for `Motion`. Format 1 has no history, so it does not show that the user chose the reference."""
    history = json.loads(text or '{"options": {}}')
    return history | {"options": RegisterOptions(**history["options"])}


def save_motion(motion: Motion, path: Source) -> None:
    """Store a motion, whole or not at all, without the frames that it came from.

    Args:
        motion: The motion.
        path: The file, usually ending in `.npz`, or an open binary file.

    Raises:
        RespMotionError: If the file cannot be written.
    """
    arrays = {
        "fields": motion.fields,
        "grid": pack_grid(motion.grid),
        "reference": sitk.GetArrayViewFromImage(motion.reference),
        "reference_grid": pack_grid(Grid.of(motion.reference)),
        "reference_index": motion.reference_index,
        "times": motion.times,
        "start": start_to_text(motion.start),
        "region": motion.region,
        "history": pack_history(motion),
    }
    write_archive(path, "motion", arrays)


def load_motion(path: Source) -> Motion:
    """Read the motion that `save_motion` or `respmotion register` stored.

    Args:
        path: The file, or an open binary file.

    Returns:
        The motion, with its reference image but without the other frames.

    Raises:
        RespMotionError: If the file is missing, damaged, not a motion file, or of a newer format.
    """
    with read_archive(path, "motion") as stored:
        return Motion(
            stored["fields"],
            unpack_grid(stored["grid"]),
            unpack_grid(stored["reference_grid"]).image(stored["reference"]),
            int(stored["reference_index"]),
            times=stored.get("times"),
            start=start_from_text(str(stored.get("start", "")), stored.get("times")),
            region=stored.get("region"),
            **unpack_history(str(stored.get("history", ""))),
        )
