"""A slice's geometry, prepared once for all the slices that share it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.grid import Array, Grid
from ..core.kernels.filters import smooth
from ..core.kernels.inversion import invert_points
from ..core.kernels.warping import sample
from ..errors import RespMotionError
from .basis import Basis, combine
from .slab import basis_around, blur_sigmas, reference_around
from .state import State
from .tiles import STRUCTURE, centred_products, normal_equations, predict, tile_equations, tile_motions
from .tiling import Tiling

SPACINGS = (7.0, 3.0)
"""The pixel size in mm of the coarse and of the fine fit."""

_MOST_TILES = 600
_FEWEST_TILES = 3
_NOISE = 0.008  # of the intensity range: contrast below this does not count
_SLACK = 0.12  # pixels that a tile may depart from the model
_TARGET_REACH = 45.0  # mm around a target that count in full
_FAR_FROM_TARGET = 0.05
_OFF_PLANE = 5.0  # mm that a slice may lie beside a plane of a model that has only planes


class Linearisation(NamedTuple):
    """One slice's log-likelihood around one state, with its tiles' results and prediction. See tiles.py."""

    hessian: Array
    gradient: Array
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
        self._blur = blur_sigmas(np.divide(plane.shape, self._pixels.shape)) * (0, 1, 1)
        self._slack = _SLACK * spacing
        self._slab, slab_grid = reference_around(self._pixels, spacing, reference, basis)
        self._to_slab = slab_grid.point_to_index
        self._nodes, self._mean, self._modes = basis_around(slab_grid, basis, 2 * spacing)
        self._modes_by_node = np.ascontiguousarray(np.moveaxis(self._modes, 0, 3)).reshape(*self._nodes.shape, -1)

        whole = Tiling(self._pixels)
        self.tiling = whole.only(
            volume.contains(whole.centres) & (sample(basis.body, basis.grid, whole.centres) > 0.05)
        )
        self._tile_weights = _tile_weights(self.tiling.centres, target)
        if len(self.tiling) > _MOST_TILES:
            best = np.sort(np.argsort(-self._informativeness(basis))[:_MOST_TILES])
            self.tiling, self._tile_weights = self.tiling.only(best), self._tile_weights[best]

    def _informativeness(self, basis: Basis) -> Array:
        """How much each tile would tell, at any depth of breathing."""
        states = basis.depths(np.array([-1.0, 0.0, 1.5]))
        return (
            sum(np.log1p(self.expected(state).tiles[:, STRUCTURE] / _NOISE**2) for state in states) * self._tile_weights
        )

    def tiles_of(self, voxels: Array) -> Array:
        """[pixel, tile] of a [1, j, i] slice, scaled to its range of intensities."""
        tiles = smooth(voxels, self._blur, self._pixels.shape).take(self.tiling.pixel_indices)
        tiles -= tiles.mean()
        return tiles / np.float32(4 * np.sqrt(np.square(tiles).mean()) + 1e-30)

    def linearised(self, pixels: Array, state: State) -> Linearisation:
        """How well the pixels of `tiles_of` match a state, and which way they would move it."""
        sources, rows = self._predict(state)
        return self._linearise(pixels, sources, rows)

    def expected(self, state: State) -> Linearisation:
        """The same for a slice that looks just as the model predicts."""
        sources, rows = self._predict(state)
        return self._linearise(rows[-1], sources, rows)

    def _predict(self, state: State) -> tuple[Array, Array]:
        """Where the tiles' corners come from, and the reference between them."""
        sources, _ = invert_points(combine(self._mean, self._modes, state), self._nodes, self.tiling.corners)
        return sources, predict(self._slab, self._to_slab, sources, self.tiling.tile_corners)

    def _linearise(self, pixels: Array, sources: Array, rows: Array) -> Linearisation:
        results, terms = tile_equations(centred_products(rows, pixels), self._tile_weights, _NOISE, self._slack)
        motions = tile_motions(self._modes_by_node, self._nodes.point_to_index, sources, self.tiling.tile_corners)
        return Linearisation(*normal_equations(terms, motions), results, rows[-1])


class View:
    """The coarse and the fine `Scale` of slices on `plane`, a grid that is one voxel thick along k."""

    def __init__(self, plane: Grid, reference: tuple[Array, Grid], basis: Basis, target: Array | None) -> None:
        volume = reference[1]
        placed = plane if volume.plane_axis is None else _on_nearest_plane(plane, volume, volume.plane_axis)
        coarse, self.fine = (Scale(placed, spacing, reference, basis, target) for spacing in SPACINGS)
        if len(self.fine.tiling) < _FEWEST_TILES:
            raise _missed(plane, volume, "meets too little of the patient in")
        self.usual_fit = np.inf
        """The log-likelihood that slices here have reached of late."""
        self.usual_similarity = 0.0
        """The similarity of the slices here that were accepted."""
        self.coarse = coarse if len(coarse.tiling) >= _FEWEST_TILES else self.fine


def _tile_weights(centres: Array, target: Array | None) -> Array:
    """How much each tile counts: alike, or most where it is nearest to the target."""
    if target is None or len(centres) == 0:
        return np.ones(len(centres))
    squares = np.square(centres[:, None] - target).sum(axis=-1).min(axis=1)
    return _FAR_FROM_TARGET + 3 * np.exp(-0.5 * (squares - squares.min()) / _TARGET_REACH**2)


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
