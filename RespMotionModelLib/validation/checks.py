"""The limits that a registration and a model are held to. Every frame must meet each of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..core.grid import Array, Grid
from .evidence import FEWEST_FEATURES, MOST_FEATURE_MISS, MOST_UNMATCHED
from .measures import overlap

Verdict = Literal["pass", "FAIL", "inconclusive", "not measured"]

FIGURES = {
    "feature_error_mm": "Matched features (mm)",
    "inverse_consistency_mm": "Inverse consistency (mm)",
    "regional_error_mm": "Worst region (mm)",
    "worst_features_mm": "Worst features (mm)",
    "unmatched_percent": "Unmatched tissue (%)",
    "landmark_error_mm": "Landmark error (mm)",
    "surface_mean_mm": "Contour distance, mean (mm)",
    "dice": "Contour Dice",
}
"""The figures that are checked. Each has a column "uncorrected_..." beside its own."""

_RESOLUTION = {"feature_error_mm": 3.0, "inverse_consistency_mm": 2.5}  # smaller errors may be the evidence's own
_TOLERANCE = (2.0, 3.0)  # mm; TG-132 puts its tolerance, the largest voxel dimension, at about this
_OWN_ERROR = 0.15  # of the motion; the evidence is less sure in a deep breath
_LEAST_REGIONAL = {"volume": 5.0, "planes": 7.5}  # mm; what passes through a plane seems to move within it
_LEAST_MOTION, _MOST_LEFT = 2.0, 0.6  # mm, and a part of that
_LEAST_DICE = 0.8
_MASK_NOISE = 0.6  # of the strictest limit on contours
_FRAMES_NAMED = 6


@dataclass(frozen=True)
class Check:
    """One limit, and how the worst frame meets it.

    Attributes:
        name: What was measured, with its unit.
        limit: The limit in that frame, in words, such as "at most 3.00". Empty if nothing was measured.
        found: The figure in that frame. NaN if it was not measured.
        verdict: "pass", "FAIL", "not measured", or "inconclusive" if no correction at all meets the limit too.
        reason: Which frames fail, or why the check is no pass. For a pass, which frames it could not cover.
        uncorrected: The figure in that frame if no motion is assumed. NaN where there is none.
        frame: The frame that is farthest over its limit, or nearest to it. None if nothing was measured.
        required: Whether the whole can pass only if this does. A FAIL fails the whole in any case.
    """

    name: str
    limit: str
    found: float
    verdict: Verdict
    reason: str = ""
    uncorrected: float = np.nan
    frame: int | None = None
    required: bool = False

    @property
    def objects(self) -> bool:
        """Whether this check keeps the whole from passing."""
        return self.verdict == "FAIL" or (self.required and self.verdict != "pass")


def named_frames(frames: Iterable[int]) -> str:
    """Such as "frame 3", or "frames 1, 2, 3, 4, 5, 6 and 9 more"."""
    numbers = [str(frame) for frame in frames]
    rest = f" and {len(numbers) - _FRAMES_NAMED} more" if len(numbers) > _FRAMES_NAMED else ""
    return f"frame{'s' * (len(numbers) > 1)} {', '.join(numbers[:_FRAMES_NAMED])}{rest}"


def _largest_voxel(grid: Grid) -> float:
    return max(step for axis, step in enumerate(grid.spacing) if axis != grid.plane_axis)


def mask_noise_limit(grid: Grid) -> float:
    """The mean mm by which automatic masks may disagree with the images, and still leave room under the limit."""
    return _MASK_NOISE * max(_TOLERANCE[0], _largest_voxel(grid) / 2)


def too_small_for_dice(inside: Array, grid: Grid) -> bool:
    """Whether a shift by one voxel, which the other limits allow, takes a Boolean mask's Dice below its limit."""
    padded = np.pad(inside, 1)
    axes = [2 - axis for axis in range(3) if axis != grid.plane_axis]
    return min(overlap(padded, np.roll(padded, 1, axis)) for axis in axes) < _LEAST_DICE


class Checklist:
    """The checks of a table that has a row for each frame.

    `missing` says, for "landmarks" and for "masks", why a frame may lack their figures. The `reference` needs none.
    An entry for "dice" says why that figure is not to be judged.
    """

    def __init__(self, table: Mapping[str, Array], grid: Grid, missing: Mapping[str, str], reference: int) -> None:
        self._table, self._frames, self._reference = table, table["frame"], reference
        self.excess = np.zeros(len(self._frames))
        """For each frame, the largest of its figures over their limits: above 1 if it fails."""
        voxel = _largest_voxel(grid)
        few = f"fewer than {FEWEST_FEATURES} features could be matched"
        lost = "the registration the other way matched no tissue"
        regional = max(voxel, _LEAST_REGIONAL["volume" if grid.plane_axis is None else "planes"])
        self.motion_left = self._motion_left()
        self.checks = [
            self._automatic("feature_error_mm", voxel, few),
            self._automatic("inverse_consistency_mm", voxel, lost),
            self._at_most("regional_error_mm", regional, lost),
            self._at_most("worst_features_mm", max(MOST_FEATURE_MISS, 2 * voxel), few),
            self._at_most("unmatched_percent", MOST_UNMATCHED, ""),
            self.motion_left,
            self._folding(),
            self._given("landmark_error_mm", voxel, missing["landmarks"]),
            self._given("surface_mean_mm", voxel, missing["masks"]),
            self._dice(missing["masks"], missing.get("dice")),
        ]

    def _both(self, key: str) -> tuple[Array, Array]:
        return self._table[key], self._table[f"uncorrected_{key}"]

    def _at_most(self, key: str, limits: Array | float, why: str, *, required: bool = True) -> Check:
        found, before = self._both(key)
        return self._check(FIGURES[key], "at most", limits, found, before, found / limits, why, required=required)

    def _automatic(self, key: str, voxel: float, why: str) -> Check:
        _, before = self._both(key)
        limits = np.clip(before / 2, max(_RESOLUTION[key], 2 / 3 * voxel), max(voxel, _TOLERANCE[1]))
        limits = np.fmax(limits, _OWN_ERROR * self._table["uncorrected_inverse_consistency_mm"])
        return self._at_most(key, limits, why)

    def _motion_left(self) -> Check:
        """In the frame that moves most. This fails a shrunken field even where the breathing is shallow."""
        found, before = self._both("inverse_consistency_mm")
        most = (before >= _LEAST_MOTION) & (before == np.nan_to_num(before).max())
        left, limit = 100 * found / np.where(most, before, np.nan), 100 * _MOST_LEFT
        why = f"nothing moves by {_LEAST_MOTION:g} mm"
        check = self._check("Motion left in the deepest breath (%)", "at most", limit, left, 100, left / limit, why)
        return replace(check, reason="") if check.verdict == "pass" else check

    def _folding(self) -> Check:
        found = self._table["least_smoothed_jacobian"]
        excess = np.where(found <= 0, 2 - found, 1 - found)
        return self._check("Least smoothed Jacobian", "above", 0, found, 1, excess, "", required=True, ranks=False)

    def _given(self, key: str, voxel: float, why: str) -> Check:
        _, before = self._both(key)
        highest = max(voxel, _TOLERANCE[0])
        limits = np.clip(before / 2, max(_TOLERANCE[0], voxel / 2), highest)
        return _unless_met_anyway(self._at_most(key, limits, why, required=False), before > limits)

    def _dice(self, why: str, unfit: str | None) -> Check:
        if unfit:
            return Check(FIGURES["dice"], "", np.nan, "not measured", unfit)
        found, before = self._both("dice")
        excess = (1 - found) / (1 - _LEAST_DICE)
        check = self._check(FIGURES["dice"], "at least", _LEAST_DICE, found, before, excess, why)
        return _unless_met_anyway(check, before < _LEAST_DICE)

    def _check(
        self,
        name: str,
        side: str,
        limits: Array | float,
        found: Array,
        before: Array | float,
        excess: Array,
        why: str,
        *,
        required: bool = False,
        ranks: bool = True,
    ) -> Check:
        """`excess` is above 1 in a frame that fails, and NaN in one that was not measured, for the reason `why`.

        A check that `ranks` also helps to choose the worst frame among those that pass.
        """
        failing, unknown = excess > 1, np.isnan(excess)
        self.excess = np.fmax(self.excess, np.where(unknown & required, np.inf, excess * (failing | ranks)))
        if unknown.all():
            return Check(name, "", np.nan, "not measured", why, required=required)
        worst = int(np.nanargmax(excess))
        unknown &= required | (self._frames != self._reference)
        reasons = [f"outside the limit in {named_frames(self._frames[failing])}"] if failing.any() else []
        reasons += [f"not measured in {named_frames(self._frames[unknown])}: {why}"] if unknown.any() else []
        return Check(
            name,
            f"{side} {np.broadcast_to(limits, found.shape)[worst]:.2f}",
            float(found[worst]),
            "FAIL" if failing.any() else "not measured" if required and unknown.any() else "pass",
            "; ".join(reasons),
            float(np.broadcast_to(before, found.shape)[worst]),
            int(self._frames[worst]),
            required,
        )


def _unless_met_anyway(check: Check, uncorrected_fails: Array) -> Check:
    if check.verdict != "pass" or uncorrected_fails.any():
        return check
    return replace(check, verdict="inconclusive", reason="no correction at all meets this limit too")


def summary(checks: Iterable[Check]) -> str:
    """The verdict with its reasons, in a few sentences."""
    checks = list(checks)
    if objections := [f"{check.name}: {check.reason}." for check in checks if check.objects]:
        return " ".join(["Not passed.", *objections])
    passes = sum(check.verdict == "pass" for check in checks)
    rest = " The others were not measured, or show nothing." if passes < len(checks) else ""
    return f"Passed, on {passes} of {len(checks)} checks.{rest}"
