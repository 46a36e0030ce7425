"""The levels of the pyramid: all that depends on the reference alone, and is shared by every frame."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import intensity_range, thinned
from ..core.kernels.filters import Taps, apply_taps, shrink, smooth, tent_taps
from ..core.kernels.warping import resample
from ..errors import RespMotionError
from .settings import Settings, at_level
from .springs import edge_links

_MOST_VOXELS = 100_000_000  # on the finest level
_FAINTEST = 20  # per cent of the body, whose local spread is taken for noise
_ROW_MULTIPLE = 8  # spans of whole vectors leave no slow remainder


def level_spacings(grid: Grid, settings: Settings) -> list[float]:
    """Each level's voxel size in mm, finest first."""
    choices = np.maximum(np.linspace(*settings.finest, 14), min(grid.spacing))
    finest = next((size for size in choices if grid.coarsened(size).count <= settings.voxel_budget), choices[-1])
    if (count := grid.coarsened(finest).count) > _MOST_VOXELS:
        raise RespMotionError(
            f"At {finest:g} mm the frames have {count:,} voxels, and the limit is {_MOST_VOXELS:,}. "
            "Make the finest level coarser, or crop the frames."
        )
    coarsest = max(settings.coarsest, finest)
    steps = round(np.log(coarsest / finest) / np.log(settings.ratio))
    return np.geomspace(finest, coarsest, steps + 1).tolist()


def shrunk(voxels: Array, grids: list[Grid]) -> Iterator[Array]:
    """The image on each level's grid, finest first, with its usual range of intensities scaled to 0 to 1."""
    voxels = shrink(voxels, grids[0].shape)
    low, high = intensity_range(voxels)
    voxels -= np.float32(low)
    voxels *= np.float32(1 / max(high - low, 1e-30))
    yield voxels
    for grid in grids[1:]:
        voxels = shrink(voxels, grid.shape)
        yield voxels


class Level:
    """The reference at one voxel size, and the nodes that carry the field there. Separate planes lie along k.

    `region` marks the voxels that count, on its own grid.
    """

    def __init__(
        self, voxels: Array, grid: Grid, spacing: float, region: tuple[Array, Grid], *, planar: bool, settings: Settings
    ) -> None:
        self.grid, self.spacing, self.settings = grid, spacing, settings
        self.free = np.array([not planar, True, True])
        """Along which of k, j and i the tissue is followed."""
        self.per_mm = (self.free / np.array(grid.spacing[::-1])).astype(np.float32)
        detail, self._spread = self.normalised(voxels)
        self.reference = np.pad(detail, 1, mode="edge")
        self.mask = self._mask(*region)
        self.spans = _spans(self.mask > 0)

        self.nodes = self._nodes()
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
        self.links = edge_links(apply_taps(voxels, *at_nodes), self.free, settings)

    @cached_property
    def node_mask(self) -> Array:
        """The share of the voxels around each node that count."""
        return apply_taps(self.mask, *self.to_nodes)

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

    def _nodes(self) -> Grid:
        """Nodes from edge to edge of the image, or on each separate plane."""
        grid, free = self.grid, self.free[::-1]
        wanted = np.maximum(self.settings.voxels_a_cell * self.spacing, grid.spacing)
        cells = np.where(free, np.maximum(np.round(grid.extent / wanted), 3), grid.size)
        return Grid(tuple(cells + free), tuple(grid.extent / cells), tuple(grid.points_at(-0.5 * free)), grid.direction)


def _spans(wanted: Array) -> Array:
    """[k, j, 2]: the first voxel and the length of the part of each row that holds all that is wanted."""
    width = wanted.shape[2]
    first, beyond = wanted.argmax(axis=2), width - wanted[..., ::-1].argmax(axis=2)
    length = np.minimum(-((first - beyond) // _ROW_MULTIPLE) * _ROW_MULTIPLE, width) * wanted.any(axis=2)
    return np.stack([np.minimum(first, width - length), length], axis=-1).astype(np.int64)
