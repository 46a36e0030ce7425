"""Whether a field follows one target, which a review of the whole body can miss if the target is small."""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.images import thinned
from ..core.kernels.warping import sample
from ..core.motion import Motion
from ..core.shapes import Shape

_AROUND, _POINTS = 3.0, 800  # mm around the target, so that its edge counts; and the points taken in all that
_REACH, _STEP = 16.0, 2.0  # mm, of the search
_GOOD_NCC, _BETTER, _CHANCE = 0.7, 2.0, 0.02  # as for the evidence of a review
_MOST_MISS = 3.0  # mm


def target_misses(motion: Motion, target: Shape) -> Iterator[tuple[int, float]]:
    """Each frame that shows a target of the reference clearly better away from where the field puts it, and the mm."""
    inside = target.points()
    inside = inside[thinned(np.arange(len(inside)), _POINTS)]
    directions = np.random.default_rng(0).normal(size=inside.shape)
    points = inside + _AROUND * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    steps, scan = np.arange(-_REACH, _REACH + 1, _STEP), Grid.of(motion.reference)
    offsets = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    offsets = offsets[np.argsort(lengths := np.linalg.norm(offsets, axis=1))[: np.sum(lengths <= _REACH)]]
    template = _values(motion.reference, points[None])[0]
    for frame in (n for n in range(len(motion)) if n != motion.reference_index):
        moved = motion[frame].move_points(points)
        if scan.contains(moved).all():
            ncc = _values(motion.frames[frame], moved + offsets[:, None]) @ template
            is_clear = ncc.max() > _GOOD_NCC and 1 - ncc[0] > _BETTER * (1 - ncc.max()) + _CHANCE
            if is_clear and (miss := float(np.linalg.norm(offsets[ncc.argmax()]))) > _MOST_MISS:
                yield frame, miss


def _values(image: sitk.Image, points: Array) -> Array:
    """At [row, point], with each row of mean 0 and length 1. Only the box around the points is converted."""
    grid = Grid.of(image)
    middle = grid.indices_at(points[0])
    reach = _REACH * np.abs(grid.point_to_index[:3, :3]).sum(axis=1) + 2
    start = np.clip(middle.min(axis=0) - reach, 0, np.subtract(grid.size, 1)).astype(int)
    stop = np.clip(middle.max(axis=0) + reach, start + 1, grid.size).astype(int)
    voxels = sitk.GetArrayViewFromImage(image)[tuple(map(slice, start[::-1], stop[::-1]))]
    values = sample(voxels, grid.cropped(start, stop), points)
    values -= values.mean(axis=1, keepdims=True)
    return values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-20)
