"""Following targets through a motion. Each was drawn on a frame that the user names, or on a reference they chose."""

from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk

from ..applications.targets import MovingTarget, Trajectory
from ..core.grid import Array, Grid
from ..core.motion import Motion
from ..core.progress import Progress
from ..core.series import Series
from ..core.targets import Labels, Structure, Target, drawn_frame, one_structure, structures


def follow_targets(
    motion: Motion, target: Target, *, drawn_on: int | None = None, label: str | int | None = None
) -> dict[str, MovingTarget]:
    """Each label of a target by its name, with a trajectory, contours and an ITV of its own."""
    return {
        each.name: _moving(motion, [each], drawn_on) for each in structures(target, Grid.of(motion.reference), label)
    }


def trajectory(
    motion: Motion, target: Target, *, drawn_on: int | None = None, label: str | int | None = None
) -> Trajectory:
    """The path of a point, or of the centre of points or of one label."""
    return _moving(motion, [one_structure(target, Grid.of(motion.reference), label)], drawn_on).trajectory()


def itv(
    motion: Motion,
    target: Labels,
    *,
    drawn_on: int | None = None,
    label: str | int | None = None,
    progress: Progress | None = None,
) -> sitk.Image:
    """The internal target volume: every voxel that one label covers in any frame. The grid grows to hold it."""
    return _moving(motion, [one_structure(target, Grid.of(motion.reference), label)], drawn_on).itv(progress)


def carry_contours(
    motion: Motion, labels: Labels, *, drawn_on: int | None = None, label: str | int | None = None
) -> Series:
    """A label image in each frame, with its values, on a grid that grows where the labels would move out of it.

    Masks by name, and the layers of a `.seg.nrrd` file, may overlap: pick one with `label`, or use `follow_targets`.
    """
    volume = Grid.of(motion.reference)
    one_image = isinstance(labels, sitk.Image) and labels.GetNumberOfComponentsPerPixel() == 1
    found = structures(labels, volume, label) if one_image else [one_structure(labels, volume, label)]
    return _moving(motion, found, drawn_on).contours()


def trajectory_table(paths: Mapping[str, Trajectory]) -> dict[str, Array]:
    """A row for each frame; for several paths, a row for each label and frame."""
    tables = [path.table() for path in paths.values()]
    labels = {"label": np.repeat(list(paths), len(tables[0]["frame"]))} if len(paths) > 1 else {}
    return labels | {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _moving(motion: Motion, found: list[Structure], drawn_on: int | None) -> MovingTarget:
    return MovingTarget(motion, found, drawn_frame(drawn_on, motion.options, motion.reference_index, len(motion)))
