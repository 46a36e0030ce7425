"""How well a mask of the reference, once moved, agrees with that of a frame."""

from dataclasses import dataclass

import SimpleITK as sitk

from ..core.deformation import Deformation
from ..core.grid import Array, Grid, require_overlap
from ..core.images import voxels_of
from ..core.kernels.warping import mask_on
from ..errors import RespMotionError
from ..validation.measures import Surface, SurfaceDistance, overlap

_MARGIN, _MARGIN_FOR_MOTION, _FARTHEST = 5.0, 50.0, 200.0  # mm


@dataclass(frozen=True, eq=False)
class Comparison:
    """Dice, and the distance between the surfaces. For pictures, `second` is that mask on `grid`, from 0 to 1."""

    dice: float
    distance: SurfaceDistance
    moved: Surface
    second: Array
    grid: Grid

    def figures(self) -> dict[str, float]:
        """Dice and the distances, by name."""
        return {"dice": self.dice, **{f"surface_{name}_mm": value for name, value in self.distance._asdict().items()}}


def compare_segments(first: sitk.Image, second: sitk.Image, deformation: Deformation | None = None) -> Comparison:
    """Compare two masks on any grids, after `first` is carried from the reference by `deformation`, if given."""
    if deformation is not None:
        require_overlap("The first mask", Grid.of(first), deformation.grid)
    if not Grid.of(first).covering(Grid.of(first), _FARTHEST).overlaps(Grid.of(second)):
        raise RespMotionError(f"The masks lie over {_FARTHEST:g} mm apart. Expected both in one frame of reference.")
    grid = Grid.of(second).covering(Grid.of(first), _MARGIN if deformation is None else _MARGIN_FOR_MOTION)
    moving, fixed = (mask_on(voxels_of(mask, "A mask") != 0, Grid.of(mask), grid) for mask in (first, second))
    if deformation is not None:
        moving = voxels_of(deformation.to_frame(grid.image(moving), interpolation="linear"))
    moved, still = Surface(moving, grid), Surface(fixed, grid)
    return Comparison(overlap(moved.inside, still.inside), moved.distance_to(still), moved, fixed, grid)
