"""The leave-one-out test of King et al. (2012, section 3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, Literal

import numpy as np
import scipy
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.deformation import Deformation
from ..core.grid import Array, Grid
from ..core.images import thinned, voxels_of
from ..core.kernels.jacobian import jacobian
from ..core.kernels.threads import map_threaded
from ..core.kernels.warping import mask_on, warp
from ..core.motion import Motion
from ..core.progress import Progress, portion, reporting
from ..errors import RespMotionError
from ..model.techniques import PRECURSOR_LAG, Surrogate, Training
from ..options import Criterion, PlaneName, TechniqueName, ValidateOptions
from ..registration.series_fit import pilots_of
from ..registration.settings import settings_for
from ..tracking.planes import Plane
from .checks import FIGURES, Check, Checklist, mask_noise_limit, named_frames
from .evidence import Evidence
from .lungs import lung_share
from .measures import Surface, correlation, overlap
from .review import COLUMNS, RegistrationReview, Reviewer, as_columns

Compared = TechniqueName | Literal["uncorrected"]
Measure = Literal[
    "surface_rms_mm",
    "surface_mean_mm",
    "surface_p95_mm",
    "dice",
    "landmark_error_mm",
    "field_error_mm",
    "ncc",
    "least_jacobian",
    "inverse_consistency_mm",
    "feature_error_mm",
    "regional_error_mm",
]

UNCORRECTED: Final = "uncorrected"

MEASURES: dict[Measure, str] = {
    "surface_rms_mm": "Lung surface distance, RMS (mm)",
    "surface_mean_mm": "Lung surface distance, mean (mm)",
    "surface_p95_mm": "Lung surface distance, 95% (mm)",
    "dice": "Lung Dice",
    "landmark_error_mm": "Landmark error (mm)",
    "field_error_mm": "Distance from registration (mm)",
    "ncc": "NCC",
    "least_jacobian": "Least Jacobian in the body",
    "inverse_consistency_mm": FIGURES["inverse_consistency_mm"],
    "feature_error_mm": FIGURES["feature_error_mm"],
    "regional_error_mm": FIGURES["regional_error_mm"],
}

_SCAN_FRAMES = 8
_OF_LUNGS = ("surface_mean_mm", "dice")


@dataclass(frozen=True, eq=False)
class Example:
    """The left-out frame that moved most, for pictures.

    Attributes:
        frame: Its index.
        image: The frame.
        deformation: Its estimate by the last technique.
        surface: (n, 3) points of its lung surface in LPS mm, and their distances in mm before and after correction.
            None if no lungs were found.
    """

    frame: int
    image: sitk.Image
    deformation: Deformation
    surface: tuple[Array, Array, Array] | None


@dataclass(frozen=True, eq=False)
class Validation:
    """The result of `validate`.

    Attributes:
        table: Columns by name, with a row for each left-out frame and technique: "frame", "technique", and the measures
            that `values` lists. A measure that could not be taken is NaN.
        techniques: The names of those that were compared. The table also has "uncorrected", which assumes no motion.
        plane: The navigator slice that was used.
        scan: For navigators at other positions, the columns "position_mm", "score" and "field_error_mm", which is the
            distance from the registration.
        reference: The image of the reference state.
        example: The left-out frame that moved most, for pictures.
        checks: Each limit, with the last technique's worst frame and the verdict; then the verdict of `review`.
        review: The review of the registration that the models learn from, in every frame.
        untested: The frames that were not left out, each with the reason.
    """

    table: dict[str, Array]
    techniques: tuple[TechniqueName, ...]
    plane: Plane
    scan: dict[str, Array]
    reference: sitk.Image
    example: Example
    checks: list[Check]
    review: RegistrationReview
    untested: dict[int, str]

    @property
    def passed(self) -> bool:
        """Whether no check fails, and those that need only the images pass, for the last of the techniques."""
        return not any(check.objects for check in self.checks)

    @property
    def compared(self) -> tuple[Compared, ...]:
        """The techniques, after "uncorrected"."""
        return (UNCORRECTED, *self.techniques)

    def values(self, technique: Compared, measure: Measure) -> Array:
        """One technique's results on one measure.

        Args:
            technique: One of `techniques`, or "uncorrected".
            measure: The lungs' "surface_rms_mm", "surface_mean_mm", "surface_p95_mm" or "dice"; "landmark_error_mm";
                "field_error_mm", from the registration; "ncc"; "least_jacobian"; or, as in `review_registration`,
                "inverse_consistency_mm", "feature_error_mm" or "regional_error_mm".

        Returns:
            A value for each left-out frame, in mm where the name says so; NaN where it could not be taken.
        """
        return self.table[measure][self.table["technique"] == technique]

    def means(self) -> dict[str, dict[str, float]]:
        """Each measure's mean, by technique, over the frames where it could be taken."""
        taken = {name: {key: self.values(name, key) for key in MEASURES} for name in self.compared}
        return {
            name: {
                key: float(np.nanmean(values)) if np.isfinite(values).any() else np.nan for key, values in row.items()
            }
            for name, row in taken.items()
        }

    def p_value(self, first: Compared, second: Compared, measure: Measure) -> float:
        """Compare two techniques by a two-tailed paired t-test over the left-out frames.

        Args:
            first: One of `techniques`, or "uncorrected".
            second: Another.
            measure: One of those that `values` lists.

        Returns:
            The p-value. NaN if fewer than 2 frames have both values, or the differences never vary.
        """
        differences = self.values(first, measure) - self.values(second, measure)
        differences = differences[np.isfinite(differences)]
        return (
            float(scipy.stats.ttest_1samp(differences, 0).pvalue)
            if len(differences) > 1 and np.ptp(differences) > 1e-9
            else np.nan
        )


def validate(
    motion: Motion,
    *,
    techniques: Sequence[TechniqueName] = ValidateOptions.techniques,
    surrogate: Surrogate = None,
    masks: Sequence[sitk.Image | None] | None = None,
    landmarks: Sequence[ArrayLike | None] | None = None,
    plane: PlaneName | None = None,
    criterion: Criterion = ValidateOptions.criterion,
    modes: int | None = None,
    positions: int = ValidateOptions.positions,
    progress: Progress | None = None,
) -> Validation:
    """Leave each frame out in turn, estimate it from one of its slices or its surrogate, and compare with the frame.

    The last technique's estimates are held to the checks of `review_registration`, and so is the registration of every
    frame. The result's `untested` names the frames that cannot be left out fairly, and says why.

    Args:
        motion: The motion of the frames in the order of acquisition, with the frames themselves.
        techniques: Which of "cycle-surrogate", "cycle-image", "pca-surrogate" and "pca-image" to compare.
        surrogate: A trace on the frames' clock, one value for each frame, or None for the 1-D navigator. It rises on
            breathing in.
        masks: For every frame, a mask to replace the automatic lung mask, or None.
        landmarks: For every frame, (n, 3) points in LPS mm that pair by row with the reference's, or None. They add a
            measure.
        plane: The navigator's orientation, as for `MotionModel.best_plane`.
        criterion: How the navigator is placed, as for `MotionModel.best_plane`.
        modes: How many modes the image-driven PCA model uses. None chooses.
        positions: How many navigator positions to compare, beside the chosen one.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The verdict, and each measure for each tested frame and technique.

    Raises:
        RespMotionError: If the motion has fewer than 6 frames or lacks their images; the masks, landmarks or surrogate
            do not have an entry for each; a mask is empty; landmarks do not pair; the surrogate never varies; the model
            has no such plane or too few modes; or an option is out of range.
        Cancelled: If `progress` returns False.
    """
    options = ValidateOptions(plane, criterion, modes, techniques, positions)  # type: ignore[arg-type]
    names = tuple(dict.fromkeys(options.techniques))
    reviewer = Reviewer(motion, landmarks, masks)
    training = Training(motion, surrogate, portion(progress, 0, 0.05))
    untested = _untested(motion, training.signal, names)
    tested = [frame for frame in range(len(motion)) if frame not in untested]
    chosen = training.model(range(len(motion)), modes).best_plane(plane, criterion=criterion)
    trial = _Trial(training, chosen, reviewer, masks, modes)

    def fold(frame: int) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        evidence = reviewer.evidence(frame)
        return reviewer.row(frame, evidence), [] if frame in untested else trial.rows(frame, names, evidence)

    work = map_threaded(fold, range(len(motion)))
    folds = list(reporting(work, len(motion), portion(progress, 0.05, 0.9), "Leaving frames out"))
    review = reviewer.review([registered for registered, _ in folds])
    table = as_columns([row for _, rows in folds for row in rows], ("frame", "technique", *MEASURES))
    judged = [
        rows[-1] | {f"uncorrected_{key}": rows[0].get(key, np.nan) for key in _OF_LUNGS} for _, rows in folds if rows
    ]
    missing = reviewer.missing | {"masks": trial.why_no_lungs}
    checklist = Checklist(as_columns(judged, COLUMNS), motion.frames.grid, missing, motion.reference_index)
    checks = [replace(check, required=True) if check is checklist.motion_left else check for check in checklist.checks]
    scan = trial.scan(tested[:: -(-len(tested) // _SCAN_FRAMES)], positions, portion(progress, 0.9, 1))
    deepest = int(np.argmax(training.signal[tested]))
    example = trial.example(tested[deepest], names[-1], with_lungs="dice" in judged[deepest])
    return Validation(
        table, names, chosen, scan, motion.reference, example, [*checks, _as_check(review)], review, untested
    )


def _averaged_frames(motion: Motion) -> list[int]:
    """The frames that `register` averages into the faint parts of its reference, which shapes all other fields."""
    others = [frame for frame in range(len(motion)) if frame != motion.reference_index]
    return pilots_of(others, settings_for(motion.options))


def _untested(motion: Motion, signal: Array, techniques: Sequence[str]) -> dict[int, str]:
    reasons = dict.fromkeys(_averaged_frames(motion), "our registration averages such frames into its reference")
    reasons[motion.reference_index] = "it is the reference"
    if any(name.endswith("surrogate") for name in techniques):
        for frame in range(PRECURSOR_LAG):
            reasons.setdefault(frame, "the surrogate techniques need two earlier frames")
    if len(motion) - len(reasons) > 1:
        reasons.setdefault(int(np.argmax(signal)), "it is the deepest breath in, which the paper does not test")
    return dict(sorted(reasons.items()))


def _as_check(review: RegistrationReview) -> Check:
    frames = review.table()
    failing = frames["frame"][~frames["passed"]]
    names = "; ".join(check.name for check in review.checks if check.objects)
    return Check(
        "Frames whose registration does not pass",
        "none",
        float(len(failing)),
        "pass" if review.passed else "FAIL",
        "" if review.passed else f"{named_frames(failing)}: {names}",
        frame=review.worst.frame,
        required=True,
    )


class _Trial:
    """What every fold shares. Its methods may run on several threads."""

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
        self._reference = voxels_of(self._motion.reference)
        self._lungs = self._lungs_of(self._motion.reference_index, self._motion.reference)
        where = " in the reference" if self._lungs is None else ""
        self.why_no_lungs = f"no lungs could be outlined reliably{where}, and no mask was given"

    def _lungs_of(self, frame: int, image: sitk.Image) -> Array | None:
        if self._masks is not None and (mask := self._masks[frame]) is not None:
            inside = voxels_of(mask, f"The mask of frame {frame}") != 0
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

    def _carried(self, voxels: Array, deformation: Deformation) -> Array:
        if not deformation.field.any():
            return voxels
        return warp(voxels, self._grid, self._grid, deformation.inverse.field, deformation.inverse.grid)

    def _field_error(self, deformation: Deformation, frame: int) -> float:
        body = self._training.body
        return float(np.linalg.norm(deformation.field[body] - self._motion.fields[frame][body], axis=-1).mean())

    def _surface_of(self, frame: int, image: sitk.Image) -> Surface | None:
        lungs = None if self._lungs is None else self._lungs_of(frame, image)
        return None if lungs is None else Surface(lungs, self._grid)

    def _masks_agree(self, frame: int, surface: Surface, evidence: Evidence) -> bool:
        """Whether the two masks outline the same tissue. A user's are taken on trust."""
        pair = (frame, self._motion.reference_index)
        if self._lungs is None or (self._masks is not None and any(self._masks[each] is not None for each in pair)):
            return True
        carried = Surface(evidence.carried(self._lungs, self._grid), self._grid)
        return carried.distance_to(surface).mean <= mask_noise_limit(self._grid)

    def rows(self, frame: int, names: Sequence[str], evidence: Evidence) -> list[dict[str, Any]]:
        image = self._motion.frames[frame]
        voxels, surface, rows = voxels_of(image), self._surface_of(frame, image), []
        if surface is not None and not self._masks_agree(frame, surface, evidence):
            surface = None
        for name in (UNCORRECTED, *names):
            deformation = self._estimate(name, frame, image)
            row = {
                "frame": frame,
                "technique": name,
                "ncc": correlation(self._carried(self._reference, deformation), voxels),
                "field_error_mm": self._field_error(deformation, frame),
                **evidence.test(deformation).figures,
                **self._reviewer.landmark_figures(frame, deformation),
            }
            if name != UNCORRECTED:
                row["least_jacobian"] = jacobian(deformation.field, deformation.grid)[self._training.body].min()
            if surface is not None and self._lungs is not None:
                moved = Surface(self._carried(self._lungs, deformation), self._grid)
                row["dice"] = overlap(moved.inside, surface.inside)
                row["surface_mean_mm"], row["surface_rms_mm"], row["surface_p95_mm"] = moved.distance_to(surface)
            rows.append(row)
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

    def example(self, frame: int, name: str, *, with_lungs: bool) -> Example:
        image = self._motion.frames[frame]
        deformation, surface = self._estimate(name, frame, image), self._surface_of(frame, image)
        if surface is None or self._lungs is None or not with_lungs:
            return Example(frame, image, deformation, None)
        before, after = (Surface(lungs, self._grid) for lungs in (self._lungs, self._carried(self._lungs, deformation)))
        points = surface.points[thinned(np.arange(len(surface.points)), 40_000)]
        return Example(frame, image, deformation, (points, before.distances(points), after.distances(points)))
