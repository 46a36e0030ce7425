"""Targets: points, or labels that each keep their name."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..errors import RespMotionError
from ..options import RegisterOptions
from .grid import Array, Grid, as_points
from .images import thinned
from .series import checked_frame

Labels: TypeAlias = sitk.Image | Mapping[str, sitk.Image]
"""A label image, whose labels go by their names in a `.seg.nrrd` file or else by their values; or masks by name."""

Target: TypeAlias = ArrayLike | Labels
"""A point, points, or labels."""

_MOST_OUTSIDE = 5.0  # mm
_MOST_LABELS = 500


@dataclass(frozen=True, eq=False)
class Structure:
    """One target. A label's `points` are its voxels' centres on `grid`, and `value` is what those voxels hold."""

    name: str
    points: Array
    grid: Grid | None = None
    value: np.generic = np.uint8(1)  # noqa: RUF009 (it cannot change)

    def sample(self, count: int = 200) -> Array:
        """About `count` of the points, or all if those are fewer."""
        return self.points[thinned(np.arange(len(self.points)), count)]


def structures(target: Target, volume: Grid, label: str | int | None = None) -> list[Structure]:
    """Each structure of a target, or just the one that `label` names. Each must reach into the volume."""
    if isinstance(target, sitk.Image):
        found = _labels_in(target)
    elif isinstance(target, Mapping):
        found = [each for name, mask in target.items() for each in _labels_in(mask != 0, name)]
    else:
        found = [Structure("target", as_points(target).reshape(-1, 3))]
    if not found or len(found[0].points) == 0:
        raise RespMotionError("The target is empty. Draw it, or choose another.")
    if label is not None:
        names, wanted = _names(found), str(label).strip().casefold()
        found = [each for each in found if each.name.casefold() == wanted] or [
            each for each in found if isinstance(target, sitk.Image) and f"{each.value:.0f}" == wanted
        ]
        if len(found) != 1:
            raise RespMotionError(f"Found {len(found)} labels called '{label}'. The target holds: {names}.")
    for each in found:
        if volume.distance_outside(each.sample(50_000)).min() > _MOST_OUTSIDE:
            raise RespMotionError(
                f"The target '{each.name}' is outside the frames ({volume}). Expected LPS mm, in their frame of "
                "reference."
            )
    return found


def one_structure(target: Target, volume: Grid, label: str | int | None = None) -> Structure:
    """The structure of a job that follows only one."""
    found = structures(target, volume, label)
    if len(found) > 1:
        raise RespMotionError(
            f"The target holds {len(found)} labels: {_names(found)}. "
            "Pick one with --label, label=, or Label in the panel."
        )
    return found[0]


def drawn_frame(drawn_on: int | None, registration: RegisterOptions, reference: int, count: int) -> int:
    """The frame that a target was drawn on. It is taken for the reference only if the user chose that reference."""
    if drawn_on is None and registration.reference is None:
        raise RespMotionError(
            "Say which frame the target was drawn on, with --drawn-on N, drawn_on=N, or Drawn on in the panel. "
            f"The reference is frame {reference}, but nothing shows that you chose it."
        )
    return reference if drawn_on is None else checked_frame(drawn_on, count, "frame that the target was drawn on")


def distinct(names: Iterable[str]) -> Iterator[str]:
    """The names, with a number after each that repeats an earlier one in any letter case."""
    used = set()
    for name in names:
        options = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
        fresh = next(each for each in options if each.casefold() not in used)
        used.add(fresh.casefold())
        yield fresh


def _names(found: list[Structure]) -> str:
    return ", ".join(each.name for each in found[:20]) + ", ..." * (len(found) > 20)


def _labels_in(image: sitk.Image, name: str | None = None) -> list[Structure]:
    """Every label of an image. Slicer keeps segments that overlap in layers, which ITK reads as components."""
    grid, header = Grid.of(image), {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    segments = [key.removesuffix("Name") for key in header if key.startswith("Segment") and key.endswith("_Name")]
    names = {(header.get(f"{key}Layer"), header.get(f"{key}LabelValue")): header[f"{key}Name"] for key in segments}
    layers = sitk.GetArrayViewFromImage(image).reshape(grid.count, -1).T
    if len(layers) > 1 and not names:
        raise RespMotionError(f"The label image has {len(layers)} values a voxel. Expected one, or a .seg.nrrd file.")
    found = [(layer, *each) for layer, voxels in enumerate(layers) for each in _places_by_value(voxels)]
    titles = distinct(name or names.get((str(layer), f"{value:.0f}"), f"{value:.0f}") for layer, value, _ in found)
    return [
        Structure(title, grid.points_at(np.transpose(np.unravel_index(places, grid.shape)[::-1])), grid, value)
        for title, (_, value, places) in zip(titles, found, strict=True)
    ]


def _places_by_value(flat: Array) -> Iterator[tuple[np.generic, Array]]:
    """Each value but 0, with the indices that hold it."""
    places = np.flatnonzero(flat != 0)
    values = flat[places]
    if len(np.unique(thinned(values))) > _MOST_LABELS or not np.array_equal(values, np.round(values)):
        raise RespMotionError(
            f"The label image holds fractions, or more than {_MOST_LABELS} values. Expected a whole number for each "
            "label: threshold it first."
        )
    order = np.argsort(values, kind="stable")
    for group in np.split(places[order], np.flatnonzero(np.diff(values[order])) + 1) if len(places) else []:
        yield flat[group[0]], group
