"""The default remodelling: find the wrong slices, and learn the motion without them.

It works on displacements from end-exhale. Breaths of any depth start from there, so a wrong depth scales them. Slices
of a wrong depth are sought first, since they would bend the model with which all other wrong slices are found.
"""

import numpy as np

from ..core.body import box_around, sideways
from ..core.grid import Array, Grid
from ..core.images import thinned
from ..core.kernels.inversion import inverse_field, invert_points
from ..core.kernels.jacobian import unfolded
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import sample, warp
from ..core.motion import Motion
from ..core.progress import Progress, portion, report
from ..errors import RespMotionError
from ..model.motion_model import body_nodes
from ..model.pca import principal_components
from ..options import RemodelOptions
from .outliers import without_outliers
from .stack import Stack

_PREDICTION_SPACING = 8.0  # mm between the nodes of the predictions that they are compared with
_MARGIN = 25.0  # mm of air around the body that are remodelled with it
_DEPTHS = np.linspace(0.4, 1.6, 7)  # of the modelled motion
_LEAST_MOTION = 2.0  # mm; in a phase that moves less, a wrong depth does not show
_WRONG_DEPTH = 0.25  # of the usual one
_CLEARLY_BETTER = 0.88  # ratio of squared differences
_ROUNDS = 2  # of the search for slices that disagree
_SLIDE = 0.45  # of the largest motion: neighbours that differ by more lie across a sliding surface

# The sigma in mm of the smoothing across the slices, and the harmonics of the cycle.
_ROUGH = (30.0, 2)  # for a first model, which no single slab may bend
_MENDED = (7.0, 2)
_UNCHECKED = (10.0, 3)  # where there are no frames to find wrong slices in
_CLEAN = (0.0, 3)


def robust_fields(
    motion: Motion, body: Array, normal: Array, options: RemodelOptions, progress: Progress | None
) -> Array:
    """The remodelled fields of slices that were acquired across `normal`."""
    if len(motion) < (needed := 2 * (options.harmonics or 2) + 1):
        raise RespMotionError(
            f"Found {len(motion)} phases. A closed cycle of {options.harmonics or 2} harmonics needs at least {needed}."
        )
    patient = body if motion.region is None else body | body_nodes(motion.reference, motion.grid)
    box, grid = box_around([(patient, motion.grid)], motion.grid, sideways(motion.grid, _MARGIN))
    fields = _within(motion, np.ascontiguousarray(motion.fields[:, *box]), grid, body[box], normal, options, progress)
    air = [(part.start, size - part.stop) for part, size in zip(box, motion.grid.shape, strict=True)]
    return np.pad(fields, [(0, 0), *air, (0, 0)], mode="edge")


def _within(
    motion: Motion,
    fields: Array,
    grid: Grid,
    body: Array,
    normal: Array,
    options: RemodelOptions,
    progress: Progress | None,
) -> Array:
    """The same for the part of the motion's fields that is on `grid`."""
    harmonics, axis = options.harmonics, grid.axis_along(normal)
    exhale = _end_exhale(fields, body, motion.reference_index)
    fields = _from_phase(fields, grid, exhale)

    def modelled(fields: Array, reach: float, usual: int) -> Array:
        fields = _smoothed(fields, body, axis, reach / grid.spacing[axis], harmonics or usual, options.modes, _SLIDE)
        return np.array(list(map_threaded(lambda field: unfolded(field, grid), list(fields))))

    if axis == grid.plane_axis or motion.series is None:
        fields = modelled(fields, *(_CLEAN if axis == grid.plane_axis else _UNCHECKED))
        return _from_phase(fields, grid, motion.reference_index)
    stack = Stack(motion, grid, body, normal)
    mended = _without_wrong_depths(fields, stack, exhale, axis, portion(progress, 0, 0.4))
    found = fields if mended is None else mended
    fields = modelled(found, *(_CLEAN if mended is None else _MENDED))
    for done in range(_ROUNDS):
        report(progress, 0.4 + 0.5 * done / _ROUNDS, "Finding slices that disagree with the other phases")
        if (
            mended := without_outliers(found, _from_phase(fields, grid, exhale), stack, exhale, again=done > 0)
        ) is None:
            break
        found, fields = mended, modelled(mended, *_MENDED)
    return _from_phase(fields, grid, motion.reference_index)


def _end_exhale(fields: Array, body: Array, reference: int) -> int:
    """The phase in which the body lies farthest towards the head, or the reference if that is nearly as far."""
    heights = fields[..., 2][:, body].mean(axis=1)
    return reference if heights.max() - heights[reference] <= 0.05 * np.ptp(heights) else int(heights.argmax())


def _from_phase(fields: Array, grid: Grid, phase: int) -> Array:
    """The same motion, as displacements from another phase."""
    if not fields[phase].any():
        return fields
    nodes = grid.points()
    sources = invert_points(fields[phase], grid, nodes)[0]
    moved = np.moveaxis(sample(np.moveaxis(fields, 0, 3), grid, sources), 3, 0)
    moved = np.add(moved, (sources - nodes).astype(np.float32), order="C")
    moved[phase] = 0
    return moved


def _closed_cycle(fields: Array, body: Array, harmonics: int) -> Array:
    """The first harmonics over the phases. Those beyond show the noise, and overtones shrink by their share of it."""
    count = len(fields)
    orders = np.minimum(np.arange(count), count - np.arange(count))
    paths = fields.reshape(count, -1, 3)[:, thinned(np.flatnonzero(body), 5000)]
    powers = np.mean(np.abs(np.fft.fft(paths, axis=0)) ** 2, axis=(1, 2))
    noise = powers[orders > harmonics].mean() if orders.max() > harmonics else 0.0
    gains = np.where(orders <= 1, 1, np.maximum(1 - (noise / (powers + 1e-30)) ** 2, 0)) * (orders <= harmonics)
    mixes = np.fft.ifft(gains[:, None] * np.fft.fft(np.eye(count), axis=0), axis=0).real
    return np.tensordot(mixes.astype(np.float32), fields, 1)


def _smoothed(fields: Array, body: Array, axis: int, sigma: float, harmonics: int, modes: int, slide: float) -> Array:
    """A closed cycle of few harmonics and modes, smoothed by `sigma` nodes along a grid axis but not across a slide."""
    components = principal_components(_closed_cycle(fields, body, harmonics), body, modes)
    if sigma == 0 or len(components.modes) == 0:
        return components.fields()
    parts = np.concatenate([components.modes, components.mean[None]])
    parts = np.moveaxis(parts, (3 - axis, 4), (0, 2)).copy()  # [along the axis, part, component, ...]
    main, count = parts[:, :1], len(parts)
    slide *= np.percentile(np.linalg.norm(components.modes[0][body], axis=-1), 95)
    total, weights = parts.copy(), np.ones_like(main[:, :, :1])
    for offset in range(1, min(int(2.5 * sigma) + 1, count)):
        bend = np.sum((main[offset:] - main[:-offset]) ** 2, axis=2, keepdims=True)
        weight = np.exp(-0.5 * (offset / sigma) ** 2 - 0.5 * (bend / slide**2) ** 2).astype(np.float32)
        for here, there in ((np.s_[offset:], np.s_[:-offset]), (np.s_[:-offset], np.s_[offset:])):
            total[here] += weight * parts[there]
            weights[here] += weight
    parts = np.ascontiguousarray(np.moveaxis(total / weights, (0, 2), (3 - axis, 4)))
    return components._replace(mean=parts[-1], modes=parts[:-1]).fields()


def _without_wrong_depths(
    fields: Array, stack: Stack, exhale: int, node_axis: int, progress: Progress | None
) -> Array | None:
    """The fields, with each phase that has such slices registered again without them. None if no phase has any."""
    volumes, nodes, body = stack.volumes, stack.nodes, stack.body
    phases = range(len(volumes))
    rough = _smoothed(
        fields, body, node_axis, _ROUGH[0] / nodes.spacing[node_axis], _ROUGH[1], modes=2, slide=3 * _SLIDE
    )
    rough -= rough[exhale]
    moving = [
        phase for phase in phases if np.percentile(np.linalg.norm(rough[phase][body], axis=-1), 90) > _LEAST_MOTION
    ]
    report(progress, 0.2, "Finding slices from other breaths")
    mended = map_threaded(lambda phase: _mended(stack, phase, exhale, fields[phase], rough[phase]), moving)
    again = {phase: found for phase, found in zip(moving, mended, strict=True) if found is not None}
    if not again:
        return None
    report(progress, 0.5, "Registering without them")
    result = fields.copy()
    images, starts = zip(*again.values(), strict=True)
    result[list(again)] = stack.registered(images, volumes[exhale], starts)
    return result


def _mended(stack: Stack, phase: int, exhale: int, found: Array, field: Array) -> tuple[Array, Array] | None:
    """A phase with the prediction by `field` in each slice that fits another depth than most do, and a start for it."""
    volume, grid, axis, nodes = stack.volumes[phase], stack.grid, stack.axis, stack.nodes
    coarse = nodes.coarsened(_PREDICTION_SPACING)
    predictions = [
        warp(
            stack.volumes[exhale],
            grid,
            grid,
            inverse_field(np.float32(depth) * field, nodes, coarse),
            coarse,
        )
        for depth in _DEPTHS
    ]
    in_plane = tuple(other for other in range(3) if other != 2 - axis)
    costs = np.array([np.square(volume - prediction).mean(axis=in_plane) for prediction in predictions])
    best, slices = costs.argmin(axis=0), np.arange(costs.shape[1])
    # Each slice votes for the depths that fit it. The modelled depth wins a tie.
    votes = np.sum(1 - (costs - costs.min(axis=0)) / (np.ptp(costs, axis=0) + 0.3 * costs.min(axis=0) + 1e-20), axis=1)
    usual = int(np.argmax(votes * np.exp(-0.5 * (_DEPTHS - 1) ** 2)))
    wrong = (np.abs(_DEPTHS[best] / _DEPTHS[usual] - 1) > _WRONG_DEPTH) & (
        costs[best, slices] < _CLEARLY_BETTER * costs[usual]
    )
    if not wrong.any():
        return None
    start = stack.start(found, np.float32(_DEPTHS[usual]) * field, wrong)
    return np.where(np.expand_dims(wrong, in_plane), predictions[usual], volume), start
