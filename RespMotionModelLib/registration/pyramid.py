"""The levels of the pyramid: all that depends on the reference alone, and is shared by every frame."""

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import intensity_range, thinned
from ..core.kernels.filters import Taps, apply_taps, shrink, smooth, tent_taps
from ..core.kernels.warping import resample
from ..errors import RespMotionError
from .lung_rim import LungRim
from .settings import Settings, at_level
from .springs import edge_links
from .wall import Wall, upright_axis

_MOST_VOXELS = 100_000_000  # on the finest level
_THIN = 3.2  # mm; thicker slices blur the lung's vessels
_WORTH_A_LEVEL = 1.5  # times the voxels
_FAINTEST = 20  # per cent of the body, whose local spread is taken for noise
_ROW_MULTIPLE = 8  # spans of whole vectors leave no slow remainder


class Sizes(NamedTuple):
    """A level's voxel size and the distances between its nodes along i, j and k, in mm, and its stiffness."""

    voxel: float
    cell: Array
    stiffness: float


def level_sizes(grid: Grid, settings: Settings) -> list[Sizes]:
    """Finest first. Thin slices, as of CT, get a level of detail beyond the budget, with no more nodes."""
    choices = np.maximum(np.linspace(*settings.finest, 14), min(grid.spacing))
    finest = next((size for size in choices if grid.coarsened(size).count <= settings.voxel_budget), choices[-1])
    if (count := grid.coarsened(finest).count) > _MOST_VOXELS:
        raise RespMotionError(
            f"At {finest:g} mm the frames have {count:,} voxels, and the limit is {_MOST_VOXELS:,}. "
            "Make the finest level coarser, or crop the frames."
        )
    coarsest = max(settings.coarsest, finest)
    steps = round(np.log(coarsest / finest) / np.log(settings.ratio))
    cell = _cell(grid, finest, settings)
    sizes = [
        Sizes(size, cell * size / finest, at_level(settings.stiffness, size))
        for size in np.geomspace(finest, coarsest, steps + 1).tolist()
    ]
    gains = settings.detail and _WORTH_A_LEVEL * count < grid.coarsened(settings.detail).count <= _MOST_VOXELS
    if gains and max(grid.spacing) <= _THIN:
        sizes.insert(0, Sizes(settings.detail, cell, settings.detail_stiffness * sizes[0].stiffness))
    return sizes


def within_longest_cell(sizes: Sizes, grid: Grid, settings: Settings) -> Sizes:
    """The finest level's sizes, with cells that fill `grid` and are no longer than the settings allow."""
    longest = min(settings.longest_cell, settings.last_aspect * sizes.cell.min())
    return sizes._replace(cell=np.minimum(sizes.cell, grid.extent / np.ceil(grid.extent / longest)))


def _cell(grid: Grid, voxel: float, settings: Settings) -> Array:
    """Narrow, since organs slide along upright walls, and tall to save nodes; less so the more the grid is tilted."""
    up, width = 2 - upright_axis(grid), settings.cell_width * voxel
    upright = abs(grid.axes[2, up])
    aspect = min(settings.cell_aspect, settings.tallest_cell / width, upright / np.sqrt(max(1 - upright**2, 1e-9)))
    return width * np.where(np.arange(3) == up, max(aspect, 1), 1)


def scaled(voxels: Array, grid: Grid) -> Array:
    """The image on the finest level's grid, with its usual range of intensities scaled to 0 to 1."""
    voxels = shrink(voxels, grid.shape)
    low, high = intensity_range(voxels)
    voxels -= np.float32(low)
    voxels *= np.float32(1 / max(high - low, 1e-30))
    return voxels


def shrunk(finest: Array, grids: list[Grid]) -> list[Array]:
    """The image on each level's grid, finest first."""
    return list(accumulate((grid.shape for grid in grids[1:]), shrink, initial=finest))


class Level:
    """The reference at one voxel size, and the nodes that carry the field there. Separate planes lie along k.

    `region` marks the voxels that count, and `skin` gives their depth in mm, each on its own grid.
    """

    def __init__(
        self,
        voxels: Array,
        grid: Grid,
        sizes: Sizes,
        region: tuple[Array, Grid],
        skin: tuple[Array, Grid],
        *,
        planar: bool,
        settings: Settings,
    ) -> None:
        self.grid, self.spacing, self.settings = grid, sizes.voxel, settings
        self.stiffness = sizes.stiffness
        self.free = np.array([not planar, True, True])
        """Along which of k, j and i the tissue is followed."""
        self.per_mm = (self.free / np.array(grid.spacing[::-1])).astype(np.float32)
        detail, self._spread = self.normalised(voxels)
        self.reference = np.pad(detail, 1, mode="edge")
        self.mask = self._mask(*region)
        self.spans = _spans(self.mask > 0)

        self.nodes = self._nodes(sizes.cell)
        self.cell = np.array(self.nodes.spacing[::-1], np.float32)
        voxels_a_cell = self.cell / np.array(grid.spacing[::-1])
        self.mean_scale = float(1 / (voxels_a_cell[0] * voxels_a_cell[1]))
        first_node = -0.5 * self.free
        axes = list(zip(grid.shape, self.nodes.shape, first_node, voxels_a_cell, strict=True))
        self.to_voxels = tuple(tent_taps(nodes, (np.arange(size) - first) / step) for size, nodes, first, step in axes)
        self.to_nodes = tuple(
            tent_taps(size, first + step * np.arange(nodes), step) for size, nodes, first, step in axes
        )
        at_nodes = [tent_taps(size, first + step * np.arange(nodes)) for size, nodes, first, step in axes]
        brightness = apply_taps(voxels, *at_nodes)
        self.node_mask = apply_taps(self.mask, *self.to_nodes)
        """The share of the voxels around each node that count."""
        self.links = edge_links(brightness, self.cell, self.free, settings)
        self.wall = Wall(skin, self.nodes, self.node_mask > 0, sizes.voxel, settings)
        self.inner_links = self.links.strength * (self.wall.beneath > 0.5)
        self.rim = LungRim(brightness, self.cell, self.free, self.wall, settings)

    def taps_from(self, other: "Level") -> list[Taps]:
        """The filters that interpolate a field of another level at this one's nodes."""
        sizes = zip(other.nodes.shape, self.nodes.shape, strict=True)
        return [tent_taps(old, np.linspace(0, old - 1, new)) for old, new in sizes]

    def average_with(self, aligned: Iterable[tuple[Array, Array]]) -> None:
        """Average these frames, each given as residuals and their weights, into the faint parts of the reference.

        Where its own detail stands clear of the noise, their registration's errors would cost more than they bring.
        """
        total, weights = np.zeros_like(self.mask), np.ones_like(self.mask)
        for residual, weight in aligned:
            total += weight * residual
            weights += weight
        noise = np.percentile(thinned(self._spread[self.mask > 0]), _FAINTEST)
        faint = np.minimum(np.square(np.float32(self.settings.faint * noise) / self._spread), 1)
        self.reference[1:-1, 1:-1, 1:-1] += faint * total / weights

    def normalised(self, voxels: Array) -> tuple[Array, Array]:
        """(I - local mean) / local spread, and that spread. Squared differences of the first act as local NCC."""
        sigmas = at_level(self.settings.window, self.spacing) * self.per_mm
        half = tuple(np.where(sigmas > 1.2, np.ceil(np.divide(voxels.shape, 2)), voxels.shape).astype(int).tolist())
        detail = voxels - smooth(smooth(voxels, 0.9 * sigmas, half), 0, voxels.shape)
        spread = np.sqrt(smooth(detail * detail, 0.9 * sigmas, half) + np.float32(self.settings.floor**2))
        spread = smooth(spread, 0, voxels.shape)
        detail /= spread
        return detail, spread

    def _mask(self, region: Array, region_grid: Grid) -> Array:
        """1 in the region and for a voxel or so around it, and 0 elsewhere."""
        coarse = region_grid.coarsened(self.spacing)
        return (resample(shrink(region, coarse.shape), coarse, self.grid) > 0.02).astype(np.float32)

    def _nodes(self, cell: Array) -> Grid:
        """Nodes from edge to edge of the image, or on each separate plane."""
        grid, free = self.grid, self.free[::-1]
        wanted = np.maximum(cell, grid.spacing)
        cells = np.where(free, np.maximum(np.round(grid.extent / wanted), 3), grid.size)
        return Grid(tuple(cells + free), tuple(grid.extent / cells), tuple(grid.points_at(-0.5 * free)), grid.direction)


def _spans(wanted: Array) -> Array:
    """[k, j, 2]: the first voxel and the length of the part of each row that holds all that is wanted."""
    width = wanted.shape[2]
    first, beyond = wanted.argmax(axis=2), width - wanted[..., ::-1].argmax(axis=2)
    length = np.minimum(-((first - beyond) // _ROW_MULTIPLE) * _ROW_MULTIPLE, width) * wanted.any(axis=2)
    return np.stack([np.minimum(first, width - length), length], axis=-1).astype(np.int64)
