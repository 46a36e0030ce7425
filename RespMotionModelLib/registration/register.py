"""From a series of frames to their motion."""

from collections.abc import Iterable

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.errors import RespMotionError
from ..core.grid import Array, Grid
from ..core.images import anatomy_of, voxels_of
from ..core.motion import Motion
from ..core.progress import Progress, portion, report
from ..core.series import Series, as_series, checked_frame
from ..core.warping import resample
from .diaphragm import diaphragm_navigator
from .engine import Registration
from .region import around_body, chosen_region
from .series_fit import fit_series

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

    image = series.checked(reference)
    anatomy_of(image, f"Frame {reference}")  # so that a fault in it is reported by its number
    fields, nodes = register_to(image, series, region=limit, at_rest=reference, progress=progress)
    region = None if limit is None else resample(*limit, nodes) > 0
    return Motion(fields, nodes, image, reference, times=series.times, series=series, region=region)


def register_to(
    reference: sitk.Image,
    series: Series,
    *,
    region: tuple[Array, Grid] | None = None,
    at_rest: int | None = None,
    progress: Progress | None = None,
) -> tuple[Array, Grid]:
    """The fields from `reference` to each frame, and their grid. The frame `at_rest` is the reference itself."""
    report(progress, 0, "Registering")
    voxels, grid = voxels_of(reference), Grid.of(reference)
    if not series.grid.matches(grid):
        raise RespMotionError(
            f"The frames have {series.grid}, but the reference has {grid}. Resample them to its grid."
        )
    registration = Registration(voxels, grid, region or around_body(voxels, grid))
    nodes = registration.nodes
    if (needed := 12 * len(series) * nodes.count) > _MOST_FIELD_BYTES:
        raise RespMotionError(
            f"The motion of {len(series)} frames would take {needed / 1e9:.0f} GB, and the limit is "
            f"{_MOST_FIELD_BYTES / 1e9:.0f} GB. Register a part of the series."
        )
    fields = np.zeros((len(series), *nodes.shape, 3), np.float32)
    others = [index for index in range(len(series)) if index != at_rest]
    for index, field in fit_series(registration, series.voxels, others, progress):
        fields[index] = field
    return fields, nodes
