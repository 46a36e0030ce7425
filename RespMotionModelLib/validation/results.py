"""What the leave-one-out test measures, and its result."""

from dataclasses import dataclass
from typing import Final, Literal

import numpy as np
import scipy
import SimpleITK as sitk

from ..core.deformation import Deformation
from ..core.grid import Array
from ..options import TechniqueName
from ..tracking.planes import Plane
from .checks import FIGURES, Check
from .review import RegistrationReview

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
