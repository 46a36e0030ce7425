"""The 1-D navigator: the diaphragm's position in each frame, from a beam that is placed automatically."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..core.grid import Array, as_points
from ..core.kernels.threads import map_threaded
from ..core.progress import Progress, portion, reporting
from ..core.series import Series, frame_view
from ..errors import RespMotionError
from .beam import beam_lines, follow_beam
from .beam_placement import place_beam
from .outliers import find_outliers, thumbnail

_POOR_MATCH = 0.5  # of the median frame's correlation


@dataclass(frozen=True)
class Navigator:
    """A breathing signal from the frames. `diaphragm_navigator` makes one.

    Attributes:
        depth: How many mm each frame is breathed in, from end-exhale, as (frames,).
        point: Where the beam is, as (3,) in LPS mm.
        lost: The indices of the frames in which the diaphragm was not found, such as one of noise. Their depth is
            interpolated from their neighbours', and they are neither end-exhale nor end-inhale.
    """

    depth: Array
    point: Array
    lost: tuple[int, ...] = ()

    @property
    def end_exhale(self) -> int:
        """The frame that is breathed out farthest."""
        return int(np.nanargmin(self._measured()))

    @property
    def end_inhale(self) -> int:
        """The frame that is breathed in farthest."""
        return int(np.nanargmax(self._measured()))

    def _measured(self) -> Array:
        return np.where(np.isin(np.arange(len(self.depth)), self.lost), np.nan, self.depth)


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
        Each frame's depth of breathing in mm, the beam's point, and the frames in which the diaphragm was lost.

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
        centre, bright = place_beam(series, axis, inward if direction == 2 else -inward, portion(progress, 0, 0.3))
        inward = bright if direction == 2 else inward
    else:
        centre = as_points(point)
        if centre.shape != (3,) or not grid.contains(centre):
            raise RespMotionError(
                f"The navigator's point {centre.tolist()} is not one point within the frames ({grid})."
            )

    index = np.clip(np.round(grid.indices_at(centre)), 0, np.subtract(grid.size, 1)).astype(int)

    def read(frame: int) -> tuple[Array, Array]:
        voxels = frame_view(series, frame)
        return beam_lines(voxels, grid, index, axis), thumbnail(voxels, grid)

    frames = map_threaded(read, range(len(series)))
    beams, thumbnails = zip(
        *reporting(frames, len(series), portion(progress, 0.3, 1), "Following the diaphragm"), strict=True
    )
    foreign, lone = find_outliers(thumbnails)
    usual = ~foreign & ~lone
    shifts, matches = follow_beam(np.array(beams), usual, grid.spacing[axis])
    depth = inward * grid.spacing[axis] * shifts
    sure = usual & (matches >= _POOR_MATCH * np.median(matches[usual]))
    lost = foreign | (~sure & (depth <= depth[sure].min()))  # a deep breath is lone or matches poorly too, and is kept
    depth = np.interp(np.arange(len(depth)), np.flatnonzero(~lost), depth[~lost])
    return Navigator(depth - depth.min(), centre, tuple(np.flatnonzero(lost).tolist()))
