"""One clean anatomy from all phases."""

import functools

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import intensity_range, thinned
from ..core.kernels.filters import Taps, apply_taps, gaussian_taps
from ..core.kernels.jit import float32, int32, kernel
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import spline_coefficients, warp
from ..core.motion import Motion
from ..core.pieces import map_pieces
from ..core.progress import Progress, portion, reporting
from ..core.series import frame_view
from ..registration.blank_slices import without_blank_slices
from .median import median_of

_OUTLIER = 2.5  # times the usual difference between a phase and the median
_WEIGHT_SPACING = 2.0  # mm, as is the blur of those differences
_VIEW_SPACING = 5.0  # mm
_MOST_DEPARTURE = 3.0  # intensity ranges from the reference; a phase that departs further is an outlier anyway
_MOST_STEPS = 2**14 - 1  # so that the sum of two fits 16 bits


def average_anatomy(motion: Motion, *, progress: Progress | None = None) -> tuple[Array, Grid]:
    """All phases brought to the reference and averaged, with little weight where one departs from their median.

    Its grid reaches beyond the reference's, to hold tissue that other phases bring into view.
    """
    grid = Grid.of(motion.reference)
    upward, reach = grid.axis_across("axial"), np.percentile(np.abs(thinned(motion.fields[..., 2])), 99)
    wide = grid.grown(upward, 0 if grid.plane_axis == upward else reach)
    base, departures, step = _aligned(motion, wide, portion(progress, 0, 0.7))
    map_pieces(lambda planes, _: _move_to_median(base[planes], departures[:, planes], step), wide)
    _add_weighted_mean(base, departures, step, motion, wide, portion(progress, 0.7, 1))
    return base, wide


def _aligned(motion: Motion, wide: Grid, progress: Progress | None) -> tuple[Array, Array, np.float32]:
    """The reference on `wide`, each phase's departure from it once brought back, and the unit of those.

    They are held in 16 bits, which halves the memory that the phases take.
    """
    series, grid, coefficients = motion.frames, Grid.of(motion.reference), None
    base, departures = np.empty(wide.shape, np.float32), np.zeros((len(motion), *wide.shape), np.int16)
    step = np.float32(0)

    def bring_back(phase: int, coefficients: Array, planes: slice, piece: Grid) -> None:
        voxels = warp(coefficients, grid, piece, motion.fields[phase], motion.grid, order=3)
        if phase == motion.reference_index:
            base[planes] = voxels
        else:
            _store_steps(voxels.ravel(), base[planes].ravel(), float(1 / step), departures[phase, planes].ravel())

    phases = sorted(range(len(motion)), key=lambda phase: phase != motion.reference_index)
    frames = map_threaded(lambda phase: without_blank_slices(frame_view(series, phase), grid, ends=False), phases)
    for phase, voxels in zip(phases, reporting(frames, len(phases), progress, "Aligning the phases"), strict=True):
        coefficients = spline_coefficients(voxels, out=coefficients)
        map_pieces(functools.partial(bring_back, phase, coefficients), wide)
        if phase == motion.reference_index:
            step = np.float32(_MOST_DEPARTURE * np.ptp(intensity_range(base)) / _MOST_STEPS + 1e-20)
    return base, departures, step


@kernel
def _store_steps(voxels: Array, base: Array, per_unit: float, result: Array) -> None:
    scale, most = float32(per_unit), float32(_MOST_STEPS)
    for n in range(len(result)):
        result[n] = int32(np.rint(min(max((voxels[n] - base[n]) * scale, -most), most)))


def _move_to_median(base: Array, departures: Array, step: np.float32) -> None:
    """Make `base` the median of the phases, and each departure one from that, in place."""
    median = median_of(departures)
    base += step * median
    departures -= median


def _add_weighted_mean(
    base: Array, departures: Array, step: np.float32, motion: Motion, wide: Grid, progress: Progress | None
) -> None:
    """The weights are found on a coarser grid over the same box, and enlarged a piece at a time."""
    usual = max(float(np.mean([np.percentile(np.abs(thinned(each)), 75) for each in departures])), 0.5)
    coarse, flat_axis = wide.coarsened(_WEIGHT_SPACING), Grid.of(motion.reference).plane_axis
    sigmas = [0 if axis == flat_axis else round(_WEIGHT_SPACING / wide.spacing[axis], 2) for axis in (2, 1, 0)]
    shrinking = list(map(gaussian_taps, wide.shape, coarse.shape, sigmas))
    enlarging = [gaussian_taps(old, new, 0.0) for old, new in zip(coarse.shape, wide.shape, strict=True)]
    view = Grid.of(motion.reference).coarsened(_VIEW_SPACING)
    inside, around = np.pad(np.ones(view.shape, np.float32), 1), view.padded()

    def weights_of(phase: int) -> Array:
        """Next to 0 where the phase departs from the median, or the tissue is beyond its edges."""
        weights = _filtered_squares(departures[phase], wide, shrinking)

        def finish(planes: slice, piece: Grid) -> None:
            in_view = np.maximum(2 * warp(inside, around, piece, motion.fields[phase], motion.grid) - 1, 1e-4)
            weights[planes] = in_view / (1 + weights[planes] / np.float32((_OUTLIER * usual) ** 2)) ** 2

        map_pieces(finish, coarse)
        return weights

    phases = range(len(departures))
    weights = list(reporting(map_threaded(weights_of, phases), len(phases), progress, "Averaging the phases"))

    def add(planes: slice, _piece: Grid) -> None:
        first, taps = enlarging[0].first[planes], enlarging[0].weights[:, planes].copy()
        near, across = slice(first[0], first[-1] + len(taps)), Taps(first - first[0], taps)
        total, share = np.zeros_like(base[planes]), np.empty_like(base[planes])
        for phase in phases:
            apply_taps(weights[phase][near], across, *enlarging[1:], out=share)
            total += np.multiply(share, departures[phase, planes], out=share)
        whole = np.sum([each[near] for each in weights], axis=0) + np.float32(1e-20)
        base[planes] += step * total / apply_taps(whole, across, *enlarging[1:], out=share)

    map_pieces(add, wide)


def _filtered_squares(voxels: Array, grid: Grid, taps: list[Taps]) -> Array:
    """Each plane is resized first, so that no whole volume of squares is held."""
    planes = np.empty((len(voxels), len(taps[1].first), len(taps[2].first)), np.float32)

    def in_plane(part: slice, piece: Grid) -> None:
        squares = np.square(voxels[part], dtype=np.float32)
        apply_taps(squares, gaussian_taps(piece.size[2], piece.size[2], 0.0), *taps[1:], out=planes[part])

    map_pieces(in_plane, grid)
    return apply_taps(planes, taps[0], *(gaussian_taps(size, size, 0.0) for size in planes.shape[1:]))
