"""The motion file: a series' fields and its reference image."""

import SimpleITK as sitk

from ..core.grid import Grid
from ..core.motion import Motion
from .archive import Source, pack_grid, read_archive, unpack_grid, write_archive


def save_motion(motion: Motion, path: Source) -> None:
    """Store a motion, without the frames that it came from."""
    arrays = {
        "fields": motion.fields,
        "grid": pack_grid(motion.grid),
        "reference": sitk.GetArrayViewFromImage(motion.reference),
        "reference_grid": pack_grid(Grid.of(motion.reference)),
        "reference_index": motion.reference_index,
        "times": motion.times,
        "region": motion.region,
    }
    write_archive(path, "motion", arrays)


def load_motion(path: Source) -> Motion:
    """The motion that `save_motion` or `respmotion register` stored."""
    with read_archive(path, "motion") as stored:
        grid, reference = unpack_grid(stored["grid"]), unpack_grid(stored["reference_grid"]).image(stored["reference"])
        index = int(stored["reference_index"])
        return Motion(stored["fields"], grid, reference, index, times=stored.get("times"), region=stored.get("region"))
