"""A slice's geometry, prepared once for all the slices that share it."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.grid import Array, Grid
from ..core.kernels.filters import apply_taps, gaussian_taps
from ..core.kernels.inversion import invert_points
from ..core.kernels.warping import sample
from ..errors import RespMotionError
from .basis import Basis, combine
from .slab import SLAB_STEP, Slab, blur_sigmas
from .state import State
from .tiles import (
    FIT,
    STRUCTURE,
    centred_products,
    corner_indices,
    normal_equations,
    predict_between,
    tile_equations,
    tile_motions,
)
from .tiling import Tiling

SPACINGS = (7.0, 3.0)
"""The pixel size in mm of the coarse and of the fine fit."""

_MOST_TILES = 600
_BEYOND = 8.0  # mm outside the reference that a corner of a tile may come from
_MOST_SLABS = 12
_FEWEST_TILES = 3
_NOISE = 0.008  # of the intensity range: contrast below this does not count
_SLACK = 0.12  # pixels that a tile may depart from the model
_TARGET_REACH = 45.0  # mm around a target that count in full
_FAR_FROM_TARGET = 0.2
_OFF_PLANE = 5.0  # mm that a slice may lie beside a plane of a model that has only planes


class Linearisation(NamedTuple):
    """One slice's log-likelihood around one state, with its tiles' results and prediction. See tiles.py."""

    hessian: Array
    gradient: Array
    tiles: Array
    predicted: Array
    known: Array


class Placement(NamedTuple):
    """Where in the reference a scale's tiles come from, in one state. See tiles.py.

    `known` says for each tile whether its tissue was within the reference's field of view.
    """

    vector: Array
    slab: Slab
    corners: Array
    motions: Array
    known: Array


class Scale:
    """The tiles of a slice at one pixel size, with the reference and the modes around them."""

    def __init__(
        self, plane: Grid, spacing: float, reference: tuple[Array, Grid], basis: Basis, target: Array | None
    ) -> None:
        volume = reference[1]
        spacing = max(spacing, min(volume.spacing))
        self.pixels = plane.coarsened(spacing)
        blur = blur_sigmas(np.divide(plane.shape, self.pixels.shape)) * (0, 1, 1)
        self._taps = [*map(gaussian_taps, plane.shape, self.pixels.shape, blur.tolist())]
        self._slack = _SLACK * spacing
        halves = np.array(volume.size)[:, None] / 2
        self._to_box = (volume.point_to_index[:3] - (halves - 0.5) * [0, 0, 0, 1]) / (
            halves + _BEYOND / np.array(volume.spacing)[:, None]
        )
        """To coordinates that run from -1 to 1 over the reference."""
        self.normal = plane.axes[:, 2] * (volume.plane_axis is None)
        """The unit vector through the plane; zero for a model that has only planes."""

        @lru_cache(_MOST_SLABS)
        def slab(steps: int) -> Slab:
            origin = self.pixels.origin - steps * SLAB_STEP * self.normal
            return Slab(replace(self.pixels, origin=tuple(origin)), spacing, reference, basis)

        self.slab = slab
        whole = Tiling(self.pixels)
        self.tiling = whole.only(
            volume.contains(whole.centres) & (sample(basis.body, basis.grid, whole.centres) > 0.05)
        )
        self._tile_weights = _tile_weights(self.tiling.centres, target)
        if len(self.tiling) > _MOST_TILES:
            best = np.sort(np.argsort(-self._informativeness(basis))[:_MOST_TILES])
            self.tiling, self._tile_weights = self.tiling.only(best), self._tile_weights[best]

    def _informativeness(self, basis: Basis) -> Array:
        """How much each tile would tell, at any depth of breathing."""
        placements = [self.placed(state.vector) for state in basis.depths(np.array([-1.0, 0.0, 1.5]))]
        structures = (self.linearised(None, each, each.vector).tiles[:, STRUCTURE] for each in placements)
        return sum(np.log1p(structure / _NOISE**2) for structure in structures) * self._tile_weights

    def shrunk(self, voxels: Array) -> Array:
        """A [1, j, i] slice on `pixels`."""
        return apply_taps(voxels, *self._taps)

    def tiles_of(self, voxels: Array) -> Array:
        """[pixel, tile] of a [1, j, i] slice, scaled to its range of intensities."""
        tiles = self.shrunk(voxels).take(self.tiling.pixel_indices)
        tiles -= tiles.sum() / tiles.size
        tiles *= 1 / (4 * math.sqrt(np.square(tiles).sum() / tiles.size) + 1e-30)
        return tiles

    def placed(self, vector: Array) -> Placement:
        """Invert the field of a state's vector at the tiles' corners."""
        state, tile_corners = State.of(vector), self.tiling.tile_corners
        slab = self.slab(round(min(max(float(state.drift @ self.normal), -200), 200) / SLAB_STEP))
        sources, _ = invert_points(combine(slab.mean, slab.modes, state), slab.nodes, self.tiling.corners)
        corners = corner_indices(slab.grid.point_to_index, sources, tile_corners)
        motions = tile_motions(slab.modes_by_node, slab.nodes.point_to_index, sources, tile_corners)
        known = np.abs(corner_indices(self._to_box, sources, tile_corners)[:, ::3]).max(axis=(0, 1)) <= 1
        return Placement(vector, slab, corners, motions, known)

    def linearised(self, pixels: Array | None, near: Placement, vector: Array) -> Linearisation:
        """How well the pixels of `tiles_of` match a state's vector, and which way they would move it.

        Each tile is shifted as a whole from its place in a state `near` that. None stands for a slice that looks just
        as the model predicts.
        """
        corners, to_slab = near.corners, near.slab.grid.point_to_index
        if vector is not near.vector:
            shifts = (vector - near.vector).astype(np.float32) @ near.motions.reshape(len(vector), -1)
            corners = corners - (to_slab[:3, :3].astype(np.float32) @ shifts.reshape(3, -1))[:, None]
        rows = predict_between(near.slab.voxels, to_slab, corners)
        products = centred_products(rows, rows[-1] if pixels is None else pixels)
        results, terms = tile_equations(products, self._tile_weights * near.known, _NOISE, self._slack)
        results[:, FIT] /= self._tile_weights  # all tiles have an equal say in which of two fits is the better
        return Linearisation(*normal_equations(terms, near.motions), results, rows[-1], near.known)


class View:
    """The coarse and the fine `Scale` of slices on `plane`, a grid that is one voxel thick along k."""

    def __init__(self, plane: Grid, reference: tuple[Array, Grid], basis: Basis, target: Array | None) -> None:
        volume = reference[1]
        placed = plane if volume.plane_axis is None else _on_nearest_plane(plane, volume, volume.plane_axis)
        coarse, self.fine = (Scale(placed, spacing, reference, basis, target) for spacing in SPACINGS)
        if len(self.fine.tiling) < _FEWEST_TILES:
            raise _missed(plane, volume, "meets too little of the patient in")
        self.plane, self.is_solid = placed, volume.plane_axis is None
        self.usual_fit = self.last_fit = np.inf
        """The log-likelihood that slices here have reached of late, and that of the last one."""
        self.since_search, self.mirrored = 0, False
        self.last_voxels: tuple[float, Array] | None = None
        """The last slice here, with its time."""
        self.usual_similarity = 0.0
        """The similarity of the slices here that were accepted."""
        self.coarse = coarse if len(coarse.tiling) >= _FEWEST_TILES else self.fine

    def note_fit(self, terms: Linearisation, *, searched: bool) -> None:
        reached = float(terms.tiles[:, FIT].sum())
        self.usual_fit = max(reached, 0.97 * self.usual_fit) if np.isfinite(self.usual_fit) else reached or np.inf
        self.last_fit = reached
        self.since_search = 0 if searched else self.since_search + 1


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
