"""One fold of the leave-one-out test: a frame's estimates, and how far they are from the frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..core.deformation import Deformation
from ..core.grid import Array, Grid
from ..core.images import checked_view, thinned
from ..core.kernels.jacobian import jacobian
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import mask_on, warp
from ..core.progress import Progress, reporting
from ..errors import RespMotionError
from ..model.techniques import Training
from ..tracking.planes import Plane
from .checks import mask_noise_limit
from .evidence import Evidence
from .lungs import lung_share
from .measures import Surface, correlations_in_pieces, overlap
from .results import UNCORRECTED, Example
from .review import Reviewer

_MARGIN = 10.0  # mm around the lungs, beyond the farthest that any estimate moves them


class Trial:
    """What every fold shares. Its methods may run on several threads."""

    example: Example

    def __init__(
        self,
        training: Training,
        plane: Plane,
        reviewer: Reviewer,
        masks: Sequence[sitk.Image | None] | None,
        modes: int | None,
    ) -> None:
        self._training, self._motion, self._plane, self._modes = training, training.motion, plane, modes
        self._reviewer, self._masks = reviewer, masks
        self._grid = Grid.of(self._motion.reference)
        reference = checked_view(self._motion.reference)
        self._level = thinned(reference).mean(dtype=float)
        self._reference = np.subtract(reference, self._level, dtype=np.float32)
        self._lungs = self._lungs_of(self._motion.reference_index, self._motion.reference)
        self._lung_corners = None if self._lungs is None else _corners_of(self._lungs, self._grid)
        where = " in the reference" if self._lungs is None else ""
        self.why_no_lungs = f"no lungs could be outlined reliably{where}, and no mask was given"

    def _lungs_of(self, frame: int, image: sitk.Image) -> Array | None:
        if self._masks is not None and (mask := self._masks[frame]) is not None:
            inside = checked_view(mask, f"The mask of frame {frame}") != 0
            return mask_on(inside, Grid.of(mask), self._grid)
        try:
            return lung_share(image)
        except RespMotionError:
            return None

    def _others(self, frame: int) -> list[int]:
        return [other for other in range(len(self._motion)) if other != frame]

    def _estimate(self, name: str, frame: int, image: sitk.Image) -> Deformation:
        if name == UNCORRECTED:
            return Deformation(0 * self._motion.fields[0], self._motion.grid)
        technique = self._training.technique(name, self._others(frame), self._modes)
        return technique.estimate(self._plane.cut(image), self._training.signal[: frame + 1])

    def _carried(self, voxels: Array, deformation: Deformation, target: Grid) -> Array:
        """Voxels of the reference state as they lie in the frame, on a box of their own grid."""
        if not deformation.field.any():
            return voxels[_within(target, self._grid)]
        return warp(voxels, self._grid, target, deformation.inverse.field, deformation.inverse.grid)

    def _correlations(self, image: sitk.Image, deformations: Sequence[Deformation]) -> Array:
        """Of a frame with the reference, as each deformation carries that."""
        frame = checked_view(image)

        def pieces_on(planes: slice, piece: Grid) -> list[Array]:
            carried = (self._carried(self._reference, each, piece) for each in deformations)
            return [np.subtract(frame[planes], self._level, dtype=np.float32), *carried]

        return correlations_in_pieces(pieces_on, self._grid)

    def _field_error(self, deformation: Deformation, frame: int) -> float:
        body = self._training.body
        return float(np.linalg.norm(deformation.field[body] - self._motion.fields[frame][body], axis=-1).mean())

    def _surface_of(self, frame: int, image: sitk.Image, deformations: Sequence[Deformation]) -> Surface | None:
        """The frame's lungs, in a box that also holds the reference's wherever the deformations take them."""
        if self._lung_corners is None or (lungs := self._lungs_of(frame, image)) is None:
            return None
        shifts = np.array([each.field.reshape(-1, 3) for each in deformations]) @ self._grid.point_to_index[:3, :3].T
        margin = np.abs(shifts).max(axis=(0, 1)) + _MARGIN / np.array(self._grid.spacing) + 2
        corners = np.vstack([self._lung_corners - margin, self._lung_corners + margin, _corners_of(lungs, self._grid)])
        start, stop = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0))
        box = self._grid.cropped(np.maximum(start, 0), np.minimum(stop, self._grid.size))
        return Surface(lungs[_within(box, self._grid)], box)

    def _masks_agree(self, frame: int, surface: Surface, evidence: Evidence) -> bool:
        """Whether the two masks outline the same tissue. A user's are taken on trust."""
        pair = (frame, self._motion.reference_index)
        if self._lungs is None or (self._masks is not None and any(self._masks[each] is not None for each in pair)):
            return True
        carried = Surface(evidence.carried(self._lungs, self._grid, surface.grid), surface.grid)
        return carried.distance_to(surface).mean <= mask_noise_limit(self._grid)

    def rows(self, frame: int, names: Sequence[str], evidence: Evidence, *, is_example: bool) -> list[dict[str, Any]]:
        """The measures with no correction, and then with each technique. If `is_example`, the frame is kept as that."""
        image, compared, rows, surfaces = self._motion.frames[frame], (UNCORRECTED, *names), [], []
        deformations = [self._estimate(name, frame, image) for name in compared]
        surface = self._surface_of(frame, image, deformations)
        if surface is not None and not self._masks_agree(frame, surface, evidence):
            surface = None
        for name, deformation, ncc in zip(compared, deformations, self._correlations(image, deformations), strict=True):
            row = {
                "frame": frame,
                "technique": name,
                "ncc": ncc,
                "field_error_mm": self._field_error(deformation, frame),
                **evidence.test(deformation).figures,
                **self._reviewer.landmark_figures(frame, deformation),
            }
            if name != UNCORRECTED:
                row["least_jacobian"] = jacobian(deformation.field, deformation.grid)[self._training.body].min()
            if surface is not None and self._lungs is not None:
                moved = Surface(self._carried(self._lungs, deformation, surface.grid), surface.grid)
                row["dice"] = overlap(moved.inside, surface.inside)
                row["surface_mean_mm"], row["surface_rms_mm"], row["surface_p95_mm"] = moved.distance_to(surface)
                surfaces.append(moved)
            rows.append(row)
        if is_example:
            distances = None if surface is None else _distances(surface, surfaces)
            self.example = Example(frame, image, deformations[-1], distances)
        return rows

    def scan(self, frames: list[int], count: int, progress: Progress | None) -> dict[str, Array]:
        """Image-driven PCA with the navigator at up to `count` positions, and at the chosen one."""
        useful = np.flatnonzero(self._plane.scores >= 0.4 * self._plane.scores.max())
        indices = np.union1d(useful[np.linspace(0, len(useful) - 1, count).astype(int)], [self._plane.index])

        def errors(frame: int) -> list[float]:
            model, image = self._training.model(self._others(frame), self._modes), self._motion.frames[frame]
            found = []
            for index in indices:
                try:
                    found.append(
                        self._field_error(model.tracker().update(self._plane.cut(image, index)).deformation, frame)
                    )
                except RespMotionError:  # the slice meets too little of the patient
                    found.append(np.nan)
            return found

        means = np.mean(
            list(reporting(map_threaded(errors, frames), len(frames), progress, "Comparing positions")), axis=0
        )
        return {
            "position_mm": self._plane.positions[indices],
            "score": self._plane.scores[indices],
            "field_error_mm": means,
        }


def _distances(surface: Surface, moved: Sequence[Surface]) -> tuple[Array, Array, Array]:
    """Points of a surface, and their distances from the first and the last of the moved ones."""
    points = surface.points[thinned(np.arange(len(surface.points)), 40_000)]
    return points, moved[0].distances(points), moved[-1].distances(points)


def _corners_of(share: Array, grid: Grid) -> Array:
    """The (i, j, k) at which a box starts and stops that holds a mask and its surface. An empty one gets the grid's."""
    rows, planes = share.max(axis=0) > 0.5, share.max(axis=(1, 2)) > 0.5
    if not planes.any():
        return np.array([(0, 0, 0), grid.size])
    return np.transpose([np.flatnonzero(each)[[0, -1]] + (-1, 2) for each in (rows.any(0), rows.any(1), planes)])


def _within(box: Grid, grid: Grid) -> tuple[slice, ...]:
    """The part of an array on `grid` that a box of it covers."""
    start = np.round(grid.indices_at(box.origin)).astype(int)[::-1]
    return tuple(map(slice, start, start + box.shape))
