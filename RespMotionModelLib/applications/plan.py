"""What `plan` finds, and what in it calls for a second look."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.motion import Motion
from ..core.series import Series
from ..core.shapes import Shape
from .contours import CarriedShape
from .targets import Trajectory

_MOST_VOLUME_CHANGE = 0.2  # of the drawn volume


@dataclass(frozen=True, eq=False)
class PlannedTarget:
    """A target from a structure set, through the phases of a 4D-CT.

    Attributes:
        name: Its ROI's name.
        motion: The motion of the phases, with the one that was drawn on as the reference.
        phases: Each frame's number among the exported phases, which differs only if some were left out.
    """

    name: str
    motion: Motion
    phases: list[int]
    _shapes: CarriedShape

    @property
    def drawn_on(self) -> int:
        """The number of the phase that it was drawn on."""
        return self.phases[self.motion.reference_index]

    @property
    def trajectory(self) -> Trajectory:
        """The path of its centre, in LPS mm."""
        return self._shapes.trajectory

    @property
    def volumes(self) -> Array:
        """Its volume in each phase, in ml: the area of its contours times the step between slices."""
        return np.array([shape.millilitres() for shape in self._shapes.phases])

    @property
    def itv_volume(self) -> float:
        """The ITV's volume in ml, with any part beyond the scan."""
        return self._shapes.itv.millilitres()

    def itv(self) -> sitk.Image:
        """A mask of the ITV, on the phases' grid."""
        return self._shapes.itv.mask(Grid.of(self.motion.reference))

    def contours(self) -> Series:
        """A mask of the target in each phase, on one small grid whose pixels are finer than the phases'."""
        return Series([shape.mask() for shape in self._shapes.phases])

    def table(self) -> dict[str, Array]:
        """The columns "phase", "l", "p" and "s" in mm, and "volume_ml", with a row for each phase."""
        places = dict(zip("lps", self.trajectory.positions.T, strict=True))
        return {"phase": np.array(self.phases), **places, "volume_ml": self.volumes}


def doubts(shapes: CarriedShape, motion: Motion, phases: list[int]) -> Iterator[str]:
    """Sentences on a target at the edge of the scan, and on one whose volume changes."""
    scan, drawn = Grid.of(motion.reference), shapes.phases[motion.reference_index]
    if lost := _beyond(shapes.itv, scan) * shapes.itv.millilitres():
        yield f"The ITV leaves the scan: {lost:.2f} ml of it lie beyond the images, and are not in the structure sets."
    if _beyond(shapes.itv, scan.cropped((1, 1, 1), np.subtract(scan.size, 1))):
        yield "The target reaches the edge of the scan. It may be cut off there, and its motion is less certain."
    changes = np.array([shape.millilitres() for shape in shapes.phases]) / drawn.millilitres() - 1
    if abs(changes[worst := int(np.argmax(np.abs(changes)))]) > _MOST_VOLUME_CHANGE:
        yield (
            f"The volume changes by {changes[worst]:+.0%} in phase {phases[worst]}. A solid tumour keeps its volume, "
            "unless it is only a few slices thick: look at that contour."
        )


def _beyond(shape: Shape, scan: Grid) -> float:
    """The share of a shape that is outside a grid."""
    return float(np.mean(~scan.contains(shape.points())))
