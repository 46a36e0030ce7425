"""The 1-D navigator: the diaphragm's position in each frame, from a beam that is placed automatically."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ..core.body import find_body
from ..core.grid import Array, Grid, as_points
from ..core.images import intensity_range
from ..core.kernels.filters import shrink
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import resample, resample_field
from ..core.progress import Progress, portion, reporting
from ..core.series import Series, scattered
from ..errors import RespMotionError
from ..registration.engine import Registration
from ..registration.region import around_body

_SURVEY_FRAMES = 16
_SURVEY_SPACING = 5.0  # mm, as are the rest
_STEP_LENGTH = 35.0  # on each side of the dome
_BEAM_RADIUS = 8.0
_TEMPLATE_RADIUS = 30.0
_TRAVEL = 60.0


@dataclass(frozen=True)
class Navigator:
    """A breathing signal from the frames. `diaphragm_navigator` makes one.

    Attributes:
        depth: How many mm each frame is breathed in, from end-exhale, as (frames,).
        point: Where the beam is, as (3,) in LPS mm.
    """

    depth: Array
    point: Array

    @property
    def end_exhale(self) -> int:
        """The frame that is breathed out farthest."""
        return int(np.argmin(self.depth))

    @property
    def end_inhale(self) -> int:
        """The frame that is breathed in farthest."""
        return int(np.argmax(self.depth))


def diaphragm_navigator(
    series: Series, *, point: ArrayLike | None = None, progress: Progress | None = None
) -> Navigator:
    """Follow the dome of the diaphragm by cross-correlation along a head-foot beam.

    Axial slices do not show the diaphragm's travel, so there the beam runs through the front of the chest.

    Args:
        series: The frames, all on one grid.
        point: Where the beam crosses the dome, as (3,) in LPS mm. None places it automatically.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        Each frame's depth of breathing in mm, and the beam's point.

    Raises:
        RespMotionError: If `point` is not one point within the frames, or a frame is blank, not finite or on another
            grid.
        Cancelled: If `progress` returns False.
    """
    grid = series.grid
    axis, direction = grid.axis_across("axial"), 2
    if axis == grid.plane_axis:
        axis, direction = grid.axis_across("coronal"), 1
    inward = -int(np.sign(grid.axes[direction, axis]))  # breathing in moves the edge to the feet, or to the front
    if point is None:
        centre, bright = _place_beam(series, axis, inward if direction == 2 else -inward, portion(progress, 0, 0.3))
        inward = bright if direction == 2 else inward
    else:
        centre = as_points(point)
        if centre.shape != (3,) or not grid.contains(centre):
            raise RespMotionError(
                f"The navigator's point {centre.tolist()} is not one point within the frames ({grid})."
            )

    index = np.clip(np.round(grid.indices_at(centre)), 0, np.subtract(grid.size, 1)).astype(int)
    reach = (_BEAM_RADIUS / np.array(grid.spacing)).astype(int)
    beam = [slice(max(at - radius, 0), at + radius + 1) for at, radius in zip(index, reach, strict=True)]
    beam[axis] = slice(None)
    across = tuple(other for other in range(3) if other != 2 - axis)
    lines = map_threaded(lambda frame: series.voxels(frame)[tuple(beam[::-1])].mean(axis=across), range(len(series)))
    profiles = np.array(list(reporting(lines, len(series), portion(progress, 0.3, 1), "Following the diaphragm")))
    depth = inward * grid.spacing[axis] * _shifts(profiles, index[axis], grid.spacing[axis])
    return Navigator(depth - depth.min(), centre)


def _place_beam(series: Series, axis: int, expected: int, progress: Progress | None) -> tuple[Array, int]:
    """The point where a long dark run meets a long bright one and travels farthest, and which way is bright.

    The `expected` way is favoured, not required, so that a scan whose header has it upside down still works.
    """
    coarse: Grid = series.grid.coarsened(_SURVEY_SPACING)
    chosen = scattered(len(series), _SURVEY_FRAMES)

    def survey(frame: int) -> Array:
        voxels = shrink(series.voxels(frame), coarse.shape)
        low, high = intensity_range(voxels)
        return np.sqrt(np.clip((voxels - low) / max(high - low, 1e-30), 0, 1))

    frames = np.array(list(reporting(map_threaded(survey, chosen), len(chosen), progress, "Finding the diaphragm")))
    travel = np.abs(_survey_motion(frames, coarse) @ coarse.axes[:, axis])
    length = max(1, round(_STEP_LENGTH / coarse.spacing[axis]))
    side = np.r_[np.zeros(length + 1), np.full(length, 1 / length)]
    after, before = (
        scipy.ndimage.correlate1d(frames.mean(axis=0), taps, 2 - axis, mode="mirror") for taps in (side, side[::-1])
    )
    slopes = [scipy.ndimage.gaussian_filter1d(frames.mean(axis=0), 1, along, order=1) ** 2 for along in range(3)]
    squarely = slopes[2 - axis] / (sum(slopes) + 1e-6)  # a slanting edge would mistake sideways motion for depth
    step = (after - before) * (travel + 0.01) * frames.std(axis=0) ** 0.5 * squarely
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
    registration = Registration(frames[order[0]], grid, around_body(frames[order[0]], grid))
    in_body = resample(*find_body(frames.mean(axis=0) ** 2, grid), grid)
    return resample_field(registration.fit(frames[order[-1]]), registration.nodes, grid) * in_body[..., None]


def _shifts(profiles: Array, centre: int, spacing: float) -> Array:
    """How many voxels each profile's edge lies beyond that of a middling profile."""
    radius, travel = max(2, round(_TEMPLATE_RADIUS / spacing)), max(2, round(_TRAVEL / spacing))
    reach = radius + travel
    lines = np.pad(profiles.astype(float), [(0, 0), (reach, reach)], mode="edge")[:, centre : centre + 2 * reach + 1]
    windows = sliding_window_view(lines, 2 * radius + 1, axis=1)
    middling = np.argsort(windows[:, travel].mean(axis=1))[len(lines) // 2]
    template = windows[middling, travel] - windows[middling, travel].mean()
    spreads = windows.std(axis=2)
    # A floor under the spread keeps faint ripples in the lung from outscoring the dome.
    correlation = windows @ template / (np.maximum(spreads, 0.5 * spreads.max(axis=1, keepdims=True)) + 1e-30)
    peak = 1 + correlation[:, 1:-1].argmax(axis=1)
    before, at, after = (correlation[np.arange(len(peak)), peak + offset] for offset in (-1, 0, 1))
    return peak - travel + np.clip(0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-30), -0.5, 0.5)
