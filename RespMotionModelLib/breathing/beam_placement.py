"""Where the navigator's beam goes: on the dome of the diaphragm, found in a survey of a few coarse frames."""

import numpy as np
import scipy

from ..core.body import find_body
from ..core.grid import Array, Grid
from ..core.images import intensity_range
from ..core.kernels.filters import shrink
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample, resample_field
from ..core.progress import Progress, reporting
from ..core.series import Series, frame_view, scattered
from ..registration.engine import Registration
from .outliers import find_outliers, thumbnail

_SURVEY_FRAMES = 16
_SURVEY_SPACING = 5.0  # mm
_STEP_LENGTH = 35.0  # mm on each side of the dome
_VESSEL_WIDTH = 3  # survey voxels
_UNDER_THE_SKIN = 0.05  # how much an edge inside the body counts in an axial slice


def place_beam(series: Series, axis: int, expected: int, progress: Progress | None) -> tuple[Array, int]:
    """The point where a long dark run meets a long bright one and travels farthest, and which way is bright.

    The `expected` way is favoured, not required, so that a scan whose header has it upside down still works.
    """
    coarse: Grid = series.grid.coarsened(_SURVEY_SPACING)
    chosen = scattered(len(series), _SURVEY_FRAMES)

    def survey(frame: int) -> tuple[Array, Array]:
        voxels = shrink(frame_view(series, frame), coarse.shape)
        low, high = intensity_range(voxels)
        return np.sqrt(np.clip((voxels - low) / max(high - low, 1e-30), 0, 1)), thumbnail(voxels, coarse)

    surveyed = reporting(map_threaded(survey, chosen), len(chosen), progress, "Finding the diaphragm")
    images, thumbnails = zip(*surveyed, strict=True)
    frames = np.array(images)[~np.any(find_outliers(thumbnails), axis=0)]
    travel = np.abs(_survey_motion(frames, coarse) @ coarse.axes[:, axis])
    vessels = [1 if 2 - other == coarse.plane_axis else _VESSEL_WIDTH for other in range(3)]
    frames = scipy.ndimage.grey_opening(frames, (1, *vessels))  # bright vessels make steps that travel too
    length = max(1, round(_STEP_LENGTH / coarse.spacing[axis]))
    side = np.r_[np.zeros(length + 1), np.full(length, 1 / length)]
    after, before = (
        scipy.ndimage.correlate1d(frames.mean(axis=0), taps, 2 - axis, mode="mirror") for taps in (side, side[::-1])
    )
    slopes = [scipy.ndimage.gaussian_filter1d(frames.mean(axis=0), 1, along, order=1) ** 2 for along in range(3)]
    squarely = slopes[2 - axis] / (sum(slopes) + 1e-6)  # a slanting edge would mistake sideways motion for depth
    airy = (1 - np.minimum(after, before)) ** 2  # lung is darker than the dark side of any edge in the abdomen
    step = (after - before) * airy * (travel + 0.01) * frames.std(axis=0) ** 0.5 * squarely
    if axis != coarse.axis_across("axial"):  # the dome's rim grows and shrinks in an axial slice, against the chest
        in_body = resample(*find_body(frames.mean(axis=0) ** 2, coarse), coarse) > 0.5
        step *= np.where(scipy.ndimage.minimum_filter1d(in_body, length, 2 - axis), _UNDER_THE_SKIN, 1)
    width = [0 if 2 - other == coarse.plane_axis else 1.5 for other in range(3)]
    scores = [
        scipy.ndimage.gaussian_filter(way * step, width, mode="constant") * (1 if way == expected else 0.5)
        for way in (-1, 1)
    ]
    way, *index = np.unravel_index(np.argmax(scores), np.shape(scores))
    return coarse.points_at(index[::-1]), 2 * int(way) - 1


def _survey_motion(frames: Array, grid: Grid) -> Array:
    """The displacement of each voxel of the body between the two frames that differ most."""
    rows = frames.reshape(len(frames), -1) - frames.mean(axis=0).ravel()
    order = np.argsort(np.linalg.eigh(rows @ rows.T)[1][:, -1])
    registration = Registration(frames[order[0]], grid)
    in_body = resample(*find_body(frames.mean(axis=0) ** 2, grid), grid)
    return resample_field(registration.fit(frames[order[-1]]), registration.nodes, grid) * in_body[..., None]
