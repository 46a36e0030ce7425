"""Slices cut into the tracker's tiles, a few thousand at a time, with where the tissue of each comes from."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import scipy

from ..core.grid import Array, Grid
from ..core.kernels.filters import smooth
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import sample
from ..tracking.tiles import PIXELS, SIDE, predict
from ..tracking.tiling import Tiling
from .acquisition import Acquisition
from .spreading import gather_tiles, spread_tiles

T = TypeVar("T")

_TILES_A_PATCH = 4000
_LANES = 4  # each sums its patches by itself, so that no result depends on the number of threads
_DAMPING = 0.8  # of each step towards a source, since plain steps swing where tissue stretches


class Modes(NamedTuple):
    """u = weights @ fields. `fields` is [k, j, i, mode, component], in mm for each standard deviation of a weight."""

    fields: Array
    nodes: Grid


class Cut(NamedTuple):
    """How one slice geometry is cut: its pixels at this scale, and the tiles that are used."""

    pixels: Grid
    tiling: Tiling
    indices: Array
    """[pixel, tile], into the flat slice."""

    @staticmethod
    def of(plane: Grid, pixel: float, body: tuple[Array, Grid] | None, box: Grid | None) -> "Cut":
        """The tiles cover every pixel, or those of the `body`, and may reach a little beyond. A `box` limits them."""
        pixels = plane.coarsened(pixel)
        width, height, _ = pixels.size
        padded = width + -width % SIDE, height + -height % SIDE, 1
        tiling = Tiling(pixels.cropped((0, 0, 0), padded))
        tiling = tiling.only(sample(*body, tiling.centres) > 0.3) if body else tiling
        tiling = tiling.only(box.contains(tiling.centres)) if box else tiling
        rows, columns = np.divmod(tiling.pixel_indices, padded[0])
        return Cut(
            pixels, tiling, (np.minimum(rows, height - 1) * width + np.minimum(columns, width - 1)).astype(np.int32)
        )


class Patch:
    """The tiles of some slices. `slices` names each tile's slice, and `sources` are its corners in the reference."""

    def __init__(self, acquisition: Acquisition, cuts: Sequence[tuple[int, Cut]]) -> None:
        self._acquisition, self._cuts = acquisition, cuts
        numbers, tilings = np.array([number for number, _ in cuts]), [cut.tiling for _, cut in cuts]
        counts = np.array([len(tiling.corners) for tiling in tilings])
        self.corners = np.vstack([tiling.corners for tiling in tilings])
        self.tile_corners = np.vstack(
            [t.tile_corners + first for t, first in zip(tilings, np.cumsum(counts) - counts, strict=True)]
        )
        self.sources, self._corner_slices = self.corners.copy(), numbers.repeat(counts)
        self.slices = self._corner_slices[self.tile_corners[:, 0]]
        self._thickness = np.array([acquisition.planes[n].index_to_point[:3, 2] for n in numbers])
        self._counts = counts

    def __len__(self) -> int:
        return len(self.tile_corners)

    def pixels(self, blur: float = 0.0) -> Array:
        """[pixel, tile], after a Gaussian of `blur` pixels of this scale."""
        parts = []
        for number, cut in self._cuts:
            grid = cut.pixels
            ratios = np.divide(self._acquisition.planes[number].shape, grid.shape)
            voxels = smooth(self._acquisition.pixels(number), blur * ratios * (0, 1, 1), grid.shape)
            parts.append(voxels.take(cut.indices))
        return np.hstack(parts)

    @cached_property
    def corners_to_tiles(self) -> "scipy.sparse.csr_matrix":
        """A tile moves by the mean of its corners. Taking its centre would make the finest ripples of a mode swing."""
        quarters = np.full(self.tile_corners.size, 0.25, np.float32)
        rows = quarters, self.tile_corners.ravel(), 4 * np.arange(len(self) + 1)
        return scipy.sparse.csr_matrix(rows, (len(self), len(self.corners)))

    def follow(self, modes: Modes, weights: Array, steps: int) -> None:
        """Solve source + u(source) = corner, from the last sources. `weights` is [slice, mode]."""
        own = weights[self._corner_slices, None].astype(np.float32)
        for _ in range(steps):
            moves = (own @ sample(modes.fields, modes.nodes, self.sources))[:, 0]
            self.sources += _DAMPING * (self.corners - moves - self.sources)

    def at_tiles(self, fields: Array, nodes: Grid) -> Array:
        """[..., tile]: the values of [k, j, i, ...] fields."""
        values = self.corners_to_tiles @ sample(fields, nodes, self.sources).reshape(len(self.sources), -1)
        return np.ascontiguousarray(values.T).reshape(*fields.shape[3:], -1)

    def layers(self, volume: Grid, apart: float) -> list[Array]:
        """The sources at even depths within the slices' thickness, about `apart` voxels from each other."""
        count = max(round(np.linalg.norm(self._thickness / volume.spacing, axis=1).max() / apart), 1)
        if count == 1:
            return [self.sources]
        across = self._thickness.repeat(self._counts, axis=0)
        return [self.sources + ((layer + 0.5) / count - 0.5) * across for layer in range(count)]

    def predicted_rows(self, voxels: Array, volume: Grid, apart: float) -> Array:
        """The rows of `predict`, through the slices' thickness."""
        first, *others = layers = self.layers(volume, apart)
        rows = predict(voxels, volume.point_to_index, first, self.tile_corners)
        for layer in others:
            rows += predict(voxels, volume.point_to_index, layer, self.tile_corners)
        return rows / np.float32(len(layers)) if others else rows

    def gathered(self, voxels: Array, volume: Grid, apart: float) -> Array:
        """[pixel, tile]: what the slices would show of this volume."""
        values, layers = np.zeros((PIXELS, len(self)), np.float32), self.layers(volume, apart)
        for layer in layers:
            gather_tiles(voxels, volume.point_to_index, layer, self.tile_corners, values)
        return values / np.float32(len(layers))

    def spread(self, values: Array, sums: Array, volume: Grid, apart: float) -> None:
        """The transpose of `gathered`, for [channel, pixel, tile]."""
        layers = self.layers(volume, apart)
        shares = np.ascontiguousarray(values / np.float32(len(layers)), np.float32)
        for layer in layers:
            spread_tiles(sums, volume.point_to_index, layer, self.tile_corners, shares)


def patches_of(acquisition: Acquisition, pixel: float, body: tuple[Array, Grid] | None = None) -> list[Patch]:
    """All slices at a pixel size in mm: the tiles in the `body`, or else all."""
    axis, box, cuts = acquisition.stacked_axis, acquisition.box(pixel), {}
    for plane in set(acquisition.planes):
        is_navigator = axis is not None and plane.axis_along(np.eye(3)[axis]) != 2  # it reaches beyond the stack
        cuts[plane] = Cut.of(plane, pixel, body, box if is_navigator else None)

    def groups() -> Iterator[list[tuple[int, Cut]]]:
        group, count = list[tuple[int, Cut]](), 0
        for number in np.argsort(acquisition.positions, kind="stable").tolist():  # so that a patch stays in the cache
            if tiles := len((cut := cuts[acquisition.planes[number]]).tiling):
                group, count = [*group, (number, cut)], count + tiles
            if count >= _TILES_A_PATCH:
                yield group
                group, count = [], 0
        yield from [group] * bool(group)

    return [Patch(acquisition, group) for group in groups()]


def summed(add: Callable[[T, Array], None], items: Sequence[T], shape: tuple[int, ...]) -> Array:
    """The total that `add(item, sums)` builds up over the items."""

    def lane(first: int) -> Array:
        sums = np.zeros(shape, np.float32)
        for item in items[first::_LANES]:
            add(item, sums)
        return sums

    lanes = map_threaded(lane, range(_LANES))
    total = next(lanes)
    for sums in lanes:
        total += sums
    return total
