"""Working through a large volume a few planes at a time.

A piece stays in the processor's cache from one step of the work to the next, and its temporary arrays are small. Fresh
memory for a whole volume takes longer to get than to fill.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import numpy as np
import SimpleITK as sitk

from .grid import Array, Grid
from .images import cast_like
from .kernels.threads import map_threaded

R = TypeVar("R")

_VOXELS = 2**19


def map_pieces(work: Callable[[slice, Grid], R], grid: Grid) -> list[R]:
    """Call `work`, on several threads, with each piece's planes along k and its grid."""
    return list(map_threaded(lambda piece: work(*piece), pieces_of(grid)))


def image_from_pieces(voxels_on: Callable[[Grid], Array], grid: Grid, like: sitk.Image) -> sitk.Image:
    """An image in the pixel type of `like`, from a function that makes the float voxels of any part of its grid."""
    result = np.empty(grid.shape, sitk.GetArrayViewFromImage(like).dtype)

    def fill(planes: slice, piece: Grid) -> None:
        result[planes] = cast_like(voxels_on(piece), like)

    map_pieces(fill, grid)
    return grid.image(result)


@lru_cache(8)
def pieces_of(grid: Grid) -> list[tuple[slice, Grid]]:
    """Each piece's planes along k, and its grid."""
    width, height, depth = grid.size
    step = max(1, _VOXELS // (width * height))
    spans = [(start, min(start + step, depth)) for start in range(0, depth, step)]
    return [(slice(start, stop), grid.cropped((0, 0, start), (width, height, stop))) for start, stop in spans]
