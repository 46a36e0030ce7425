"""A contoured target in every phase, at mid-position and as an ITV, more finely than the voxels."""

from typing import NamedTuple

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import thinned
from ..core.kernels.inversion import inverse_field
from ..core.kernels.warping import warp
from ..core.motion import Motion
from ..core.progress import Progress
from ..core.shapes import Shape
from .passage import Passage
from .targets import Trajectory

ALLOWANCE, SLICE_ALLOWANCE = 0.25, 0.35
"""By how many mm the ITV is wider than the swept contours, and by what share of a slice it is longer at each end.

Contours on slices miss the widest part of a rounded target, and its tips.
"""

_STEP = 0.75  # mm, the most that the target moves from one swept state to the next
_POINTS = 50_000  # of the target, which fix its centre well enough


class CarriedShape(NamedTuple):
    """All are on one grid, whose planes are the slices and may reach beyond them."""

    phases: list[Shape]
    mid_position: Shape
    itv: Shape
    trajectory: Trajectory


def carry_shape(motion: Motion, drawn: Shape, progress: Progress | None = None) -> CarriedShape:
    """Carry a shape that was drawn on the reference."""
    scan, points = Grid.of(motion.reference), drawn.points()
    points = points[thinned(np.arange(len(points)), _POINTS)]
    parts = np.ceil(np.divide(scan.spacing[:2], 2 * drawn.grid.spacing[0]) - 0.01)
    lattice = scan.resized((*scan.size[:2] * parts, scan.size[2])).grown(2, 2 * scan.spacing[2])
    passage = Passage(motion, np.vstack([points, drawn.grid.corners]), motion.reference_index, lattice)
    box, nodes = passage.box, passage.nodes

    def moved(back: Array) -> Array:
        return warp(drawn.depth, drawn.grid, box, back, nodes)

    def lengthened(back: Array) -> Array:
        across = (SLICE_ALLOWANCE * drawn.grid.index_to_point[:3, 2]).astype(np.float32)
        return np.maximum(moved(back), np.maximum(moved(back - across), moved(back + across)))

    return CarriedShape(
        [Shape(moved(passage.back(frame)), box) for frame in range(len(motion))],
        Shape(moved(inverse_field(motion.fields.mean(axis=0), motion.grid, nodes)), box),
        Shape(passage.swept(lengthened, _STEP / np.array(box.spacing), progress) + np.float32(ALLOWANCE), box),
        Trajectory(np.array([deformation.move_points(points).mean(axis=0) for deformation in motion])),
    )
