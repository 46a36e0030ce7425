"""Which slices share an orientation or a position, to within what files round them by."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from ...core.grid import Array
from ...core.stacks import SAME_PLACE
from .slices import Slice

T = TypeVar("T")

_SAME_SHAPE = 1e-3  # of a direction cosine, and of a pixel in mm


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


class Places:
    """`shape` and `place` number each slice: alike where the pixels' layout, or the position too, is alike."""

    def __init__(self, slices: Sequence[Slice]) -> None:
        alike = grouped(slices, lambda image: image.geometry)
        grids = [images[0].grid for images in alike]
        shapes = _numbered(np.array([[*grid.size, *grid.spacing[:2], *grid.direction] for grid in grids]), _SAME_SHAPE)
        places = _numbered(np.c_[shapes, [grid.origin for grid in grids]], SAME_PLACE)
        self.shape, self.place = (
            {
                image: number for images, number in zip(alike, numbers.tolist(), strict=True) for image in images
            }.__getitem__
            for numbers in (shapes, places)
        )

    def of(self, slices: Iterable[Slice]) -> list[list[Slice]]:
        """The slices at each position."""
        return grouped(slices, self.place)


def _numbered(rows: Array, tolerance: float) -> Array:
    """Rows share a number unless a gap over the tolerance parts them in a column. Rounding would part close ones."""
    order, clusters = np.argsort(rows, axis=0), np.empty(rows.shape, int)
    gaps = np.diff(np.take_along_axis(rows, order, axis=0), axis=0, prepend=-np.inf)
    np.put_along_axis(clusters, order, np.cumsum(gaps > tolerance, axis=0), axis=0)
    return np.unique(clusters, axis=0, return_inverse=True)[1].ravel()
