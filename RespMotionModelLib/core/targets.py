"""Targets: points, or labels that each keep their name."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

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

_EMPTY = "The target is empty. Draw it, or choose another."
_MOST_OUTSIDE = 5.0  # mm
_MOST_LABELS = 500
_MOST_MASK_BYTES = 4 * 10**9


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


class _Label(NamedTuple):
    """`places` index the flattened voxels of `grid`."""

    name: str
    value: np.generic
    grid: Grid
    places: Array

    def structure(self) -> Structure:
        indices = np.transpose(np.unravel_index(self.places, self.grid.shape)[::-1])
        return Structure(self.name, self.grid.points_at(indices), self.grid, self.value)

    def mask(self) -> sitk.Image:
        inside = np.zeros(self.grid.count, np.uint8)
        inside[self.places] = 1
        return self.grid.image(inside.reshape(self.grid.shape))


def structures(target: Target, volume: Grid, label: str | int | None = None) -> list[Structure]:
    """Each structure of a target, or just the one that `label` names. Each must reach into the volume."""
    if isinstance(target, sitk.Image | Mapping):
        found = [each.structure() for each in _labels_of(target, label)]
    else:
        found = [Structure("target", as_points(target).reshape(-1, 3))]
        if len(found[0].points) == 0:
            raise RespMotionError(_EMPTY)
        if label is not None and str(label).strip().casefold() != "target":
            raise RespMotionError(f"Found 0 labels called '{label}'. The target holds: target.")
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


def masks_by_name(labels: Labels, label: str | int | None = None) -> dict[str, sitk.Image]:
    """A mask of each label, or just of the one that `label` names."""
    found = _labels_of(labels, label)
    if (size := sum(each.grid.count for each in found)) > _MOST_MASK_BYTES:
        raise RespMotionError(
            f"Masks of all {len(found)} labels would take {size / 1e9:.0f} GB, and the limit is "
            f"{_MOST_MASK_BYTES / 1e9:.0f}. Pick one with label=: {_names(found)}."
        )
    return {each.name: each.mask() for each in found}


def is_layered(labels: Labels) -> bool:
    """Whether it is a segmentation in layers, as Slicer saves one whose segments overlap."""
    return isinstance(labels, sitk.Image) and labels.GetNumberOfComponentsPerPixel() > 1


def one_mask(labels: Labels, label: str | None = None) -> sitk.Image:
    """The label that `label` names, or else all together. A plain mask has no names, and so answers to any."""
    if isinstance(labels, sitk.Image) and not is_layered(labels):
        if label is None:
            return labels
        if not label.strip().isdecimal() and not _segment_names(labels) and len(_labels_in(labels)) == 1:
            return labels
    found = _labels_of(labels, label)
    if not all(each.grid.matches(found[0].grid) for each in found):
        raise RespMotionError(f"The labels lie on different grids. Pick one with --label: {_names(found)}.")
    return found[0]._replace(places=np.concatenate([each.places for each in found])).mask()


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


def _names(found: list[Structure] | list[_Label]) -> str:
    return ", ".join(each.name for each in found[:20]) + ", ..." * (len(found) > 20)


def _labels_of(labels: Labels, label: str | int | None) -> list[_Label]:
    """Those that are not empty, or the one that `label` names."""
    is_image = isinstance(labels, sitk.Image)
    if isinstance(labels, sitk.Image):
        found = _labels_in(labels)
    else:
        found = [each for name, mask in labels.items() for each in _labels_in(mask != 0, name)]
    if not found:
        raise RespMotionError(_EMPTY)
    if label is None:
        return found
    wanted = str(label).strip().casefold()
    picked = [each for each in found if each.name.casefold() == wanted] or [
        each for each in found if is_image and f"{each.value:.0f}" == wanted
    ]
    if len(picked) != 1:
        raise RespMotionError(f"Found {len(picked)} labels called '{label}'. The target holds: {_names(found)}.")
    return picked


def _segment_names(image: sitk.Image) -> dict[tuple[str, str], str]:
    """The names in a `.seg.nrrd` header, by layer and value. Before Slicer 4.11, segment n was 1 in layer n."""
    header = {str(key): str(image.GetMetaData(key)) for key in image.GetMetaDataKeys() if key.startswith("Segment")}
    numbers = [str(found[1]) for key in header if (found := re.fullmatch(r"Segment(\d+)_Name", key))]
    return {
        (header.get(f"Segment{n}_Layer", n), header.get(f"Segment{n}_LabelValue", "1")): header[f"Segment{n}_Name"]
        for n in numbers
    }


def _labels_in(image: sitk.Image, name: str | None = None) -> list[_Label]:
    """Every label of an image. Slicer keeps segments that overlap in layers, which ITK reads as components."""
    grid, names = Grid.of(image), _segment_names(image)
    layers = sitk.GetArrayViewFromImage(image).reshape(grid.count, -1).T
    if len(layers) > 1 and not names:
        raise RespMotionError(f"The label image has {len(layers)} values a voxel. Expected one, or a .seg.nrrd file.")
    found = [(layer, *each) for layer, voxels in enumerate(layers) for each in _places_by_value(voxels)]
    titles = distinct(name or names.get((str(layer), f"{value:.0f}"), f"{value:.0f}") for layer, value, _ in found)
    return [_Label(title, value, grid, places) for title, (_, value, places) in zip(titles, found, strict=True)]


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
