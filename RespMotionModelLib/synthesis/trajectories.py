"""Trajectories by template tracking, which owes nothing to the registration, and their comparison."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..breathing.cycles import breathing_period, inhale_peaks, phases_at
from ..core.grid import Array, as_points
from ..core.kernels.warping import resample, spline_coefficients, warp
from ..core.progress import Progress, reporting
from ..core.series import Series, checked_frame
from ..errors import RespMotionError

DIRECTIONS = {"SI": 2, "AP": 1, "ML": 0}

_STARTS_A_PHASE = 10
_STILL = 0.02  # mm; the correlation of less motion than this means nothing


class Agreement(NamedTuple):
    """How well two trajectories agree along one direction.

    Attributes:
        cc: Their correlation, from -1 to 1.
        d: Their mean absolute difference in mm, once each is centred.
    """

    cc: float
    d: float


def track_template(
    series: Series,
    point: ArrayLike,
    *,
    frame: int = 0,
    radius: float = 12.0,
    search: float = 35.0,
    progress: Progress | None = None,
) -> Array:
    """Follow the tissue at a point through the frames, by cross-correlation. In a cine it moves in the plane.

    Args:
        series: Frames on one grid.
        point: The template's centre, as (3,) in LPS mm.
        frame: The index of the frame that the point is in.
        radius: How far the template reaches from the point, in mm.
        search: How far from the point it is sought, in mm.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        Where that tissue is in every frame, as (frames, 3) in LPS mm.

    Raises:
        RespMotionError: If `point` is not one point within the frames, the image is blank around it, `frame` names
            none, `radius` or `search` is not positive, or a frame is blank, not finite or on another grid.
        Cancelled: If `progress` returns False.
    """
    grid, centre = series.grid, as_points(point).reshape(-1)
    if centre.shape != (3,) or grid.distance_outside(centre) > 5 or not min(radius, search) > 0:
        raise RespMotionError(f"Expected one point within the frames ({grid}), and a positive radius and search.")
    free = np.arange(3) != grid.plane_axis
    half, reach = (np.ceil(length / np.array(grid.spacing)) * free for length in (radius, search))
    middle = np.clip(np.round(grid.indices_at(centre)), 0, np.subtract(grid.size, 1))
    patch = grid.cropped(middle - half, middle + half + 1)
    window = grid.cropped(middle - half - reach, middle + half + reach + 1)
    template = _unit(resample(series.voxels(checked_frame(frame, len(series), "frame")), grid, patch))
    if not template.any():
        raise RespMotionError("The image is blank around the point. Choose one on a lesion or a vessel.")
    steps = grid.index_to_point[:3, :3]

    def shift_in(index: int) -> Array:
        voxels = resample(series.voxels(index), grid, window)
        coefficients = spline_coefficients(voxels)

        def miss(shift: Array) -> Array:
            field = (steps[:, free] @ shift).astype(np.float32).reshape(1, 1, 1, 3)
            return (_unit(warp(coefficients, window, patch, field, patch, order=3)) - template).ravel()

        start = (np.array(_best_match(voxels, template))[::-1] - reach)[free]
        nudges = 0.05 * np.eye(len(start))
        found = scipy.optimize.least_squares(
            miss,
            start,
            lambda at: np.transpose([(miss(at + h) - miss(at - h)) / 0.1 for h in nudges]),
            (start - 1, start + 1),
            ftol=1e-5,
        )
        return steps[:, free] @ found.x

    shifts = reporting(map(shift_in, range(len(series))), len(series), progress, "Following the template")
    return centre + np.array(list(shifts))


def _unit(values: Array) -> Array:
    centred = values.astype(float) - values.mean(dtype=float)
    return centred / (np.linalg.norm(centred) + 1e-30)


def _best_match(voxels: Array, template: Array) -> tuple[int, ...]:
    """The whole-voxel offset with the highest normalised cross-correlation."""
    values, box = voxels.astype(float) - voxels.mean(), np.ones(template.shape)
    sums, squares = (scipy.signal.correlate(each, box, "valid", "fft") for each in (values, values**2))
    spread = np.sqrt(np.maximum(squares - sums**2 / box.size, 1e-6 * squares.max() + 1e-30))
    scores = scipy.signal.correlate(values, template, "valid", "fft") / spread
    return tuple(map(int, np.unravel_index(np.argmax(scores), scores.shape)))


def average_cycle(times: ArrayLike | None, positions: ArrayLike, phases: int = 10) -> Array:
    """Average the breaths of a cine's trajectory.

    Args:
        times: Each frame's time in seconds.
        positions: The trajectory, as (frames, 3) in LPS mm.
        phases: How many evenly spaced phases to give.

    Returns:
        The mean breath from end-inhale on, as (phases, 3) in LPS mm.

    Raises:
        RespMotionError: If `times` is None, the positions are not finite points, or they show no breathing.
    """
    if times is None:
        raise RespMotionError("The cine has no times, so its breaths cannot be found. Give the series times.")
    seconds, points = np.asarray(times, float), as_points(positions)
    depth = -(points[:, 2] if np.ptp(points[:, 2]) > _STILL else points[:, 1])
    period = breathing_period(seconds, depth)
    phase = phases_at(seconds, inhale_peaks(seconds, depth, period), period)
    order, fine = np.argsort(phase), np.arange(400) / 400
    curve = np.transpose([np.interp(fine, phase[order], column[order], period=1) for column in points.T])
    return scipy.ndimage.uniform_filter1d(curve, 21, axis=0, mode="wrap")[400 * np.arange(phases) // phases]


def compare_trajectories(first: ArrayLike, second: ArrayLike) -> dict[str, Agreement]:
    """Compare two trajectories over the same phases.

    Args:
        first: One, as (phases, 3) in LPS mm.
        second: The other, likewise.

    Returns:
        CC and D for "SI", "AP" and "ML". They are NaN along a direction in which either never moves, as across a cine.

    Raises:
        RespMotionError: If they are not finite points, or differ in shape.
    """
    a, b = as_points(first), as_points(second)
    if a.shape != b.shape or a.ndim != 2:
        raise RespMotionError(
            f"Expected two trajectories over the same phases, and found shapes {a.shape} and {b.shape}."
        )
    a, b, result = a - a.mean(axis=0), b - b.mean(axis=0), {}
    for name, axis in DIRECTIONS.items():
        least = min(np.ptp(a[:, axis]), np.ptp(b[:, axis]))
        cc = float(np.corrcoef(a[:, axis], b[:, axis])[0, 1]) if least > _STILL else np.nan
        result[name] = Agreement(cc, float(np.abs(a - b)[:, axis].mean()) if least > 1e-6 else np.nan)
    return result


def cycle_in_step(times: ArrayLike | None, positions: ArrayLike, other: Array) -> Array:
    """A cine's mean breath at the phases of another trajectory, started at the moment that matches that one best."""
    fine = average_cycle(times, positions, len(other) * _STARTS_A_PHASE)
    starts = (np.roll(fine, shift, axis=0)[::_STARTS_A_PHASE] for shift in range(len(fine)))
    return min(starts, key=lambda cycle: np.var(cycle - other, axis=0).sum())
