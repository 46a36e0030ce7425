"""A target through the frames: its path, its contours and its ITV."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.kernels.warping import warp
from ..core.kinds import called
from ..core.motion import Motion
from ..core.progress import Progress
from ..core.series import Series
from ..core.targets import Structure
from ..errors import RespMotionError
from .passage import Passage

_TRAJECTORY_POINTS = 50_000  # of a large label, which fix its centre well enough


class Trajectory(NamedTuple):
    """A target's path through the frames.

    Attributes:
        positions: Its place in each frame, as (frames, 3) in LPS mm.
    """

    positions: Array

    @property
    def amplitude(self) -> Array:
        """Peak to peak along L, P and S, in mm."""
        return np.ptp(self.positions, axis=0)

    def table(self) -> dict[str, Array]:
        """The columns "frame", and "l", "p" and "s" in mm, with a row for each frame."""
        return {"frame": np.arange(len(self.positions)), **dict(zip("lps", self.positions.T, strict=True))}


@dataclass(frozen=True, eq=False)
class MovingTarget:
    """A target that was drawn on a frame of a motion. `follow_targets` makes these.

    Attributes:
        motion: The motion that carries it.
        structures: Its labels or points, all on one grid; usually one.
        drawn_on: The index of the frame that they were drawn on.
    """

    motion: Motion
    structures: Sequence[Structure]
    drawn_on: int

    def trajectory(self) -> Trajectory:
        """The path of the centre, in LPS mm."""
        points = self._in_reference(np.vstack([each.sample(_TRAJECTORY_POINTS) for each in self.structures]))
        return Trajectory(np.array([deformation.move_points(points).mean(axis=0) for deformation in self.motion]))

    def contours(self) -> Series:
        """The labels in each frame, on their own grid, grown where they move out of it.

        Raises:
            RespMotionError: If the target is points.
        """
        passage, moved = self._carried()
        values = np.array([0, *(each.value for each in self.structures)], self.structures[0].value.dtype)

        def frame(index: int) -> sitk.Image:
            return _on_whole_grid(values[moved(passage.back(index)).astype(np.uint16)], passage)

        return Series.on_demand(frame, len(self.motion), self.motion.times, None, self.motion.start)

    def itv(self, progress: Progress | None = None) -> sitk.Image:
        """The internal target volume. The target sweeps straight from each frame to the next, and back to the first.

        Args:
            progress: Called with the fraction done and a message. Return False to cancel.

        Returns:
            1 in every voxel that it covers on that way and 0 elsewhere, on the grid of the contours.

        Raises:
            RespMotionError: If the target is points.
            Cancelled: If `progress` returns False.
        """
        passage, moved = self._carried()
        covered = passage.swept(moved, np.ones(3), progress) != 0
        return called("ITV mask", _on_whole_grid(covered.view(np.uint8), passage))

    def _in_reference(self, points: Array) -> Array:
        on_reference = self.drawn_on == self.motion.reference_index
        return points if on_reference else self.motion[self.drawn_on].move_points_back(points)

    def _carried(self) -> tuple[Passage, Callable[[Array], Array]]:
        """The box that the structures reach, and their numbers in it for a displacement back to the drawn frame."""
        if (own := self.structures[0].grid) is None:
            raise RespMotionError("Contours need a label image or a segment, and the target is points.")
        points = np.vstack([each.points for each in self.structures])
        (voxels, source), passage = (
            painted(self.structures, points, own),
            Passage(self.motion, points, self.drawn_on, own),
        )
        return passage, lambda back: warp(voxels, source, passage.box, back, passage.nodes, order=0)


def painted(structures: Sequence[Structure], points: Array, grid: Grid) -> tuple[Array, Grid]:
    """Each structure's number, from 1, in the box around their points and a border of zeros."""
    indices = np.rint(grid.indices_at(points)).astype(int)
    start = indices.min(axis=0) - 1
    box = grid.cropped(start, indices.max(axis=0) + 2)
    voxels, counts = np.zeros(box.shape, np.float32), [len(each.points) for each in structures]
    voxels[tuple((indices - start).T[::-1])] = np.repeat(np.arange(len(structures)) + 1, counts)
    return voxels, box


def _on_whole_grid(voxels: Array, passage: Passage) -> sitk.Image:
    grid = passage.whole
    before = np.round(grid.indices_at(passage.box.origin))[::-1].astype(int)
    return grid.image(np.pad(voxels, np.c_[before, grid.shape - before - voxels.shape]))
