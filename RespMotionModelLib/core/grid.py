"""Where voxels are in the patient: an image's grid, and the grids that are cut from it.

The rest of the package imports the names of `lattice` and `orientation` from here.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..errors import RespMotionError
from .lattice import Array as Array, as_points as as_points, require_overlap as require_overlap
from .orientation import (
    AXIS_NAMES as AXIS_NAMES,
    FEWEST_SLICES,
    PLANE_NORMALS as PLANE_NORMALS,
    WIDE_GAP,
    OrientedLattice,
)


@dataclass(frozen=True)
class Grid(OrientedLattice):
    """A lattice in LPS millimetres: point = origin + direction @ (spacing * index).

    The fields and the index (i, j, k) are SimpleITK's. Arrays on a grid are indexed [k, j, i].

    Args:
        size: The number of voxels along i, j and k.
        spacing: The step along i, j and k, in mm.
        origin: The centre of voxel (0, 0, 0), in LPS mm.
        direction: The 3x3 matrix, row by row, whose columns are the unit vectors along i, j and k.

    Raises:
        RespMotionError: If a number is missing or not finite, a size or step is not positive, or the axes are not
            independent.
    """

    @staticmethod
    def of(image: sitk.Image) -> Grid:
        """Find where an image's voxels are.

        Args:
            image: A 3-D image.

        Returns:
            Its grid.

        Raises:
            RespMotionError: If it is not a 3-D `SimpleITK.Image`.
        """
        if not isinstance(image, sitk.Image):
            raise RespMotionError(f"Expected a SimpleITK.Image, found {type(image).__name__}.")
        if image.GetDimension() != 3:
            raise RespMotionError(
                f"Expected a 3-D image, found a {image.GetDimension()}-D one. A slice is a 3-D image one voxel thick, "
                "at its true place: cut it with image[:, :, k:k + 1]."
            )
        return _known_grid(image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection())

    def resized(self, size: ArrayLike) -> Grid:
        """Cut the same box into another number of voxels.

        Args:
            size: The number of voxels along i, j and k.

        Returns:
            The new grid.

        Raises:
            RespMotionError: If a size is negative or 0.
        """
        ratio = np.divide(self.size, size)
        return Grid(
            tuple(np.ravel(size)), tuple(ratio * self.spacing), tuple(self.points_at((ratio - 1) / 2)), self.direction
        )

    def coarsened(self, spacing: float) -> Grid:
        """Cut the same box into larger voxels. No axis gets finer, and separate planes stay as they are.

        Args:
            spacing: About how large the voxels should be, in mm.

        Returns:
            The new grid.
        """
        size = np.clip(np.round(self.extent / spacing), np.minimum(self.size, FEWEST_SLICES), self.size)
        if self.plane_axis is not None:
            size[self.plane_axis] = self.size[self.plane_axis]
        return self.resized(size)

    def cropped(self, start: ArrayLike, stop: ArrayLike) -> Grid:
        """Take a box of this lattice, which may reach beyond the grid.

        Args:
            start: The (i, j, k) of the first voxel.
            stop: The (i, j, k) just past the last.

        Returns:
            The grid of those voxels.

        Raises:
            RespMotionError: If `stop` is not beyond `start` along every axis.
        """
        return replace(self, size=tuple(np.subtract(stop, start)), origin=tuple(self.points_at(start)))

    def covering(self, other: Grid, margin: float) -> Grid:
        """Grow this lattice to hold another grid as well. Separate planes stay as they are.

        Args:
            other: The grid to take in.
            margin: How many mm more to add all round.

        Returns:
            The grown grid.
        """
        indices = self.indices_at(np.vstack([self.corners, other.corners]))
        spare = margin / np.array(self.spacing)
        grows = np.arange(3) != (self.plane_axis if max(self.spacing) >= WIDE_GAP or min(self.size) == 1 else None)
        start = np.floor(indices.min(axis=0) - spare)
        stop = np.ceil(indices.max(axis=0) + spare) + 1
        return self.cropped(np.where(grows, start, 0), np.where(grows, stop, self.size))

    def grown(self, axis: int, length: float) -> Grid:
        """Lengthen the grid at both ends of an axis.

        Args:
            axis: 0, 1 or 2, for i, j or k.
            length: The least to add at each end, in mm.

        Returns:
            The grown grid.
        """
        extra = np.ceil(length / self.spacing[axis]) * (np.arange(3) == axis)
        return self.cropped(-extra, self.size + extra)

    def padded(self) -> Grid:
        """This grid with one more voxel all round, as `np.pad(array, 1)` gives."""
        return self.cropped([-1] * 3, np.add(self.size, 1))

    def slice_at(self, axis: int, index: float, thickness: float | None = None) -> Grid:
        """Take one slice.

        Args:
            axis: The axis across the slice: 0, 1 or 2, for i, j or k.
            index: Its place along that axis, which need not be whole.
            thickness: In mm. None makes it as thick as a voxel.

        Returns:
            A grid that is one voxel thick.
        """
        across = np.arange(3) == axis
        size, spacing = np.where(across, 1, self.size), np.where(across, thickness or self.spacing[axis], self.spacing)
        return Grid(tuple(size), tuple(spacing), tuple(self.points_at(across * index)), self.direction)

    def with_last_axis(self, axis: int) -> Grid:
        """Reorder the axes.

        Args:
            axis: The one that becomes k: 0, 1 or 2.

        Returns:
            A grid of the same voxels. Its arrays are `np.moveaxis(array, 2 - axis, 0)`.
        """
        order = [*(other for other in range(3) if other != axis), axis]
        size, spacing = (tuple(values[each] for each in order) for values in (self.size, self.spacing))
        return _known_grid(size, spacing, self.origin, tuple(self.axes[:, order].ravel()))

    def image(self, array: Array) -> sitk.Image:
        """Make an image on this grid.

        Args:
            array: The voxels, as [k, j, i] or [k, j, i, component].

        Returns:
            An image that holds a copy of them.

        Raises:
            RespMotionError: If the array does not have the grid's shape.
        """
        if array.shape[:3] != self.shape:
            raise RespMotionError(f"Expected an array of shape {self.shape} for {self}, found {array.shape}.")
        image = sitk.GetImageFromArray(array, isVector=array.ndim == 4)
        image.SetSpacing(self.spacing)
        image.SetOrigin(self.origin)
        image.SetDirection(self.direction)
        return image


_known_grid = lru_cache(256)(Grid)  # the frames of a series share one, and need not each be checked
