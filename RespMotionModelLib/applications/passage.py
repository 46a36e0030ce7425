"""The box through which a target moves, and its images at and between the frames."""

from collections.abc import Callable

import numpy as np

from ..core.grid import Array, Grid
from ..core.images import thinned
from ..core.kernels.inversion import inverse_field
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import sample
from ..core.motion import Motion
from ..core.progress import Progress, reporting

_MARGIN = 10.0  # mm around the moved points, which stretching or a slide can fill
_NODES = 2.5  # mm between the points at which the motion is inverted
_SWEPT_POINTS = 2000  # of the target, which say how far it moves
_MOST_STEPS = 200  # from one frame to the next


class Passage:
    """`points` fill the target on frame `drawn_on`. `box` is a part of `whole`, which is `lattice` grown to hold it."""

    def __init__(self, motion: Motion, points: Array, drawn_on: int, lattice: Grid) -> None:
        self._is_reference, self._drawn_on = drawn_on == motion.reference_index, drawn_on
        inside = points if self._is_reference else motion[drawn_on].move_points_back(points)
        reached = (lattice.indices_at(deformation.move_points(inside)) for deformation in motion)
        ends = np.round([(indices.min(axis=0), indices.max(axis=0)) for indices in reached], 2)
        start, stop = np.floor(ends.min(axis=(0, 1))), np.ceil(ends.max(axis=(0, 1))) + 1
        first, last = np.minimum(start, 0), np.maximum(stop, lattice.size)
        spare = np.ceil(_MARGIN / np.array(lattice.spacing))
        self.whole = lattice.cropped(first, last)
        self.box = lattice.cropped(np.maximum(start - spare, first), np.minimum(stop + spare, last))
        self.nodes = self.box.coarsened(_NODES)
        self._fields, self._grid = _around(motion, self.box)
        self._points = inside[thinned(np.arange(len(inside)), _SWEPT_POINTS)]

    def back(self, frame: int, onward: float = 0.0) -> Array:
        """At `nodes`, the displacement to the frame that was drawn on: from a frame, or part of the way to the next."""
        if frame == self._drawn_on and not onward:
            return np.zeros((*self.nodes.shape, 3), np.float32)
        here, following = self._fields[frame], self._fields[(frame + 1) % len(self._fields)]
        back = inverse_field(here + np.float32(onward) * (following - here), self._grid, self.nodes)
        if self._is_reference:
            return back
        return back + sample(self._fields[self._drawn_on], self._grid, self.nodes.points() + back)

    def swept(self, moved: Callable[[Array], Array], step: Array, progress: Progress | None) -> Array:
        """The greatest values of `moved(back)` all round the breath, at most `step` voxels apart along i, j and k."""
        places = np.array([sample(field, self._grid, self._points) for field in self._fields])
        travel = np.abs((np.roll(places, -1, axis=0) - places) @ self.box.point_to_index[:3, :3].T) / step
        counts = np.clip(np.ceil(travel.max(axis=(1, 2)) - 0.01), 1, _MOST_STEPS).astype(int)
        states = [(frame, n / count) for frame, count in enumerate(counts) for n in range(count)]
        result = np.full(self.box.shape, -np.inf, np.float32)
        images = map_threaded(lambda state: moved(self.back(*state)), states)
        for image in reporting(images, len(states), progress, "Sweeping the target"):
            np.maximum(result, image, out=result)
        return result


def _around(motion: Motion, box: Grid) -> tuple[Array, Grid]:
    """The fields at the nodes in and next to a box."""
    corners, size = motion.grid.indices_at(box.corners), np.array(motion.grid.size)
    start = np.clip(np.floor(corners.min(axis=0)) - 2, 0, np.maximum(size - 2, 0)).astype(int)
    stop = np.minimum(np.maximum(np.ceil(corners.max(axis=0)) + 3, start + 2), size).astype(int)
    k, j, i = map(slice, start[::-1], stop[::-1])
    return np.ascontiguousarray(motion.fields[:, k, j, i]), motion.grid.cropped(start, stop)
