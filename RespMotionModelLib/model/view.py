"""A slice's geometry, prepared once for all the slices that share it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import RespMotionError
from ..core.filters import smooth
from ..core.grid import Array, Grid
from ..core.images import intensity_range, thinned
from ..core.warping import resample, sample
from .basis import Basis
from .tiles import SIDE, gather

SPACINGS = (7.0, 3.0)
"""The pixel size in mm of the coarse and of the fine fit."""

_MOST_TILES = 600
_FEWEST_TILES = 3
_BLUR = 0.35  # pixels, on top of what shrinking brings; it smooths the gradients
_NOISE = 0.008  # of the intensity range: contrast below this does not count
_SLACK = 0.12  # pixels that a tile may depart from the model
_TARGET_REACH = 45.0  # mm around a target that count in full
_FAR_FROM_TARGET = 0.05
_OFF_PLANE = 5.0  # mm that a slice may lie beside a plane of a model that has only planes


class Evidence(NamedTuple):
    """What one slice says at one state. See `tiles.gather`."""

    information: Array
    pull: Array
    tiles: Array
    predicted: Array


class Scale:
    """The tiles of a slice at one pixel size, with the reference and the modes around them."""

    def __init__(
        self, plane: Grid, spacing: float, reference: tuple[Array, Grid], basis: Basis, target: Array | None
    ) -> None:
        volume = reference[1]
        spacing = max(spacing, min(volume.spacing))
        self._pixels = plane.coarsened(spacing)
        self._slack = _SLACK * spacing
        travel = _travel(basis, plane.axes[:, 2])
        self._slab, slab_grid = _slab(
            reference, self._pixels, spacing, 0.0 if volume.plane_axis is not None else travel
        )
        self._to_slab = slab_grid.point_to_index
        start, stop = _box_around(slab_grid, basis.grid)
        skip = np.where(
            stop - start > 2, np.maximum(np.round(2 * spacing / np.array(basis.grid.spacing)), 1), 1
        ).astype(int)
        box: Any = (..., *map(slice, start[::-1], stop[::-1] + skip[::-1] - 1, skip[::-1]), slice(None))
        self._mean, self._modes = np.ascontiguousarray(basis.mean[box]), np.ascontiguousarray(basis.modes[box])
        self._to_nodes = np.diag([*1 / skip, 1]) @ basis.grid.cropped(start, stop).point_to_index

        columns, rows = (size // SIDE for size in self._pixels.size[:2])
        places = np.argwhere(np.ones((rows, columns)))
        self._lay(places, target)
        within = volume.contains(self._centres) & (sample(basis.body, basis.grid, self._centres) > 0.05)
        self._lay(places[within], target)
        if len(self.places) > _MOST_TILES:
            self._lay(self.places[np.sort(np.argsort(-self._promise(basis))[:_MOST_TILES])], target)

    def _lay(self, places: Array, target: Array | None) -> None:
        """Use the tiles at these (row, column) places."""
        self.places, (width, height, _) = places, self._pixels.size
        margin = np.array([height % SIDE // 2, width % SIDE // 2])
        pixels = SIDE * places[:, None] + margin + np.argwhere(np.ones((SIDE, SIDE)))
        self._pixel_indices = pixels[..., 0] * width + pixels[..., 1]
        stride = width // SIDE + 1
        shared, ends = np.unique((places @ [stride, 1])[:, None] + [0, 1, stride, stride + 1], return_inverse=True)
        rows, columns = SIDE * np.array(np.divmod(shared, stride)) + margin[:, None] - 0.5
        self._corners = self._pixels.points_at(np.stack([columns, rows, 0 * rows], axis=-1))
        self._tile_corners = ends.reshape(-1, 4)
        lookup = np.full((height // SIDE + 1, stride), -1)
        lookup[tuple(places.T)] = np.arange(len(places))
        pairs = np.vstack(
            [np.c_[np.arange(len(places)), lookup[tuple((places + step).T)]] for step in ([0, 1], [1, 0])]
        )
        self.neighbours = pairs[pairs[:, 1] >= 0].T
        self._centres = self._corners[self._tile_corners].mean(axis=1)
        self._emphasis = np.ones(len(places))
        if target is not None and len(places):
            distances = np.linalg.norm(self._centres[:, None] - target, axis=-1).min(axis=1)
            self._emphasis = _FAR_FROM_TARGET + 3 * np.exp(
                -0.5 * (distances**2 - distances.min() ** 2) / _TARGET_REACH**2
            )

    def _promise(self, basis: Basis) -> Array:
        """How much each tile would tell, at any depth of breathing."""
        states = basis.depths(np.array([-1.0, 0.0, 1.5]))
        return sum(np.log1p(self.expected(state).tiles[:, 2] / _NOISE**2) for state in states) * self._emphasis

    def tiles_of(self, voxels: Array) -> Array:
        """[tile, pixel] of a [1, j, i] slice, scaled to its range of intensities."""
        ratios = np.divide(voxels.shape, self._pixels.shape)
        small = smooth(voxels, _sigmas(ratios) * (0, 1, 1), self._pixels.shape)
        tiles = small.ravel()[self._pixel_indices]
        tiles -= tiles.mean()
        return tiles / np.float32(4 * tiles.std() + 1e-30)

    def evidence(self, tiles: Array, state: Array) -> Evidence:
        model = self._slab, self._to_slab, self._mean, self._modes, self._to_nodes
        return Evidence(
            *gather(*model, self._corners, self._tile_corners, self._emphasis, tiles, state, _NOISE, self._slack)
        )

    def expected(self, state: Array) -> Evidence:
        """The evidence of a slice that looks just as the model predicts."""
        return self.evidence(self.evidence(np.zeros(self._pixel_indices.shape, np.float32), state).predicted, state)


class View:
    """The coarse and the fine `Scale` of slices on `plane`, a grid that is one voxel thick along k."""

    def __init__(self, plane: Grid, reference: tuple[Array, Grid], basis: Basis, target: Array | None) -> None:
        volume = reference[1]
        placed = plane if volume.plane_axis is None else _on_nearest_plane(plane, volume, volume.plane_axis)
        coarse, self.fine = (Scale(placed, spacing, reference, basis, target) for spacing in SPACINGS)
        if len(self.fine.places) < _FEWEST_TILES:
            raise _missed(plane, volume, "meets too little of the patient in")
        self.usual_fit = np.inf
        """The log-likelihood that slices here have reached of late."""
        self.usual_similarity = 0.0
        """The similarity of the slices here that were accepted."""
        self.coarse = coarse if len(coarse.places) >= _FEWEST_TILES else self.fine


def _missed(plane: Grid, volume: Grid, how: str) -> RespMotionError:
    return RespMotionError(
        f"The slice ({plane}) {how} the model's volume ({volume}). "
        "Check that the slice has its true position and orientation, in the same frame of reference."
    )


def _on_nearest_plane(plane: Grid, volume: Grid, axis: int) -> Grid:
    """The slice, moved onto the plane of the model that it shows."""
    index = volume.indices_at(plane.centre)[axis]
    nearest = np.clip(np.round(index), 0, volume.size[axis] - 1)
    tilt = np.abs(volume.point_to_index[axis, :3] @ plane.axes[:, :2]).max() * volume.spacing[axis]
    if tilt > 0.05 or abs(index - nearest) * volume.spacing[axis] > _OFF_PLANE:
        raise _missed(plane, volume, "lies in none of the planes of")
    return replace(plane, origin=tuple(plane.origin + (nearest - index) * volume.index_to_point[:3, axis]))


def _sigmas(ratios: Array) -> Array:
    return np.sqrt(0.25 * np.maximum(ratios**2 - 1, 0) + (_BLUR * ratios) ** 2).round(3)


def _travel(basis: Basis, normal: Array) -> float:
    """How many mm tissue may come from, through the plane."""
    nodes = thinned(np.flatnonzero(basis.body), 5000)
    mean, first = (np.abs(field.reshape(-1, 3)[nodes] @ normal) for field in (basis.mean, basis.modes[0]))
    reach = mean + 5 * basis.spreads[0] * first
    return float(min(np.percentile(reach, 98) + 6, 80))


def _box_around(slab: Grid, nodes: Grid) -> tuple[Array, Array]:
    """The first index of `nodes`, and the one beyond the last, that interpolation within the slab can reach."""
    indices, last = nodes.indices_at(slab.corners).round(3), np.subtract(nodes.size, 1)
    start, end = np.clip(np.floor(indices.min(axis=0)), 0, last), np.clip(np.ceil(indices.max(axis=0)), 0, last)
    return start.astype(int), end.astype(int) + 1


def _slab(reference: tuple[Array, Grid], pixels: Grid, spacing: float, travel: float) -> tuple[Array, Grid]:
    """The reference as this slice would show it, in planes that reach `travel` mm to each side."""
    voxels, volume = reference
    step, thickness = min(spacing, 4.0), pixels.spacing[2]
    lattice = replace(pixels, spacing=(*pixels.spacing[:2], step))
    indices, layers = lattice.indices_at(volume.corners), np.ceil(travel / step)
    start = np.array([*np.floor(indices.min(axis=0)[:2]), -layers])
    grid = lattice.cropped(start, [*np.ceil(indices.max(axis=0)[:2]) + 1, layers + 1])
    # Blur in the plane is applied before resampling, along those axes of the volume that lie in the plane.
    in_plane = np.hypot(*(pixels.axes[:, :2].T @ volume.axes))
    ratios = np.sqrt(pixels.spacing[0] * pixels.spacing[1]) / np.array(volume.spacing)
    sigmas = _sigmas(ratios) * in_plane * (np.arange(3) != volume.plane_axis)
    # Once blurred, the volume loses nothing on voxels one sigma wide.
    start, stop = _box_around(grid, volume)
    part = volume.cropped(start, stop)
    sparse = part.resized(np.ceil(part.size / np.maximum(np.floor(sigmas), 1)))
    blurred = smooth(voxels[tuple(map(slice, start[::-1], stop[::-1]))], sigmas[::-1].round(3), sparse.shape)
    slab = resample(blurred, sparse, grid)
    own_thickness = np.linalg.norm((pixels.axes[:, 2] @ volume.axes) * volume.spacing)
    slab = smooth(slab, (np.sqrt(max(thickness**2 - own_thickness**2, 0) / 12) / step, 0, 0))
    low, high = intensity_range(voxels)
    return (slab - np.float32(low)) / np.float32(high - low), grid
