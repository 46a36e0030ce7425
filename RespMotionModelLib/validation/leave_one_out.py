"""The leave-one-out test of King et al. (2012, section 3)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.grid import Array
from ..core.kernels.threads import map_threaded
from ..core.motion import Motion
from ..core.progress import Progress, portion, reporting
from ..model.techniques import PRECURSOR_LAG, Surrogate, Training
from ..options import Criterion, PlaneName, TechniqueName, ValidateOptions
from ..registration.series_fit import pilots_of
from ..registration.settings import settings_for
from .checks import Check, Checklist, named_frames
from .results import MEASURES as MEASURES, Example as Example, Validation as Validation
from .review import COLUMNS, RegistrationReview, Reviewer, as_columns
from .trial import Trial

_SCAN_FRAMES = 8
_OF_LUNGS = ("surface_mean_mm", "dice")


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
    trial = Trial(training, chosen, reviewer, masks, modes)

    deepest = tested[int(np.argmax(training.signal[tested]))]

    def fold(frame: int) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        evidence = reviewer.evidence(frame)
        registered = reviewer.row(frame, evidence)
        return registered, [] if frame in untested else trial.rows(frame, names, evidence, is_example=frame == deepest)

    order = [*tested, *untested]  # the long folds first, so that the threads finish together
    work = reporting(map_threaded(fold, order), len(order), portion(progress, 0.05, 0.9), "Leaving frames out")
    folds = sorted(work, key=lambda done: done[0]["frame"])
    review = reviewer.review([registered for registered, _ in folds])
    table = as_columns([row for _, rows in folds for row in rows], ("frame", "technique", *MEASURES))
    judged = [
        rows[-1] | {f"uncorrected_{key}": rows[0].get(key, np.nan) for key in _OF_LUNGS} for _, rows in folds if rows
    ]
    missing = reviewer.missing | {"masks": trial.why_no_lungs}
    checklist = Checklist(as_columns(judged, COLUMNS), motion.frames.grid, missing, motion.reference_index)
    checks = [replace(check, required=True) if check is checklist.motion_left else check for check in checklist.checks]
    scan = trial.scan(tested[:: -(-len(tested) // _SCAN_FRAMES)], positions, portion(progress, 0.9, 1))
    return Validation(
        table, names, chosen, scan, motion.reference, trial.example, [*checks, _as_check(review)], review, untested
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
