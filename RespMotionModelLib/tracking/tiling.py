"""Where the tiles of a slice lie."""

from functools import cached_property

import numpy as np

from ..core.grid import Array, Grid
from .tiles import SIDE


class Tiling:
    """Tiles at (row, column) `places` of a slice, by default all. Neighbours share their corners."""

    def __init__(self, pixels: Grid, places: Array | None = None) -> None:
        width, height, _ = pixels.size
        self._pixels, self._shape = pixels, (height // SIDE, width // SIDE)
        self._places = np.argwhere(np.ones(self._shape)) if places is None else places
        margin, stride = np.array([height % SIDE // 2, width % SIDE // 2]), width // SIDE + 1
        own_pixels = SIDE * self._places[:, None] + margin + np.argwhere(np.ones((SIDE, SIDE)))
        self.pixel_indices = np.ascontiguousarray((own_pixels @ [width, 1]).T)
        """[pixel, tile], into the flat slice."""
        numbers = (self._places @ [stride, 1])[:, None] + [0, 1, stride, stride + 1]
        shared, ends = np.unique(numbers, return_inverse=True)
        rows, columns = SIDE * np.array(np.divmod(shared, stride)) + margin[:, None] - 0.5
        self.corners = pixels.points_at(np.stack([columns, rows, 0 * rows], axis=-1))
        self.tile_corners = ends.reshape(-1, 4)
        """[tile, 4], into `corners`."""
        self.centres = self.corners[self.tile_corners].mean(axis=1)

    def __len__(self) -> int:
        return len(self._places)

    def only(self, tiles: Array) -> "Tiling":
        return Tiling(self._pixels, self._places[tiles])

    @cached_property
    def neighbours(self) -> Array:
        """[2, pair]: the tiles that share an edge."""
        lookup, tiles = np.full(np.add(self._shape, 1), -1), np.arange(len(self))
        lookup[tuple(self._places.T)] = tiles
        pairs = np.vstack([np.c_[tiles, lookup[tuple((self._places + step).T)]] for step in ([0, 1], [1, 0])])
        return np.ascontiguousarray(pairs[pairs[:, 1] >= 0].T)
