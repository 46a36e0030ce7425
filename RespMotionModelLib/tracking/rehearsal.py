"""Trying navigator positions out, on slices that are made from the model's own frames.

Where tissue passes through the plane, the tracker's bias counts for more than the information in a slice, as at an edge
that lies along it. No formula foretells that as well as tracking does.
"""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from ..core.deformation import INVERSE_SPACING, Deformation
from ..core.grid import Array, Grid
from ..core.images import thinned, voxels_of
from ..core.kernels.inversion import inverse_field
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import warp
from ..errors import RespMotionError
from ..options import TrackerOptions
from .basis import Basis
from .tracker import Tracker


def rehearsed_errors(
    reference: sitk.Image, basis: Basis, frames: Sequence[Deformation], planes: Sequence[Grid], target: Array | None
) -> Array:
    """For each plane, the mean error in mm of tracking these frames: at the target, or over the body."""
    voxels, volume = voxels_of(reference), Grid.of(reference)
    points = basis.nodes.reshape(-1, 3)[thinned(np.flatnonzero(basis.body), 1000)] if target is None else target
    truths = [frame.move_points(points) for frame in frames]

    def error(plane: Grid) -> float:
        tracker, nodes = (
            Tracker(reference, basis, target, TrackerOptions(drift=False)),
            plane.coarsened(INVERSE_SPACING),
        )
        slices = (warp(voxels, volume, plane, inverse_field(each.field, each.grid, nodes), nodes) for each in frames)
        try:
            found = [tracker.update(plane.image(pixels)).move_points(points) for pixels in slices]
        except RespMotionError:  # the slice meets too little of the patient
            return np.inf
        return float(np.linalg.norm(np.subtract(found, truths), axis=-1).mean())

    return np.array(list(map_threaded(error, planes)))
