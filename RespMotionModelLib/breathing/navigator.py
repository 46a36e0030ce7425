"""The 1-D navigator: the diaphragm's position in each frame, from a beam that is placed automatically."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ..core.grid import Array, Grid, as_points
from ..core.images import intensity_range
from ..core.kernels.filters import shrink
from ..core.kernels.threads import map_threaded
from ..core.progress import Progress, portion, reporting
from ..core.series import Series
from ..errors import RespMotionError
from .beam_placement import place_beam
from .outliers import find_outliers, thumbnail

_BEAM_RADIUS = 25.0  # mm, as are the next three
_LINE_SPACING = 5.0
_TEMPLATE_RADIUS = 30.0
_TRAVEL = 60.0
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
        voxels = series.voxels(frame)
        return _beam_lines(voxels, grid, index, axis), thumbnail(voxels, grid)

    frames = map_threaded(read, range(len(series)))
    beams, thumbnails = zip(
        *reporting(frames, len(series), portion(progress, 0.3, 1), "Following the diaphragm"), strict=True
    )
    foreign, lone = find_outliers(thumbnails)
    usual = ~foreign & ~lone
    shifts, matches = _follow(np.array(beams), grid.spacing[axis], usual)
    depth = inward * grid.spacing[axis] * shifts
    sure = usual & (matches >= _POOR_MATCH * np.median(matches[usual]))
    lost = foreign | (~sure & (depth <= depth[sure].min()))  # a deep breath is lone or matches poorly too, and is kept
    depth = np.interp(np.arange(len(depth)), np.flatnonzero(~lost), depth[~lost])
    return Navigator(depth - depth.min(), centre, tuple(np.flatnonzero(lost).tolist()))


def _beam_lines(voxels: Array, grid: Grid, index: Array, axis: int) -> Array:
    """The beam around `index` as [line, sample], with that voxel in the middle of each line."""
    reach = (_BEAM_RADIUS / np.array(grid.spacing)).astype(int)
    if grid.plane_axis is not None:
        reach[grid.plane_axis] = 0
    box = [slice(max(at - radius, 0), at + radius + 1) for at, radius in zip(index, reach, strict=True)]
    box[axis] = slice(None)
    half = sum(_search_range(grid.spacing[axis]))
    beam = voxels[tuple(box[::-1])].take(np.arange(-half, half + 1) + index[axis], 2 - axis, mode="clip")
    shape = np.clip(np.round(np.multiply(beam.shape, grid.spacing[::-1]) / _LINE_SPACING), 1, beam.shape).astype(int)
    shape[2 - axis] = beam.shape[2 - axis]
    lines = np.moveaxis(shrink(beam, tuple(shape.tolist())), 2 - axis, -1).reshape(-1, 2 * half + 1)
    low, high = intensity_range(lines)
    return np.sqrt(np.clip((lines - low) / max(high - low, 1e-30), 0, 1))  # or a bright vessel would outweigh the dome


def _search_range(spacing: float) -> tuple[int, int]:
    """The template's radius and its travel each way, in voxels."""
    return max(2, round(_TEMPLATE_RADIUS / spacing)), max(2, round(_TRAVEL / spacing))


def _follow(beams: Array, spacing: float, usual: Array) -> tuple[Array, Array]:
    """By how many voxels each frame's beam is shifted from that of a middling frame, and how well the two match."""
    radius, travel = _search_range(spacing)
    windows = sliding_window_view(beams, 2 * radius + 1, axis=2)
    candidates = np.flatnonzero(usual)
    middling = candidates[np.argsort(windows[candidates, :, travel].mean(axis=(1, 2)))[len(candidates) // 2]]
    template = windows[middling, :, travel] - windows[middling, :, travel].mean(axis=1, keepdims=True)
    products = np.einsum("flst,lt->fs", windows, template / (np.linalg.norm(template) + 1e-30))
    means, squares = (
        scipy.ndimage.uniform_filter1d(each, 2 * radius + 1)[..., radius:-radius] for each in (beams, beams**2)
    )
    spreads = np.sqrt((2 * radius + 1) * np.maximum(squares - means**2, 0).sum(axis=1))
    # A floor under the spread keeps faint ripples in the lung from outscoring the dome.
    correlation = products / (np.maximum(spreads, 0.5 * spreads.max(axis=1, keepdims=True)) + 1e-30)
    peak = 1 + correlation[:, 1:-1].argmax(axis=1)
    before, at, after = (correlation[np.arange(len(peak)), peak + offset].astype(float) for offset in (-1, 0, 1))
    between = np.clip(0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-30), -0.5, 0.5)
    return peak - travel + between, np.maximum(at, 0)
