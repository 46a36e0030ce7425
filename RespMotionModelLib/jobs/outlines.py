"""A target's outline in a slice."""

import numpy as np
import SimpleITK as sitk

from ..applications.targets import painted
from ..core.grid import Array, Grid
from ..core.kernels.warping import sample
from ..core.targets import Target, one_structure
from ..errors import RespMotionError
from ..model.motion_model import MotionModel
from ..options import TargetOptions
from ..tracking.state import State

_AROUND = 8.0  # mm beyond the farthest moved point of the target's sample


class Outline:
    def __init__(self, model: MotionModel, target: Target, options: TargetOptions) -> None:
        structure = one_structure(target, Grid.of(model.reference), options.label)
        if structure.grid is None:
            raise RespMotionError("Outlines need a label image or a segment, and the target is points.")
        self._basis, self._mask = model.basis, painted([structure], structure.points, structure.grid)
        self._points = model.points_in_reference(structure.sample(2000), options.drawn_on)
        self._to_drawn = model.frame_deformation(options.drawn_on)

    def in_slice(self, state: State, shift: Array, grid: Grid) -> sitk.Image:
        """1 where the pixels of a slice lie in the target, in a state of the model and with its own shift."""
        deformation, points = self._basis.deformation(state), grid.points() - shift
        moved = deformation.move_points(self._points)
        near = ((points > moved.min(axis=0) - _AROUND) & (points < moved.max(axis=0) + _AROUND)).all(axis=-1)
        inside = np.zeros(grid.shape, np.uint8)
        if near.any():
            inside[near] = (
                sample(*self._mask, self._to_drawn.move_points(deformation.move_points_back(points[near]))) >= 0.5
            )
        return grid.image(inside)
