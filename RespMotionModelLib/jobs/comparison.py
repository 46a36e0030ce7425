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
    """The result of `compare_segments`.

    Attributes:
        dice: The Dice coefficient, from 0 to 1.
        distance: The distance between the surfaces, in mm.
        moved: For pictures, the first mask's surface after any deformation.
        second: For pictures, the second mask as [k, j, i] on `grid`, from 0 to 1.
        grid: The grid on which they were compared.
    """

    dice: float
    distance: SurfaceDistance
    moved: Surface
    second: Array
    grid: Grid

    def figures(self) -> dict[str, float]:
        """Dice, and the distances in mm, by name."""
        return {"dice": self.dice, **{f"surface_{name}_mm": value for name, value in self.distance._asdict().items()}}


def compare_segments(first: sitk.Image, second: sitk.Image, deformation: Deformation | None = None) -> Comparison:
    """Compare two masks on any grids. All that is not 0 counts as inside.

    Args:
        first: A mask; of the reference state, if there is a deformation.
        second: The mask to compare it with.
        deformation: If given, it carries `first` from the reference to the frame of `second` beforehand.

    Returns:
        Dice, and the distance between the surfaces.

    Raises:
        RespMotionError: If a mask is empty or not a 3-D image, the masks lie far apart, or `first` lies wholly outside
            the deformation.
    """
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
