"""One clean anatomy from all phases."""

from collections import deque
from collections.abc import Callable

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import intensity_range, thinned
from ..core.kernels.filters import Taps, apply_taps, gaussian_taps, smooth
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import spline_coefficients, warp
from ..core.motion import Motion
from ..core.progress import Progress, portion, reporting
from ..registration.blank_slices import without_blank_slices

_OUTLIER = 2.5  # times the usual difference between a phase and the median
_WEIGHT_SPACING = 2.0  # mm, as is the blur of those differences
_VIEW_SPACING = 5.0  # mm
_MOST_DEPARTURE = 3.0  # intensity ranges from the reference; a phase that departs further is an outlier anyway
_MOST_STEPS = 2**14 - 1  # so that the sum of two fits 16 bits


def average_anatomy(motion: Motion, *, progress: Progress | None = None) -> tuple[Array, Grid]:
    """All phases brought to the reference and averaged, with little weight where one departs from their median.

    Its grid reaches beyond the reference's, to hold tissue that other phases bring into view.
    """
    series, grid, phases = motion.frames, Grid.of(motion.reference), range(len(motion))
    upward, reach = grid.axis_across("axial"), np.percentile(np.abs(thinned(motion.fields[..., 2])), 99)
    wide = grid.grown(upward, 0 if grid.plane_axis == upward else reach)

    def brought_back(phase: int) -> Array:
        coefficients = spline_coefficients(without_blank_slices(series.voxels(phase), grid, ends=False))
        return warp(coefficients, grid, wide, motion.fields[phase], motion.grid, order=3)

    base = brought_back(motion.reference_index)
    step = np.float32(_MOST_DEPARTURE * np.ptp(intensity_range(base)) / _MOST_STEPS + 1e-20)
    departures = [
        np.zeros(wide.shape, np.int16)
        if phase == motion.reference_index
        else _in_steps(brought_back(phase), base, step)
        for phase in reporting(phases, len(phases), portion(progress, 0, 0.7), "Aligning the phases")
    ]
    _move_to_median(base, departures, step)
    usual = max(float(np.mean([np.percentile(np.abs(thinned(each)), 75) for each in departures])), 0.5)
    coarse = wide.coarsened(_WEIGHT_SPACING)
    sigmas = [0 if axis == grid.plane_axis else round(_WEIGHT_SPACING / grid.spacing[axis], 2) for axis in (2, 1, 0)]
    total, weights = np.zeros(wide.shape, np.float32), np.full(coarse.shape, 1e-20, np.float32)
    for phase in reporting(phases, len(phases), portion(progress, 0.7, 1), "Averaging the phases"):
        weight = _mean_squares(departures[0], sigmas, coarse.shape)
        weight = _in_view(motion, phase, coarse) / (1 + weight / np.float32((_OUTLIER * usual) ** 2)) ** 2
        weights += weight
        _add_weighted(total, departures.pop(0), weight)
    total /= smooth(weights / step, 0, wide.shape)
    return np.add(base, total, out=base), wide


def _mean_squares(voxels: Array, sigmas: list[float], shape: tuple[int, ...]) -> Array:
    """The squares, blurred and resized. Each plane is resized first, so that no whole volume of them is held."""
    planes = np.empty((len(voxels), *shape[1:]), np.float32)

    def of_plane(k: int) -> None:
        planes[k] = smooth(np.square(voxels[k : k + 1], dtype=np.float32), [0, *sigmas[1:]], (1, *shape[1:]))[0]

    _for_planes(of_plane, len(planes))
    return smooth(planes, [sigmas[0], 0, 0], shape)


def _add_weighted(total: Array, voxels: Array, weight: Array) -> None:
    """`weight` is on a coarser grid over the same box, and is enlarged one plane at a time."""
    across, *in_plane = (gaussian_taps(old, new, 0.0) for old, new in zip(weight.shape, total.shape, strict=True))

    def of_plane(k: int) -> None:
        at_plane = Taps(across.first[k : k + 1], across.weights[:, k : k + 1].copy())
        total[k] += apply_taps(weight, at_plane, *in_plane)[0] * voxels[k]

    _for_planes(of_plane, len(total))


def _for_planes(work: Callable[[int], None], count: int) -> None:
    """A plane stays in the processor's cache from one step of the work to the next, as a volume does not."""
    deque(map_threaded(work, range(count)), maxlen=0)


def _in_steps(voxels: Array, base: Array, step: np.float32) -> Array:
    """The departure from `base`, in 16 bits, which halves the memory that the phases take."""
    result = np.empty(voxels.shape, np.int16)

    def of_plane(k: int) -> None:
        result[k] = np.rint((voxels[k] - base[k]) / step).clip(-_MOST_STEPS, _MOST_STEPS)

    _for_planes(of_plane, len(result))
    return result


def _move_to_median(base: Array, departures: list[Array], step: np.float32) -> None:
    """Make `base` the median of the phases, and each departure one from that, in place."""
    count = len(departures)

    def of_plane(k: int) -> None:
        planes = [each[k] for each in departures]
        for turn in range(count):  # an odd-even transposition sort, of whole planes at once
            for n in range(turn % 2, count - 1, 2):
                planes[n : n + 2] = np.minimum(planes[n], planes[n + 1]), np.maximum(planes[n], planes[n + 1])
        median = (planes[(count - 1) // 2] + planes[count // 2]) >> 1
        base[k] += step * median
        for each in departures:
            each[k] -= median

    _for_planes(of_plane, len(base))


def _in_view(motion: Motion, phase: int, target: Grid) -> Array:
    """1 where a phase shows the tissue at a voxel of `target`, and next to 0 where that is beyond its edges."""
    view = Grid.of(motion.reference).coarsened(_VIEW_SPACING)
    inside = np.pad(np.ones(view.shape, np.float32), 1)
    return np.maximum(2 * warp(inside, view.padded(), target, motion.fields[phase], motion.grid) - 1, 1e-4)
