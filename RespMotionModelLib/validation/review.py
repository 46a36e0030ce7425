"""The review of a registration, by evidence that the registration did not optimise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.deformation import Deformation
from ..core.grid import Array, Grid, as_points
from ..core.images import checked_view
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import mask_on, warp
from ..core.motion import Motion
from ..core.progress import Progress, report, reporting
from ..core.series import frame_view
from ..errors import RespMotionError
from .checks import FIGURES, Check, Checklist, too_small_for_dice
from .evidence import Evidence, Examiner
from .measures import Surface, landmark_error, overlap

Masks = Sequence[sitk.Image | None] | None
Landmarks = Sequence[ArrayLike | None] | None

COLUMNS = (
    "frame",
    "features",
    *(prefix + key for key in FIGURES for prefix in ("", "uncorrected_")),
    "least_smoothed_jacobian",
)
_PLACE = ("worst_l_mm", "worst_p_mm", "worst_s_mm")
_MASK_MARGIN = 3  # voxels


@dataclass(frozen=True, eq=False)
class WorstCase:
    """The frame that is farthest over a limit, or nearest to one, and the place where its field is most in doubt.

    Attributes:
        frame: Its index.
        point: That place in the reference, as (3,) in LPS mm.
        distance: How many mm the field is from the evidence there: a matched feature, or the reverse registration.
    """

    frame: int
    point: Array
    distance: float


@dataclass(frozen=True, eq=False)
class RegistrationReview:
    """The result of `review_registration`.

    Attributes:
        checks: Each limit, with the worst frame's figure and the verdict.
        worst: The worst frame, and the worst place in it.
        motion: The motion that was reviewed.
    """

    checks: list[Check]
    worst: WorstCase
    motion: Motion
    _table: dict[str, Array]

    @property
    def passed(self) -> bool:
        """Whether no check fails, and those that need only the images pass in every frame."""
        return not any(check.objects for check in self.checks)

    def table(self) -> dict[str, Array]:
        """Columns by name, with a row for each frame. A figure that could not be taken is NaN.

        They are "frame", "passed" and the number of matched "features"; "feature_error_mm", "inverse_consistency_mm",
        "regional_error_mm", "worst_features_mm", "unmatched_percent", "landmark_error_mm", "surface_mean_mm" and
        "dice", each followed by its "uncorrected_..." value; "least_smoothed_jacobian"; and the frame's worst place in
        the reference, as "worst_l_mm", "worst_p_mm" and "worst_s_mm", with its "worst_distance_mm".
        """
        return {name: column.copy() for name, column in self._table.items()}


def review_registration(
    motion: Motion,
    *,
    landmarks: Sequence[ArrayLike | None] | None = None,
    masks: Sequence[sitk.Image | None] | None = None,
    progress: Progress | None = None,
) -> RegistrationReview:
    """Test every frame's field against features that are matched without it, and against a registration the other way.

    Args:
        motion: The motion of two frames or more, with the frames themselves. The fields may be another tool's.
        landmarks: For every frame, (n, 3) points in LPS mm that pair by row with the reference's, or None. They add a
            check.
        masks: For every frame, a mask of one and the same structure, on any grid, or None. All that is not 0 is inside.
            They add two checks.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The verdict, its checks, each frame's figures and the worst case.

    Raises:
        RespMotionError: If the motion has fewer than 2 frames or lacks their images; the masks or landmarks do not have
            an entry for each; a mask is empty; or landmarks do not pair.
        Cancelled: If `progress` returns False.
    """
    report(progress, 0, "Reviewing")
    reviewer = Reviewer(motion, landmarks, masks)
    rows = map_threaded(lambda frame: reviewer.row(frame, reviewer.evidence(frame)), range(len(motion)))
    return reviewer.review(list(reporting(rows, len(motion), progress, "Reviewing")))


class Reviewer:
    """Reviews a motion frame by frame. Its methods may run on several threads."""

    def __init__(self, motion: Motion, landmarks: Landmarks, masks: Masks) -> None:
        if len(motion) < 2:
            raise RespMotionError(f"Found {len(motion)} frame. A review needs at least 2.")
        for what, entries in (("masks", masks), ("sets of landmarks", landmarks)):
            if entries is not None and len(entries) != len(motion):
                raise RespMotionError(f"Found {len(entries)} {what} for {len(motion)} frames. Expected one for each.")
        self._motion, self._grid = motion, Grid.of(motion.reference)
        if not motion.frames.grid.matches(self._grid):
            raise RespMotionError(
                f"The frames have {motion.frames.grid}, but the reference has {self._grid}. Resample them to its grid."
            )
        self._landmarks = [None] * len(motion) if landmarks is None else landmarks
        self._masks = [None] * len(motion) if masks is None else masks
        self._contour = self._mask_of(motion.reference_index)
        self._examiner = Examiner(motion)
        self.missing = {
            name: f"no {name} were given" + " for the reference" * (given is not None and first is None)
            for name, given, first in (
                ("landmarks", landmarks, self._landmarks[motion.reference_index]),
                ("masks", masks, self._contour),
            )
        }
        if self._contour is not None:
            inside, box = self._contour
            around = self._around([box], 0)
            if too_small_for_dice(mask_on(inside, box, around) > 0.5, self._grid):
                self.missing["dice"] = "the structure is too few voxels across for Dice to mean much"

    def evidence(self, frame: int) -> Evidence:
        return Evidence(self._examiner, frame_view(self._motion.frames, frame))

    def row(self, frame: int, evidence: Evidence) -> dict[str, Any]:
        deformation = self._motion[frame]
        figures, place, distance = evidence.test(deformation)
        row = {"frame": frame, **figures, **dict(zip(_PLACE, place, strict=True)), "worst_distance_mm": distance}
        return row | self.landmark_figures(frame, deformation) | self._contour_figures(frame, deformation)

    def review(self, rows: Sequence[dict[str, Any]]) -> RegistrationReview:
        """From the rows of all frames, in order."""
        table = as_columns(rows, (*COLUMNS, *_PLACE, "worst_distance_mm"))
        others = np.arange(len(rows)) != self._motion.reference_index
        checklist = Checklist(table, self._grid, self.missing, self._motion.reference_index)
        passed = checklist.excess <= 1
        frame = int(np.argmax(np.where(others | ~passed, checklist.excess, -1)))
        worst = WorstCase(frame, np.array([table[key][frame] for key in _PLACE]), rows[frame]["worst_distance_mm"])
        table = {"frame": table["frame"], "passed": passed} | table
        return RegistrationReview(checklist.checks, worst, self._motion, table)

    def landmark_figures(self, frame: int, deformation: Deformation) -> dict[str, float]:
        first, second = self._landmarks[self._motion.reference_index], self._landmarks[frame]
        if first is None or second is None or frame == self._motion.reference_index:
            return {}
        errors = landmark_error(deformation, first, second)
        if errors.size == 0:
            raise RespMotionError(f"Frame {frame} has an empty set of landmarks. Give None for a frame without any.")
        before = np.linalg.norm(as_points(second) - as_points(first), axis=-1)
        return {"landmark_error_mm": errors.mean(), "uncorrected_landmark_error_mm": before.mean()}

    def _mask_of(self, frame: int) -> tuple[Array, Grid] | None:
        """The box of a frame's mask that holds its structure, so that a small one costs little."""
        if (mask := self._masks[frame]) is None:
            return None
        inside, grid = checked_view(mask, f"The mask of frame {frame}") != 0, Grid.of(mask)
        if not inside.any():
            raise RespMotionError(f"The mask of frame {frame} is empty. Give None for a frame without one.")
        spans = [np.flatnonzero(inside.any(axis=others))[[0, -1]] + (0, 1) for others in ((0, 1), (0, 2), (1, 2))]
        return inside[tuple(slice(*span) for span in spans[::-1])], grid.cropped(*np.transpose(spans))

    def _around(self, boxes: Sequence[Grid], reach: float) -> Grid:
        """The part of the frames' grid that holds these boxes, and `reach` mm around them."""
        corners, size = self._grid.indices_at(np.vstack([box.padded().corners for box in boxes])), self._grid.size
        margin = reach / np.array(self._grid.spacing) + _MASK_MARGIN
        start = np.clip(np.floor(corners.min(axis=0) - margin), 0, np.subtract(size, 1))
        return self._grid.cropped(start, np.clip(np.ceil(corners.max(axis=0) + margin), start + 1, size))

    def _contour_figures(self, frame: int, deformation: Deformation) -> dict[str, float]:
        if self._contour is None or frame == self._motion.reference_index or (drawn := self._mask_of(frame)) is None:
            return {}
        inside, box = self._contour
        grid = self._around([box, drawn[1]], np.linalg.norm(deformation.field, axis=-1).max())
        still, own = mask_on(inside, box, grid), Surface(mask_on(*drawn, grid), grid)
        moved = warp(still, grid, grid, deformation.inverse.field, deformation.inverse.grid)
        figures = {}
        for prefix, share in (("uncorrected_", still), ("", moved)):
            figures[f"{prefix}dice"] = overlap(share > 0.5, own.inside)
            if np.any(share > 0.5):  # a wrong field can squeeze a structure to nothing
                figures[f"{prefix}surface_mean_mm"] = Surface(share, grid).distance_to(own).mean
        return figures


def as_columns(rows: Sequence[dict[str, Any]], names: Sequence[str]) -> dict[str, Array]:
    return {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}
