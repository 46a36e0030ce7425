"""Where voxels are in the patient."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from ..errors import RespMotionError, require_choice
from ..options import PlaneName

Array = NDArray[Any]

PLANE_NORMALS: dict[PlaneName, int] = {"sagittal": 0, "coronal": 1, "axial": 2}
"""The LPS axis that each anatomical plane lies across."""

AXIS_NAMES = {2: "Head-foot", 1: "Front-back", 0: "Left-right"}
"""Each LPS axis in a chart's legend, with the main one of breathing first."""

_FIELDS = (("size", int, 3), ("spacing", float, 3), ("origin", float, 3), ("direction", float, 9))
_WIDE_GAP = 15.0  # mm; a few slices this far apart say nothing of the tissue between them
_FEWEST_IN_STACK = 8
_STACKS = ((280.0, 17.5), (115.0, 22.5), (115.0, 40.5))
"""For sagittal, coronal and axial slices, the least span and the widest step in mm at which they are still a volume.

Breathing hardly crosses a sagittal plane, so such planes do better on their own unless they are close and many.
"""
_FEWEST_SLICES = 4  # fewer cannot show motion through the plane


@dataclass(frozen=True)
class Grid:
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

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        for name, kind, count in _FIELDS:
            values = np.ravel(getattr(self, name)).tolist()
            if len(values) != count or not all(map(math.isfinite, values)):
                raise RespMotionError(f"A grid's {name} must be {count} finite numbers, not {values}.")
            object.__setattr__(self, name, tuple(map(kind, values)))
        if min(self.size) < 1 or min(self.spacing) <= 0 or abs(np.linalg.det(self.axes)) < 0.1:
            raise RespMotionError(f"Found a grid of {self}. Expected positive sizes and three independent axes.")

    def __str__(self) -> str:
        size, spacing = "x".join(map(str, self.size)), "x".join(f"{step:.4g}" for step in self.spacing)
        return f"{size} voxels of {spacing} mm at ({', '.join(f'{place:.2f}' for place in self.origin)})"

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

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of an array on this grid: the sizes along k, j and i."""
        return self.size[::-1]

    @property
    def count(self) -> int:
        """The number of voxels."""
        return self.size[0] * self.size[1] * self.size[2]

    @property
    def axes(self) -> Array:
        """The unit vectors along i, j and k in LPS, as the columns of a 3x3 matrix."""
        return np.reshape(self.direction, (3, 3))

    @property
    def extent(self) -> Array:
        """The length in mm along i, j and k, from edge to edge."""
        return np.multiply(self.size, self.spacing)

    @property
    def centre(self) -> Array:
        """The point in the middle, in LPS mm."""
        return self.points_at((np.array(self.size) - 1) / 2)

    @property
    def corners(self) -> Array:
        """The centres of the eight corner voxels, as (8, 3) in LPS mm."""
        return self.points_at(list(product(*[(0, size - 1) for size in self.size])))

    @cached_property
    def index_to_point(self) -> Array:
        """The 4x4 matrix from (i, j, k) to LPS mm."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.axes * self.spacing, self.origin
        return matrix

    @cached_property
    def point_to_index(self) -> Array:
        """The 4x4 matrix from LPS mm to (i, j, k)."""
        return np.linalg.inv(self.index_to_point)

    @property
    def plane_axis(self) -> int | None:
        """The axis across a single slice or a few widely spaced planes; None for a volume."""
        thinnest, widest = 2 - int(np.argmin(self.shape)), int(np.argmax(self.spacing))
        if self.size[thinnest] < _FEWEST_SLICES:
            return thinnest
        if (step := self.spacing[widest]) < _WIDE_GAP:
            return None
        least_span, widest_step = _STACKS[int(np.argmax(np.abs(self.axes[:, widest])))]
        is_stack = self.size[widest] >= max(_FEWEST_IN_STACK, least_span / step) and step <= widest_step
        return None if is_stack else widest

    @property
    def gap_axis(self) -> int | None:
        """Like `plane_axis`, but also the axis across a volume's slices if they are 15 mm apart or more."""
        if self.plane_axis is None and max(self.spacing) >= _WIDE_GAP:
            return int(np.argmax(self.spacing))
        return self.plane_axis

    @property
    def plane_name(self) -> PlaneName:
        """Whether the slices, across `plane_axis` or else across k, are nearest to sagittal, coronal or axial."""
        normal = self.axes[:, 2 if self.plane_axis is None else self.plane_axis]
        return list(PLANE_NORMALS)[int(np.argmax(np.abs(normal)))]

    @property
    def slice_axis(self) -> int:
        """The axis along which the slices were most likely stacked: the thickest, or else head to foot."""
        if self.plane_axis is not None:
            return self.plane_axis
        return (
            int(np.argmax(self.spacing))
            if max(self.spacing) > 1.1 * np.median(self.spacing)
            else self.axis_across("axial")
        )

    def axis_across(self, plane: PlaneName) -> int:
        """Find the axis that is nearest to the normal of an anatomical plane.

        Args:
            plane: "sagittal", "coronal" or "axial".

        Returns:
            0, 1 or 2, for i, j or k.

        Raises:
            RespMotionError: If the plane is none of these.
        """
        require_choice("plane", plane, PLANE_NORMALS)
        return self.axis_along(np.eye(3)[PLANE_NORMALS[plane]])

    def axis_along(self, direction: Array) -> int:
        """Find the axis that is nearest to parallel with a direction.

        Args:
            direction: A (3,) vector in LPS, of any length.

        Returns:
            0, 1 or 2, for i, j or k.
        """
        return int(np.argmax(np.abs(direction @ self.axes)))

    def points_at(self, indices: ArrayLike) -> Array:
        """Convert indices to points.

        Args:
            indices: (..., 3) indices (i, j, k), which need not be whole.

        Returns:
            (..., 3) points in LPS mm.
        """
        return np.asarray(indices) @ self.index_to_point[:3, :3].T + self.origin

    def indices_at(self, points: ArrayLike) -> Array:
        """Convert points to indices.

        Args:
            points: (..., 3) points in LPS mm.

        Returns:
            Their fractional (i, j, k), as (..., 3).
        """
        return np.subtract(points, self.origin) @ self.point_to_index[:3, :3].T

    def points(self) -> Array:
        """Every voxel's centre, as [k, j, i, 3] in LPS mm."""
        i, j, k = (
            np.outer(np.arange(size), step)
            for size, step in zip(self.size, self.index_to_point[:3, :3].T, strict=False)
        )
        return (k[:, None, None] + j[:, None] + self.origin) + i

    def distance_outside(self, points: ArrayLike) -> Array:
        """Measure how far points are from the grid's box.

        Args:
            points: (..., 3) points in LPS mm.

        Returns:
            How many mm each lies outside the box; 0 within it.
        """
        indices = self.indices_at(points)
        return np.linalg.norm((indices - np.clip(indices, -0.5, np.subtract(self.size, 0.5))) * self.spacing, axis=-1)

    def contains(self, points: ArrayLike) -> Array:
        """Find which points lie in a voxel.

        Args:
            points: (..., 3) points in LPS mm.

        Returns:
            A Boolean for each.
        """
        places, inside = np.asarray(points), np.True_
        for row, size, step in zip(self.point_to_index, self.size, self.spacing, strict=False):
            inside = inside & (np.abs(places @ row[:3] + (row[3] - (size - 1) / 2)) < size / 2 + 1e-6 / step)
        return inside  # type: ignore[return-value]

    def overlaps(self, other: Grid) -> bool:
        """Whether two grids' boxes meet.

        Args:
            other: The other grid.

        Returns:
            True if neither lies wholly beyond a face of the other.
        """
        ends = ((box.indices_at(rest.padded().corners), box.size) for box, rest in ((self, other), (other, self)))
        return all(np.all((at.max(axis=0) >= -0.5) & (at.min(axis=0) <= np.subtract(size, 0.5))) for at, size in ends)

    def matches(self, other: Grid) -> bool:
        """Whether two grids are the same.

        Args:
            other: The other grid.

        Returns:
            True if both hold the same voxels, to within the rounding of file headers.
        """
        if self == other:
            return True
        corners = np.vstack([np.zeros(3), np.diag(self.size)])
        apart = np.abs(self.points_at(corners) - other.points_at(corners)).max()
        return self.size == other.size and bool(apart < 0.02 * min(self.spacing))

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
        size = np.clip(np.round(self.extent / spacing), np.minimum(self.size, _FEWEST_SLICES), self.size)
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
        grows = np.arange(3) != (self.plane_axis if max(self.spacing) >= _WIDE_GAP or min(self.size) == 1 else None)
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


def require_overlap(name: str, grid: Grid, known: Grid) -> None:
    """Raise if something lies wholly outside the grid on which the motion is known."""
    if not grid.overlaps(known):
        raise RespMotionError(
            f"{name} ({grid}) does not overlap the motion ({known}). Check that both are of one patient, in one frame "
            "of reference."
        )


def as_points(points: ArrayLike) -> Array:
    """Points as a checked float64 array of shape (..., 3)."""
    try:
        array = np.array(points, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise RespMotionError(f"Expected points as rows of three numbers (LPS mm): {error}") from error
    if array.shape[-1:] != (3,):
        raise RespMotionError(f"Expected points of shape (n, 3) in LPS mm, found shape {array.shape}.")
    if not np.isfinite(array).all():
        raise RespMotionError("Found NaN or infinity among the points. Remove those rows.")
    return array
