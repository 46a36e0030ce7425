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
    """Follow each label of a target by itself.

    Args:
        motion: The motion of the frames.
        target: A label image, masks by name, or a point or (n, 3) points in LPS mm.
        drawn_on: The frame that the target was drawn on. None means the reference, if you chose that yourself.
        label: The name or value of the only label to follow. None follows all.

    Returns:
        Each label by its name, with a trajectory, contours and an ITV of its own. Points are called "target".

    Raises:
        RespMotionError: If the target is empty or outside the frames, `label` names none of its labels, or `drawn_on`
            is needed or names no frame.
    """
    return {
        each.name: _moving(motion, [each], drawn_on) for each in structures(target, Grid.of(motion.reference), label)
    }


def trajectory(
    motion: Motion, target: Target, *, drawn_on: int | None = None, label: str | int | None = None
) -> Trajectory:
    """Follow a point, or the centre of points or of one label.

    Args:
        motion: The motion of the frames.
        target: A point or (n, 3) points in LPS mm, a label image, or masks by name.
        drawn_on: The frame that the target was drawn on. None means the reference, if you chose that yourself.
        label: The name or value of the label to use, where there are several.

    Returns:
        Its path: a place in LPS mm for each frame.

    Raises:
        RespMotionError: If the target is empty or outside the frames, not exactly one label is picked, or `drawn_on` is
            needed or names no frame.
    """
    return _moving(motion, [one_structure(target, Grid.of(motion.reference), label)], drawn_on).trajectory()


def itv(
    motion: Motion,
    target: Labels,
    *,
    drawn_on: int | None = None,
    label: str | int | None = None,
    progress: Progress | None = None,
) -> sitk.Image:
    """The internal target volume: every voxel that one label covers in any frame, or on its way to the next.

    Args:
        motion: The motion of the frames.
        target: A label image, or masks by name.
        drawn_on: The frame that the target was drawn on. None means the reference, if you chose that yourself.
        label: The name or value of the label to use, where there are several.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        A mask of 1 in the ITV and 0 elsewhere, on the label's grid, which grows to hold it.

    Raises:
        RespMotionError: If the target is points, is empty or outside the frames, not exactly one label is picked, or
            `drawn_on` is needed or names no frame.
        Cancelled: If `progress` returns False.
    """
    return _moving(motion, [one_structure(target, Grid.of(motion.reference), label)], drawn_on).itv(progress)


def carry_contours(
    motion: Motion, labels: Labels, *, drawn_on: int | None = None, label: str | int | None = None
) -> Series:
    """Carry labels to every frame.

    Masks by name, and the layers of a `.seg.nrrd` file, may overlap: pick one with `label`, or use `follow_targets`.

    Args:
        motion: The motion of the frames.
        labels: A label image, or masks by name.
        drawn_on: The frame that they were drawn on. None means the reference, if you chose that yourself.
        label: The name or value of the only label to carry. None carries all of a label image.

    Returns:
        A label image in each frame, with its values, on a grid that grows where the labels would move out of it.

    Raises:
        RespMotionError: If the labels are empty or outside the frames, `label` names none of them, several masks or
            layered segments come without `label`, or `drawn_on` is needed or names no frame.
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
