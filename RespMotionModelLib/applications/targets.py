"""A target through the frames: its path, its contours and its ITV."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.kernels.inversion import inverse_field
from ..core.kernels.warping import sample, warp
from ..core.kinds import called
from ..core.motion import Motion
from ..core.progress import Progress
from ..core.series import Series
from ..core.targets import Structure
from ..errors import RespMotionError
from .planning import maximum_image

_CONTOUR_MARGIN = 10.0  # mm around the moved centres of the labels' voxels, which stretching or a slide can fill
_CONTOUR_NODES = 2.5  # mm between the points at which the motion is inverted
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
        parts, grid = self._carried()
        values = np.array([0, *(each.value for each in self.structures)], self.structures[0].value.dtype)
        timing = self.motion.times, None, self.motion.start
        return Series.on_demand(lambda index: _on_whole_grid(parts[index], values, grid), len(parts), *timing)

    def itv(self, progress: Progress | None = None) -> sitk.Image:
        """The internal target volume.

        Args:
            progress: Called with the fraction done and a message. Return False to cancel.

        Returns:
            1 in every voxel that is covered in any frame and 0 elsewhere, on the grid of the contours.

        Raises:
            RespMotionError: If the target is points.
            Cancelled: If `progress` returns False.
        """
        parts, grid = self._carried()
        covered = maximum_image(parts, progress=progress) != 0
        return called("ITV mask", _on_whole_grid(covered, np.array([0, 1], np.uint8), grid))

    def _in_reference(self, points: Array) -> Array:
        on_reference = self.drawn_on == self.motion.reference_index
        return points if on_reference else self.motion[self.drawn_on].move_points_back(points)

    def _carried(self) -> tuple[Series, Grid]:
        """The structures' numbers in each frame, within the box that they reach, and the whole grid around that."""
        motion, own = self.motion, self.structures[0].grid
        if own is None:
            raise RespMotionError("Contours need a label image or a segment, and the target is points.")
        points = np.vstack([each.points for each in self.structures])
        voxels, source = painted(self.structures, points, own)
        inside = self._in_reference(points)
        reached = (own.indices_at(deformation.move_points(inside)) for deformation in motion)
        ends = np.round([(indices.min(axis=0), indices.max(axis=0)) for indices in reached], 2)
        start, stop = np.floor(ends.min(axis=(0, 1))), np.ceil(ends.max(axis=(0, 1))) + 1
        first, last = np.minimum(start, 0), np.maximum(stop, own.size)
        spare = np.ceil(_CONTOUR_MARGIN / np.array(own.spacing))
        box = own.cropped(np.maximum(start - spare, first), np.minimum(stop + spare, last))
        nodes, drawn = box.coarsened(_CONTOUR_NODES), motion.fields[self.drawn_on]

        def frame(index: int) -> sitk.Image:
            back = inverse_field(motion.fields[index], motion.grid, nodes)  # to the reference
            if self.drawn_on != motion.reference_index:  # and on to the frame that was drawn on
                back = (back + sample(drawn, motion.grid, nodes.points() + back)) * (index != self.drawn_on)
            return box.image(warp(voxels, source, box, back, nodes, order=0).astype(np.uint16))

        return Series.on_demand(frame, len(motion)), own.cropped(first, last)


def painted(structures: Sequence[Structure], points: Array, grid: Grid) -> tuple[Array, Grid]:
    """Each structure's number, from 1, in the box around their points and a border of zeros."""
    indices = np.rint(grid.indices_at(points)).astype(int)
    start = indices.min(axis=0) - 1
    box = grid.cropped(start, indices.max(axis=0) + 2)
    voxels, counts = np.zeros(box.shape, np.float32), [len(each.points) for each in structures]
    voxels[tuple((indices - start).T[::-1])] = np.repeat(np.arange(len(structures)) + 1, counts)
    return voxels, box


def _on_whole_grid(numbers: sitk.Image, values: Array, grid: Grid) -> sitk.Image:
    voxels = values[sitk.GetArrayViewFromImage(numbers)]
    before = np.round(grid.indices_at(numbers.GetOrigin()))[::-1].astype(int)
    return grid.image(np.pad(voxels, np.c_[before, grid.shape - before - voxels.shape]))
