"""Whether the frames of a series show one place, and can be registered, or many, and must be fitted."""

from collections.abc import Iterable
from itertools import islice

from .grid import Grid
from .series import Series, scattered

_FEWEST_PLACES = 4
_SAMPLED = 8  # frames; if these show one place, the rest are not loaded
_PARALLEL = 0.995  # cosine


def is_unsorted(series: Series) -> bool:
    """Whether the frames are slices or slabs at four or more places."""
    sample = series.select(scattered(len(series), _SAMPLED))
    return _has_places(sample, 2) and _has_places(series, _FEWEST_PLACES)


def _has_places(series: Series, count: int) -> bool:
    return len(list(islice(_places(map(Grid.of, series)), count))) == count


def _places(grids: Iterable[Grid]) -> Iterable[Grid]:
    found: list[Grid] = []
    for grid in grids:
        if not any(_is_one_place(grid, other) for other in found):
            found.append(grid)
            yield grid


def _is_one_place(first: Grid, second: Grid) -> bool:
    """Either holds the other's middle within its thickness; and single slices are parallel too."""
    pair = first, second
    normals = [grid.axes[:, grid.slice_axis] for grid in pair]
    if max(min(grid.size) for grid in pair) == 1 and abs(normals[0] @ normals[1]) < _PARALLEL:
        return False
    return any(
        abs((first.centre - second.centre) @ normal) < grid.extent[grid.slice_axis] / 2
        for grid, normal in zip(pair, normals, strict=True)
    )
