"""From a series of frames to their motion."""

from collections.abc import Iterable

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.errors import RespMotionError
from ..core.motion import Motion
from ..core.progress import Progress, portion, report, reporting
from ..core.series import Series, as_series, checked_frame
from ..core.threads import map_threaded
from ..core.warping import resample
from .diaphragm import diaphragm_navigator
from .engine import Registration
from .region import around_body, chosen_region

_FEWEST_PIXELS = 8  # along each of two axes
_MOST_FIELD_BYTES = 16e9


def register(
    series: Series | Iterable[sitk.Image],
    reference: int | None = None,
    *,
    mask: sitk.Image | None = None,
    roi: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Motion:
    """Find how every point of the reference frame moves to each other frame.

    `reference` is a frame's index; None finds end-exhale. Only what lies within `mask` (a label image of the
    reference state, on any grid) and `roi` (two opposite corners, LPS mm) is matched; motion elsewhere is extrapolated.
    """
    series = as_series(series)
    grid = series.grid
    if len(series) < 2:
        raise RespMotionError("Found 1 frame. Registration needs at least 2: give a 4-D file or a folder of frames.")
    if sorted(grid.size)[1] < _FEWEST_PIXELS:
        raise RespMotionError(f"The frames have {grid}. Expected at least {_FEWEST_PIXELS} voxels along two axes.")
    limit = None if mask is None and roi is None else chosen_region(grid, mask, roi)
    if reference is None:
        reference = diaphragm_navigator(series, progress=portion(progress, 0, 0.1)).end_exhale
        progress = portion(progress, 0.1, 1)
    reference = checked_frame(reference, len(series))

    report(progress, 0, "Registering")
    voxels = series.voxels(reference)
    registration = Registration(voxels, grid, limit or around_body(voxels, grid))
    nodes = registration.nodes
    if (needed := 12 * len(series) * nodes.count) > _MOST_FIELD_BYTES:
        raise RespMotionError(
            f"The motion of {len(series)} frames would take {needed / 1e9:.0f} GB, and the limit is "
            f"{_MOST_FIELD_BYTES / 1e9:.0f} GB. Register a part of the series."
        )
    fields = np.zeros((len(series), *nodes.shape, 3), np.float32)
    others = [index for index in range(len(series)) if index != reference]
    fits = map_threaded(lambda index: registration.fit(series.voxels(index)), others)
    for index, field in zip(others, reporting(fits, len(others), progress, "Registering"), strict=True):
        fields[index] = field
    region = limit and resample(*limit, nodes) > 0
    return Motion(fields, nodes, series[reference], reference, times=series.times, series=series, region=region)
