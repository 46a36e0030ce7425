"""Displacement fields that other tools made."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from ..core.deformation import Deformation
from ..core.errors import RespMotionError, require_choice
from ..core.grid import Grid
from ..core.motion import Motion
from ..core.series import Series, checked_frame
from ..core.warping import sample

_NODE_SPACING = 4.0  # mm


def motion_from_fields(fields: Sequence[sitk.Image], series: Series, reference: int, *, maps: str) -> Motion:
    """A motion from ITK displacement fields (LPS mm): one for each frame, or for each but the reference.

    `maps` says which way they move points: "reference-to-frame" if the reference was the fixed image, and else
    "frame-to-reference". The fields are sampled every 4 mm or so.
    """
    require_choice("direction", maps, ("reference-to-frame", "frame-to-reference"))
    reference, nodes = checked_frame(reference, len(series)), series.grid.coarsened(_NODE_SPACING)
    if len(fields) not in (len(series), len(series) - 1):
        raise RespMotionError(
            f"Found {len(fields)} fields for {len(series)} frames. Expected one each; the reference's is optional."
        )
    frames = [frame for frame in range(len(series)) if frame != reference or len(fields) == len(series)]
    points, result = nodes.points(), np.zeros((len(series), *nodes.shape, 3), np.float32)
    for frame, image in zip(frames, fields, strict=True):
        given = Deformation(sitk.GetArrayViewFromImage(image), Grid.of(image))
        if not given.grid.contains(points).any():
            raise RespMotionError(
                f"The field of frame {frame} ({given.grid}) does not overlap the frames ({series.grid})."
            )
        result[frame] = (
            sample(given.field, given.grid, points)
            if maps == "reference-to-frame"
            else given.move_points_back(points) - points
        )
    return Motion(result, nodes, series[reference], reference, times=series.times, series=series)
