"""The slices to be fitted: where and when each was acquired, and the volume that they fill."""

from dataclasses import replace

import numpy as np
import scipy
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.images import intensity_range, voxels_of
from ..core.series import Series
from ..core.stacks import SAME_PLACE
from ..core.units import require_millimetres
from ..errors import RespMotionError

MOST_PIXELS = 1_000_000_000
_MOST_VOXELS = 50_000_000
_FEWEST_MOMENTS, _FEWEST_POSITIONS, _FEWEST_PIXELS = 12, 4, 20
_THICKEST = 10.0  # mm: of a plane whose file gives only the gap to the next, and of a voxel of the volume
_BEYOND = 16.0  # mm of tissue that breathing brings into view at the head and at the feet
_PARALLEL = 0.995  # cosine
_REPEATED = 4  # slices at one position


class Acquisition:
    """A series as single slices, each one voxel thick along k, with values from about 0 to 1.

    All geometry is turned by `axes`, so that the volume lies along the coordinates, with z nearest to the head.

    Attributes:
        planes: Each slice's grid.
        frames: For each slice, its frame of the series. A slab gives several slices.
        moments: For each slice, its place in `times`. Frames of one time share a moment.
        times: Each moment's seconds, rising; or its number, if the series has no times.
        positions: For each slice, a number that it shares with those at the same place.
    """

    def __init__(self, series: Series) -> None:
        found = [(number, *plane) for number, image in enumerate(series) for plane in _planes_of(image, number)]
        grids, self._voxels = [grid for _, grid, _ in found], [voxels for _, _, voxels in found]
        self._held = series  # the voxels are views of its images
        if (count := sum(grid.count for grid in grids)) > MOST_PIXELS:
            raise RespMotionError(f"The slices have {count:,} pixels, and the limit is {MOST_PIXELS:,}. Use fewer.")
        self.axes = _patient_like_axes(grids)
        turned = {grid: _turned(grid, self.axes.T) for grid in set(grids)}
        self.planes, self.frames = [turned[grid] for grid in grids], np.array([number for number, *_ in found])
        clock = np.arange(len(series), dtype=float) if series.times is None else series.times
        self.times, self.moments = np.unique(clock[self.frames], return_inverse=True)
        self.normals = np.array([plane.axes[:, 2] for plane in self.planes])
        self.centres = np.array([plane.centre for plane in self.planes])
        self.positions = _numbered_places(self.normals, self.centres)
        samples = np.concatenate([voxels.ravel()[:: 1 + count // 500_000] for voxels in self._voxels])
        self.low, high = intensity_range(samples.astype(np.float32))
        self.span = high - self.low
        self._require_enough()

    def __len__(self) -> int:
        return len(self.planes)

    def pixels(self, index: int) -> Array:
        """[1, j, i]."""
        return (self._voxels[index].astype(np.float32) - np.float32(self.low)) / np.float32(self.span)

    @property
    def repeats(self) -> Array:
        """For each slice, how many there are at its position."""
        return np.bincount(self.positions)[self.positions]

    @property
    def is_repeated(self) -> Array:
        """For each slice, whether its position is imaged often enough to have an average of its own."""
        return self.repeats >= _REPEATED

    @property
    def pixel(self) -> float:
        """The usual pixel size in mm."""
        return float(np.median([min(plane.spacing[:2]) for plane in self.planes]))

    @property
    def stacked_axis(self) -> int | None:
        """The axis across the slices, if all but a navigator are parallel."""
        firsts = np.unique(self.positions, return_index=True)[1]
        others = (np.abs(self.normals[firsts]) < _PARALLEL).sum(axis=0)
        return int(others.argmin()) if others.min() < min(_FEWEST_POSITIONS, len(firsts) / 2) else None

    def box(self, pixel: float) -> Grid:
        """What the slices fill. Its voxels are no finer than `pixel`, nor than the step between parallel slices."""
        axis, spacing, planes = self.stacked_axis, np.full(3, float(pixel)), set(self.planes)
        if axis is not None:
            planes = {plane for plane in planes if abs(plane.axes[axis, 2]) >= _PARALLEL}
            gaps = np.diff(np.sort([plane.origin[axis] for plane in planes]))
            step = np.median(gaps[gaps > SAME_PLACE]) if np.any(gaps > SAME_PLACE) else pixel
            spacing[axis] = step / np.ceil(step / _THICKEST - 0.01) * max(np.floor(pixel / step + 0.2), 1)
        corners = np.vstack([plane.corners for plane in planes])
        low, lengths = corners.min(axis=0), np.ptp(corners, axis=0)
        spacing *= max(np.prod(lengths / spacing + 1) / _MOST_VOXELS, 1) ** (1 / 3)
        return Grid(tuple(np.ceil(lengths / spacing - 0.01) + 1), tuple(spacing), tuple(low))

    def volume(self, pixel: float, *, sharp: bool = False) -> Grid:
        """The box, with room at the head and the feet. Breathing carries tissue between axial slices, so `sharp` halves
        their step."""
        box = self.box(pixel)
        if sharp and self.stacked_axis == 2 and box.spacing[2] >= 2 * pixel and 2 * box.count <= _MOST_VOXELS:
            box = box.resized(np.multiply(box.size, (1, 1, 2)))
        more = np.array([0, 0, np.ceil(_BEYOND / box.spacing[2])])
        return box.cropped(-more, box.size + more)

    def in_patient(self, grid: Grid) -> Grid:
        return _turned(grid, self.axes)

    def neighbours(self, count: int) -> Array:
        """[slice, count]: the slices that lie nearest to each, and most nearly parallel."""
        sides = 100 * self.normals[:, :, None] * self.normals[:, None]
        jitter = 1e-4 * np.arange(len(self))  # of those at one position, the nearest in order
        features = np.c_[self.centres, sides.reshape(-1, 9), jitter]
        return scipy.spatial.KDTree(features).query(features, min(count, len(self)))[1]

    def _require_enough(self) -> None:
        if not self.span > 0:
            raise RespMotionError("The slices are blank. Expected anatomy.")
        if len(self.times) < _FEWEST_MOMENTS:
            raise RespMotionError(
                f"Found slices of {len(self.times)} different times. A fit needs at least {_FEWEST_MOMENTS}, over "
                "several breaths. For whole volumes, use register."
            )
        if (count := self.positions.max() + 1) < _FEWEST_POSITIONS:
            raise RespMotionError(
                f"The slices lie at {count} position(s), and a volume needs at least {_FEWEST_POSITIONS}. To model the "
                "motion within one plane, use register."
            )


def _planes_of(image: sitk.Image, number: int) -> list[tuple[Grid, Array]]:
    grid = Grid.of(image)
    require_millimetres(grid, f"Frame {number}")
    voxels_of(image, f"Frame {number}")
    axis = grid.slice_axis if grid.plane_axis is None else grid.plane_axis
    grid, voxels = grid.with_last_axis(axis), np.moveaxis(sitk.GetArrayViewFromImage(image), 2 - axis, 0)
    if min(grid.size[:2]) < _FEWEST_PIXELS:
        raise RespMotionError(f"Frame {number} has {grid}. Expected slices of at least {_FEWEST_PIXELS} pixels a side.")
    thickness = grid.spacing[2] if len(voxels) == 1 else min(grid.spacing[2], _THICKEST)
    return [(grid.slice_at(2, k, thickness), voxels[k : k + 1]) for k in range(len(voxels))]


def _patient_like_axes(grids: list[Grid]) -> Array:
    """The axes of the commonest orientation of the positions, as columns in the order and the sense of L, P and S."""
    directions, counts = np.unique(np.round([grid.direction for grid in set(grids)], 6), axis=0, return_counts=True)
    across, down = directions[counts.argmax()].reshape(3, 3).T[:2]
    axes = np.linalg.qr(np.c_[across, down, np.cross(across, down)])[0]
    axes = axes[:, scipy.optimize.linear_sum_assignment(np.abs(axes), maximize=True)[1]]
    return axes * np.sign(np.diag(axes))


def _turned(grid: Grid, rotation: Array) -> Grid:
    return replace(grid, origin=tuple(rotation @ grid.origin), direction=tuple((rotation @ grid.axes).ravel()))


def _numbered_places(normals: Array, centres: Array) -> Array:
    features, rows = np.unique(np.c_[centres, 100 * np.abs(normals)], axis=0, return_inverse=True)
    tree = scipy.spatial.KDTree(features)
    near = tree.sparse_distance_matrix(tree, SAME_PLACE, output_type="coo_matrix")
    near.data[:] = 1
    return scipy.sparse.csgraph.connected_components(near, directed=False)[1][rows.ravel()]
