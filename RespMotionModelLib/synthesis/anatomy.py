"""One clean anatomy from all phases."""

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import thinned
from ..core.kernels.filters import smooth
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import spline_coefficients, warp
from ..core.motion import Motion
from ..core.progress import Progress, portion, reporting
from ..registration.blank_slices import without_blank_slices

_OUTLIER = 2.5  # times the usual difference between a phase and the median
_WEIGHT_SPACING = 2.0  # mm, as is the blur of those differences
_VIEW_SPACING = 5.0  # mm


def average_anatomy(motion: Motion, *, progress: Progress | None = None) -> tuple[Array, Grid]:
    """All phases brought to the reference and averaged, with little weight where one departs from their median.

    Its grid reaches beyond the reference's, to hold tissue that other phases bring into view.
    """
    series, grid, phases = motion.frames, Grid.of(motion.reference), range(len(motion))
    upward, reach = grid.axis_across("axial"), np.percentile(np.abs(thinned(motion.fields[..., 2])), 99)
    wide = grid.grown(upward, 0 if grid.plane_axis == upward else reach)

    def brought_back(phase: int) -> Array:
        voxels = without_blank_slices(series.voxels(phase), grid, ends=False)
        return warp(spline_coefficients(voxels), grid, wide, motion.fields[phase], motion.grid, order=3)

    aligned = list(
        reporting(map_threaded(brought_back, phases), len(phases), portion(progress, 0, 0.7), "Aligning the phases")
    )
    centre = _taken_from_median(aligned)
    usual = np.mean([np.percentile(np.abs(thinned(departure)), 75) for departure in aligned])
    coarse = wide.coarsened(_WEIGHT_SPACING)
    sigmas = [0 if axis == grid.plane_axis else round(_WEIGHT_SPACING / grid.spacing[axis], 2) for axis in (2, 1, 0)]

    def weight_of(phase: int) -> Array:
        """It also scales the phase's departures, in place."""
        squares = smooth(np.square(aligned[phase]), sigmas, coarse.shape) / np.float32((_OUTLIER * usual) ** 2 + 1e-20)
        weight = smooth(_in_view(motion, phase, coarse) / (1 + squares) ** 2, 0, wide.shape)
        aligned[phase] *= weight
        return weight

    total, weights = np.zeros_like(centre), np.full_like(centre, 1e-20)
    found = reporting(map_threaded(weight_of, phases), len(phases), portion(progress, 0.7, 1), "Averaging the phases")
    for phase, weight in enumerate(found):
        total += aligned[phase]
        weights += weight
    return centre + total / weights, wide


def _taken_from_median(volumes: list[Array]) -> Array:
    """The median of the volumes, which is subtracted from each in place."""
    median, middle = np.empty_like(volumes[0]), [(len(volumes) - 1) // 2, len(volumes) // 2]

    def of_plane(k: int) -> Array:
        plane = np.sort(np.stack([voxels[k] for voxels in volumes], axis=-1))[..., middle].mean(axis=-1)
        for voxels in volumes:
            voxels[k] -= plane
        return plane

    for k, plane in enumerate(map_threaded(of_plane, range(len(median)))):
        median[k] = plane
    return median


def _in_view(motion: Motion, phase: int, target: Grid) -> Array:
    """1 where a phase shows the tissue at a voxel of `target`, and next to 0 where that is beyond its edges."""
    view = Grid.of(motion.reference).coarsened(_VIEW_SPACING)
    inside = np.pad(np.ones(view.shape, np.float32), 1)
    return np.maximum(2 * warp(inside, view.padded(), target, motion.fields[phase], motion.grid) - 1, 1e-4)
