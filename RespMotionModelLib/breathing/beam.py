"""The navigator's beam: parallel lines that are matched side by side, and that all shift as one."""

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from ..core.grid import Array, Grid
from ..core.images import intensity_range
from ..core.kernels.filters import shrink

_BEAM_RADIUS = 25.0  # mm, as are the rest
_LINE_SPACING = 5.0
_TEMPLATE_RADIUS = 45.0
_TRAVEL = 60.0
_VESSEL_WIDTH = 20.0


def beam_lines(voxels: Array, grid: Grid, index: Array, axis: int) -> Array:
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
    if axis == grid.axis_across(
        "axial"
    ):  # vessels pulse and pass through the beam; a chest wall may be as thin as they
        lines = scipy.ndimage.grey_opening(lines, (1, round(_VESSEL_WIDTH / grid.spacing[axis] / 2) * 2 + 1))
    return np.sqrt(np.clip((lines - low) / max(high - low, 1e-30), 0, 1))


def _search_range(spacing: float) -> tuple[int, int]:
    """The template's radius and its travel each way, in voxels."""
    return max(2, round(_TEMPLATE_RADIUS / spacing)), max(2, round(_TRAVEL / spacing))


def follow_beam(beams: Array, usual: Array, spacing: float) -> tuple[Array, Array]:
    """By how many voxels each frame's beam is shifted from that of a middling one, and their correlation there.

    Args:
        beams: Each frame's `beam_lines`.
        usual: Whether each frame may serve as the template.
        spacing: The mm between the samples of a line.
    """
    radius, travel = _search_range(spacing)
    candidates = np.flatnonzero(usual)
    brightness = beams[candidates, :, travel:-travel].mean(axis=(1, 2))
    middling = candidates[np.argsort(brightness)[len(candidates) // 2]]
    correlation = _correlation(beams, beams[middling, :, travel:-travel], radius)
    peaks = 1 + correlation[:, 1:-1].argmax(axis=1)
    before, at, after = (correlation[np.arange(len(peaks)), peaks + offset].astype(float) for offset in (-1, 0, 1))
    between = np.clip(0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-30), -0.5, 0.5)
    return peaks - travel + between, np.maximum(at, 0)


def _correlation(beams: Array, template: Array, radius: int) -> Array:
    """As [frame, shift]. Each line loses its own mean, so that a wall along the beam does not count."""
    length, centred = 2 * radius + 1, template - template.mean(axis=1, keepdims=True)
    windows = sliding_window_view(beams, length, axis=2)
    products = np.einsum("flst,lt->fs", windows, centred / (np.linalg.norm(centred) + 1e-30))
    means, squares = (scipy.ndimage.uniform_filter1d(each, length)[..., radius:-radius] for each in (beams, beams**2))
    spreads = np.sqrt(length * np.maximum(squares - means**2, 0).sum(axis=1))
    # A floor under the spread keeps faint ripples in the lung from outscoring the dome.
    return products / (np.maximum(spreads, 0.5 * spreads.max(axis=1, keepdims=True)) + 1e-30)
