"""From indices to points in the patient, and back."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import RespMotionError

Array = NDArray[Any]

_FIELDS = (("size", int, 3), ("spacing", float, 3), ("origin", float, 3), ("direction", float, 9))


@dataclass(frozen=True)
class Lattice:
    """The geometry of a `Grid`, which describes the fields."""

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
        along = (self.point_to_index[:3, :3] @ places.reshape(-1, 3).T).reshape(3, *places.shape[:-1])
        for indices, start, size, step in zip(along, self.point_to_index[:3, 3], self.size, self.spacing, strict=True):
            inside = inside & (np.abs(indices + (start - (size - 1) / 2)) < size / 2 + 1e-6 / step)
        return inside  # type: ignore[return-value]

    def overlaps(self, other: Lattice) -> bool:
        """Whether two grids' boxes meet.

        Args:
            other: The other grid.

        Returns:
            True if neither lies wholly beyond a face of the other.
        """
        ends = (
            (box.indices_at(rest.points_at(list(product(*[(-1, size) for size in rest.size])))), box.size)
            for box, rest in ((self, other), (other, self))
        )
        return all(np.all((at.max(axis=0) >= -0.5) & (at.min(axis=0) <= np.subtract(size, 0.5))) for at, size in ends)

    def matches(self, other: Lattice) -> bool:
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


def require_overlap(name: str, grid: Lattice, known: Lattice) -> None:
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
