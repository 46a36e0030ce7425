"""How well the gates of a PET agree once they are moved, and how deep a breath each one shows by itself."""

from collections.abc import Sequence

import numpy as np
import scipy

from ..core.grid import Array, Grid, require_overlap
from ..core.images import checked_view, intensity_range, voxels_of
from ..core.kernels.filters import smooth
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import mask_on, resample_field, spline_coefficients, warp
from ..core.motion import Motion
from ..core.progress import Progress, portion, reporting
from ..core.series import Series
from ..errors import RespMotionError
from ..model.motion_model import moving_nodes
from ..options.pet import SCALES
from .gates import Cycle, Layout

_SIGMA = 4.0  # mm
_SPACING = 7.0  # mm between the samples
_MOVING = 0.25  # of the farthest travel; tissue that moves less adds only noise
_CHANGE = 0.05  # of the 4D scan's range of values: a sample whose surroundings change so much counts half
_FEWEST_SAMPLES = 50
_MOST_UNEVEN = 1.3  # the most activity in a gate, over the least
_TRIALS = np.linspace(-1.2, 1.2, 13)  # depths to add to a gate's own


class GateFit:
    """Filtered gates, sampled where the tissue moves and stays in view. `weights` are their shares of the counts."""

    def __init__(self, gates: Series, motion: Motion, weights: Array, progress: Progress | None = None) -> None:
        grid, self._weights = gates.grid, weights / weights.sum()
        require_overlap("The PET", grid, motion.grid)
        known = grid.indices_at(motion.grid.corners)
        low = np.clip(np.floor(known.min(axis=0)), 0, np.subtract(grid.size, 1)).astype(int)
        high = np.clip(np.ceil(known.max(axis=0)) + 1, low + 1, grid.size).astype(int)
        self._grid, box = grid.cropped(low, high), tuple(map(slice, low[::-1], high[::-1]))
        samples = self._grid.coarsened(_SPACING)
        fields = np.array([resample_field(field, motion.grid, samples) for field in motion.fields])
        used = _informative(fields, samples, grid, motion)
        (tight,) = scipy.ndimage.find_objects(used.astype(np.uint8))  # each trial warps only this box
        self._samples = samples.cropped([each.start for each in tight[::-1]], [each.stop for each in tight[::-1]])
        self._fields, self._used = fields[:, *tight].copy(), used[tight]
        self._scales = _steadiness(self._fields, self._samples, motion)[self._used]
        self._gates, totals = [], []
        for index in reporting(range(len(gates)), len(gates), progress, "Reading the gates"):
            voxels = voxels_of(gates.checked(index), f"Gate {index}")
            totals.append(voxels.sum(dtype=float))
            self._gates.append(spline_coefficients(_band_passed(voxels[box], grid)))
        if not 0 < max(totals) < _MOST_UNEVEN * min(totals):
            raise RespMotionError(
                f"Gate {np.argmin(totals)} sums to {min(totals):.3g}, and gate {np.argmax(totals)} to "
                f"{max(totals):.3g}. Expected gates of one scan with about the same activity. If they hold counts, "
                "divide each by its duration."
            )

    def best(
        self, cycle: Cycle, layouts: Sequence[Layout], scale: float | None, progress: Progress | None = None
    ) -> tuple[Layout, float]:
        """The layout with the least spread, and its scale of depth. Without a scale, each is fitted twice in turn."""

        def layout_at(factor: float, part: Progress | None) -> Layout:
            tried = reporting(layouts, len(layouts), part, "Placing the gates")
            return min(tried, key=lambda layout: self.spread(cycle.deepened(layout, factor)))

        def scale_of(layout: Layout) -> float:
            found = scipy.optimize.minimize_scalar(
                lambda factor: self.spread(cycle.deepened(layout, factor)), bounds=SCALES, options={"xatol": 0.01}
            )
            return float(found.x)

        if scale is not None:
            return layout_at(scale, progress), scale
        layout = layout_at(scale_of(layout_at(1.0, portion(progress, 0, 0.5))), portion(progress, 0.5, 1))
        return layout, scale_of(layout)

    def spread(self, mixes: Array) -> float:
        """The variance between the gates, when each is brought back by its row of [gate, phase] mixes."""
        values = self._all(mixes)
        return float(self._weights @ np.mean((values - self._weights @ values) ** 2, axis=1))

    def depth_errors(self, mixes: Array, stroke: Array) -> Array:
        """For each gate, the share of the mix `stroke` to add to its own, for it to match the mean of the others."""
        values, errors = self._all(mixes), []
        mean = self._weights @ values
        for gate, weight in enumerate(self._weights):
            others = (mean - weight * values[gate]) / (1 - weight)
            misses = [np.mean((self._one(gate, mixes[gate] + trial * stroke) - others) ** 2) for trial in _TRIALS]
            errors.append((1 - weight) * _least(np.array(misses)))  # the others' mean errs the opposite way
        return np.array(errors)

    def _all(self, mixes: Array) -> Array:
        return np.array(list(map_threaded(lambda gate: self._one(gate, mixes[gate]), range(len(mixes)))), float)

    def _one(self, gate: int, mix: Array) -> Array:
        """By a cubic spline: linear interpolation would lessen the noise, and so reward any motion at all."""
        field = np.einsum("t,t...->...", mix.astype(np.float32), self._fields)  # BLAS would start threads of its own
        moved = warp(self._gates[gate], self._grid, self._samples, field, self._samples, order=3)
        return self._scales * moved[self._used]


def _band_passed(voxels: Array, grid: Grid) -> Array:
    """Without noise, and without the broad shadows that one attenuation map leaves, which hide a part of the motion."""
    sigmas = _SIGMA / np.array(grid.spacing[::-1])
    return smooth(voxels, sigmas) - smooth(voxels, 2 * sigmas)


def _informative(fields: Array, samples: Grid, view: Grid, motion: Motion) -> Array:
    points, used = samples.points(), mask_on(moving_nodes(motion), motion.grid, samples) > 0.5
    for field in fields:
        used &= view.contains(points + field)
    travel = np.linalg.norm(np.ptp(fields, axis=0), axis=-1)
    used &= travel > _MOVING * travel[used].max(initial=0)
    if np.count_nonzero(used) < _FEWEST_SAMPLES:
        raise RespMotionError(
            f"The PET ({view}) shows too little of the tissue that moves ({motion.grid}). Check that both are of one "
            "patient, in one frame of reference."
        )
    return used


def _steadiness(fields: Array, samples: Grid, motion: Motion) -> Array:
    """The root of each sample's weight. It is low at the diaphragm, which one attenuation map holds still."""
    grid = Grid.of(motion.reference)
    anatomy = smooth(checked_view(motion.reference), 2 * _SIGMA / np.array(grid.spacing[::-1]))
    change = np.ptp([warp(anatomy, grid, samples, field, samples) for field in fields], axis=0)
    return 1 / np.hypot(1, change / (_CHANGE * np.ptp(intensity_range(anatomy)) + 1e-12))


def _least(misses: Array) -> float:
    """The trial with the least miss, refined by a parabola."""
    at = int(np.clip(np.argmin(misses), 1, len(misses) - 2))
    before, here, after = misses[at - 1 : at + 2]
    step = np.clip(0.5 * (before - after) / max(before - 2 * here + after, 1e-30), -1, 1)
    return float(_TRIALS[at] + step * (_TRIALS[1] - _TRIALS[0]))
