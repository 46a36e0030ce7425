"""From a series of frames to their motion."""

import contextlib
from collections.abc import Iterable

import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..breathing.navigator import diaphragm_navigator
from ..core.coverage import Coverage, completed, resampled
from ..core.grid import Grid
from ..core.images import anatomy_of
from ..core.motion import Motion
from ..core.progress import Progress, portion
from ..core.series import Series, UnequalGridsError, as_series, checked_frame
from ..core.units import require_millimetres
from ..errors import RespMotionError
from ..options import RegisterOptions
from ..registration.region import chosen_region, nodes_within
from ..registration.series_fit import register_checked

_FEWEST_PIXELS = 8  # along each of two axes


def register(
    series: Series | Iterable[sitk.Image],
    reference: int | None = None,
    *,
    mask: sitk.Image | None = None,
    roi: ArrayLike | None = None,
    stiffness: float = RegisterOptions.stiffness,
    finest: float | None = None,
    progress: Progress | None = None,
) -> Motion:
    """Find how every point of the reference frame moves to each other frame.

    Only what lies within `mask` and `roi` is matched; motion elsewhere is extrapolated. So is that of tissue which a
    frame does not cover. `motion.series` has every frame on the reference's grid, with the moved reference in place of
    such tissue, and `motion.region` marks what all frames cover.

    Args:
        series: The frames: volumes, slices, or a few widely spaced planes. Their extent, spacing and orientation may
            differ, within one frame of reference.
        reference: The index of the frame that the others are registered to. None finds end-exhale.
        mask: A label image of the reference state, on any grid. All that is not 0 counts.
        roi: Two opposite corners of a box, as (2, 3) in LPS mm.
        stiffness: A factor on the regularisation; more gives smoother fields.
        finest: The finest level's voxel size in mm. None chooses it by the frames' size.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        A deformation for each frame. The reference's own is the identity. `notes["scores"]` says how well each
        registered frame matches the reference, from 0 to 1.

    Raises:
        RespMotionError: If there are fewer than 2 frames; a frame is blank, not finite, too small or not in mm; the
            frames overlap too little, or show different planes; a frame does not show the same patient in the same
            place as the others; the mask and ROI cover none of the frames; the job exceeds the limits on memory; or an
            option is out of range.
        Cancelled: If `progress` returns False.
    """
    options, series = RegisterOptions(reference, stiffness, finest), as_series(series)
    require_millimetres(series.grid, "Frame 0")
    if len(series) < 2:
        raise RespMotionError(
            "Found 1 frame. Registration needs at least 2: give a 4-D file or a folder of frames. If one axis of this "
            "file is time, name it with --time-axis N, time_axis=N of read_series, or Time axis in the panel."
        )
    if sorted(series.grid.size)[1] < _FEWEST_PIXELS:
        raise RespMotionError(
            f"The frames have {series.grid}. Expected at least {_FEWEST_PIXELS} voxels along two axes."
        )
    if reference is None:
        reference, progress = _end_exhale(series, portion(progress, 0, 0.1)), portion(progress, 0.1, 1)
    reference = checked_frame(reference, len(series))

    image = series[reference]
    anatomy_of(image, f"Frame {reference}")  # so that a fault in it is reported by its number
    limit = None if mask is None and roi is None else chosen_region(Grid.of(image), mask, roi)
    fields, nodes, scores, region = register_checked(
        image, series, options, region=limit, at_rest=reference, progress=progress
    )
    if region is not None:
        series = completed(series, image, fields, nodes)
    elif limit is not None:
        region = nodes_within(limit, nodes)
    return Motion(
        fields, nodes, image, reference, series=series, region=region, options=options, notes={"scores": scores}
    )


def _end_exhale(series: Series, progress: Progress | None) -> int:
    with contextlib.suppress(UnequalGridsError):
        return diaphragm_navigator(series, progress=progress).end_exhale
    shared = resampled(series, Coverage(series, series.grid, "frame 0").box)
    return diaphragm_navigator(shared, progress=progress).end_exhale
