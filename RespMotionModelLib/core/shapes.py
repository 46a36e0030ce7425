"""A solid, from and to its contours on parallel planes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy
import SimpleITK as sitk

from ..errors import RespMotionError
from .grid import Array, Grid
from .kernels.warping import resample
from .polygons import filled, traced

_FINEST, _MOST_VOXELS = 0.25, 4e6  # mm; a large shape gets larger pixels
_BORDER = 4  # pixels
_ONE_PLANE = 0.1  # mm
_LARGEST, _MOST_PLANES = 2500.0, 5000  # mm
_LONGEST_SKIP = 15.0  # mm between two contours
_BEYOND_CAP = 0.5  # mm that the tip of an island stays outside, on the next plane
_CORNER_STEP = 0.75  # mm


class Shape(NamedTuple):
    """A solid as its depth: how many mm each voxel is inside the contour of its plane, and negative outside.

    Depth is linear between voxels, which is shape-based interpolation. The planes are across the grid's k.
    """

    depth: Array
    grid: Grid

    def millilitres(self) -> float:
        """The area of its contours times the step between them, as planning systems count."""
        return float(np.count_nonzero(self.depth > 0) * abs(np.linalg.det(self.grid.index_to_point)) / 1000)

    def points(self) -> Array:
        """The centres of the voxels inside, as (n, 3) in LPS mm."""
        return self.grid.points_at(np.argwhere(self.depth > 0)[:, ::-1])

    def mask(self, lattice: Grid | None = None) -> sitk.Image:
        """1 at the voxels whose centres are inside: of its own grid, or of another."""
        if lattice is None:
            return self.grid.image((self.depth > 0).view(np.uint8))
        inside = resample(np.pad(self.depth, 1, constant_values=-1), self.grid.padded(), lattice) > 0
        return lattice.image(inside.view(np.uint8))

    def contours(self) -> list[Array]:
        """Polygons of (n, 3) points in LPS mm, with keyholes."""
        return [
            self.grid.points_at(np.c_[polygon, np.full(len(polygon), k)])
            for k in np.flatnonzero((self.depth > 0).any(axis=(1, 2)))
            for polygon in traced(self.depth[k], _CORNER_STEP / self.grid.spacing[0])
        ]


class Stack:
    """Closed contours, each (n, 3) in LPS mm, sorted into their planes. `name` stands for them in errors."""

    def __init__(self, contours: Sequence[Array], name: str, *, exclusive: bool = False) -> None:
        if np.ptp(np.vstack(contours), axis=0).max() > _LARGEST:
            raise RespMotionError(
                f"{name} is over {_LARGEST:.0f} mm across. Expected contours in mm, within a patient."
            )
        normal = max((np.cross(each - each[0], np.roll(each, 1, axis=0) - each[0]).sum(axis=0) for each in contours),
                     key=np.linalg.norm)  # fmt: skip
        if np.linalg.norm(normal) < 1e-6:
            raise RespMotionError(f"{name} encloses nothing. Draw it, or choose another.")
        main = int(np.argmax(np.abs(normal)))
        normal = normal / np.linalg.norm(normal) * np.sign(normal[main])
        down = np.cross(normal, np.eye(3)[(main + 1) % 3])
        down /= np.linalg.norm(down)
        self._axes, self._name, self._exclusive = np.c_[np.cross(down, normal), down, normal], name, exclusive
        self._contours = [each @ self._axes for each in contours]
        if max(np.ptp(each[:, 2]) for each in self._contours) > 5 * _ONE_PLANE:
            raise RespMotionError(f"The contours of {name} are not on parallel planes. Export them on the slices.")
        self._heights = np.array([each[:, 2].mean() for each in self._contours])

    @property
    def least_step(self) -> float:
        """The mm between its two closest planes; infinity if it has one plane."""
        steps = np.diff(np.sort(self._heights))
        return float(steps[steps > _ONE_PLANE].min(initial=np.inf))

    def shape(self, slice_step: float) -> tuple[Shape, int, int]:
        """The solid, the number of skipped planes that were filled in, and the number of gaps that were left.

        `slice_step` is that of the images in mm. It is used if the contours fit it, and otherwise their own is.
        """
        grid = self._lattice(slice_step)
        corner, inside = np.array(grid.origin) @ self._axes, np.zeros(grid.shape, bool)
        planes = np.rint((self._heights - corner[2]) / grid.spacing[2]).astype(int)
        for k in np.unique(planes):
            polygons = [(self._contours[n][:, :2] - corner[:2]) / grid.spacing[0] for n in np.flatnonzero(planes == k)]
            inside[k] = filled(polygons, grid.shape[1:], exclusive=self._exclusive)
        if not len(drawn := np.flatnonzero(inside.any(axis=(1, 2)))):
            raise RespMotionError(f"{self._name} encloses nothing. Draw it, or choose another.")
        depth, skipped, gaps = np.full(grid.shape, -_LARGEST, np.float32), 0, 0
        for k in drawn:
            depth[k] = _depth_in(inside[k]) * grid.spacing[0]
        for below, above in (pair for pair in pairwise(drawn) if pair[1] - pair[0] > 1):
            is_sparse = above - below == 2 or below - 1 not in drawn or above + 1 not in drawn
            is_near = (above - below) * grid.spacing[2] <= _LONGEST_SKIP
            if is_sparse and is_near and np.any(inside[below] & inside[above]):
                depth[below : above + 1] = np.linspace(depth[below], depth[above], above - below + 1)
                skipped += int(above - below - 1)
            else:
                gaps += 1
        return Shape(_with_caps(depth), grid), skipped, gaps

    def _lattice(self, slice_step: float) -> Grid:
        points, heights = np.vstack(self._contours), self._heights - self._heights.min()
        fits = np.abs(heights / slice_step - np.rint(heights / slice_step)).max() < 0.1
        step = slice_step if fits or self.least_step == np.inf else self.least_step
        if (steps := round(heights.max() / step)) > _MOST_PLANES:
            raise RespMotionError(f"{self._name} spans {steps} planes, and the limit is {_MOST_PLANES}.")
        step, low, lengths = heights.max() / steps if steps else step, points.min(axis=0), np.ptp(points, axis=0)[:2]
        pixel = max(_FINEST, np.sqrt(np.prod(lengths) * (steps + 3) / _MOST_VOXELS))
        first = np.r_[low[:2] - (_BORDER - 0.5) * pixel, self._heights.min() - step]
        size = (*np.ceil(lengths / pixel) + 2 * _BORDER, steps + 3)
        return Grid(size, (pixel, pixel, step), tuple(self._axes @ first), tuple(self._axes.ravel()))


def _depth_in(inside: Array) -> Array:
    """In pixels, from the edge between those inside and those outside."""
    distance = scipy.ndimage.distance_transform_edt
    return np.where(inside, distance(inside) - 0.5, 0.5 - distance(~inside))


def _with_caps(depth: Array) -> Array:
    """Let each island that ends taper off towards the next plane. No plane's own contour changes."""
    result = depth.copy()
    for k in np.flatnonzero((depth > 0).any(axis=(1, 2))):
        islands, count = scipy.ndimage.label(depth[k] > 0)
        deepest = np.zeros(count + 1, np.float32)
        np.maximum.at(deepest, islands, depth[k])
        nearest = scipy.ndimage.distance_transform_edt(islands == 0, return_distances=False, return_indices=True)
        cap = depth[k] - deepest[islands[tuple(nearest)]] - _BEYOND_CAP
        for beside in (k - 1, k + 1):
            np.maximum(result[beside], cap, out=result[beside])
    return result
