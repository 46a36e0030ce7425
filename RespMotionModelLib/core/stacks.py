"""From parallel slices to the volume that they form."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import RespMotionError
from .grid import Array, Grid

SAME_PLACE = 0.05  # mm
_UNEVEN = 0.05  # of the usual step


def stack(slices: Sequence[Grid]) -> tuple[Grid, Array]:
    """The grid that slices form, each one voxel thick along k, and each slice's k in it. Slices may share a place."""
    first = slices[0]
    shapes = np.array([[*each.size, *each.spacing[:2], *each.direction] for each in slices])
    if len(unlike := np.flatnonzero(np.abs(shapes - shapes[0]).max(axis=1) > 1e-3)):
        raise RespMotionError(
            f"Slice {unlike[0]} ({slices[unlike[0]]}) differs from slice 0 ({first}) in size or orientation. "
            "Expected one stack of parallel slices."
        )
    origins = np.array([each.origin for each in slices])
    heights = origins @ first.axes[:, 2]
    order = np.argsort(heights, kind="stable")
    starts = np.r_[True, np.diff(heights[order]) > SAME_PLACE]
    layers, places = np.empty(len(slices), int), origins[order[starts]]
    layers[order] = np.cumsum(starts) - 1
    grid = replace(first, origin=tuple(places[0]))
    if len(places) > 1:
        steps = np.diff(heights[order[starts]])
        worst = int(np.argmax(np.abs(steps - np.median(steps))))
        if abs(steps[worst] - np.median(steps)) > _UNEVEN * np.median(steps):
            raise RespMotionError(_why_uneven(steps, worst))
        stride = (places[-1] - places[0]) / len(steps)  # not along the normal if the gantry was tilted
        axes = np.c_[first.axes[:, :2], stride / np.linalg.norm(stride)]
        grid = Grid(
            (*first.size[:2], len(places)),
            (*first.spacing[:2], float(np.linalg.norm(stride))),
            grid.origin,
            tuple(axes.ravel()),
        )
    astray = np.linalg.norm(grid.points_at(np.outer(layers, (0, 0, 1))) - origins, axis=1)
    if astray.max() > 0.3 * min(grid.spacing):
        raise RespMotionError(
            f"Slice {astray.argmax()} lies {astray.max():.2f} mm out of line with the others. Expected one even stack."
        )
    return grid, layers


def _why_uneven(steps: Array, worst: int) -> str:
    """A missing slice leaves one step that is a multiple of its neighbours. Another spacing lasts for several."""
    usual = float(np.median(steps))
    is_odd, ratio = np.abs(steps - usual) > _UNEVEN * usual, steps[worst] / usual
    if (abs(ratio - round(ratio)) < _UNEVEN and not np.any(is_odd[1:] & is_odd[:-1])) or len(steps) < 3:
        return (
            f"The slices are {usual:.2f} mm apart, but {steps[worst]:.2f} mm after position {worst + 1} of "
            f"{len(steps) + 1}. A slice may be missing: export the series again."
        )
    sizes = " and ".join(f"{step:g}" for step in np.unique(steps.round(2))[:4])
    return f"The series has more than one slice spacing: {sizes} mm. Reconstruct or resample it with even spacing."
