"""Correcting gated PET by the motion of a 4D-CT or 4D-MRI."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..applications.gate_fit import GateFit
from ..applications.gates import MOST_GATES, Cycle, unequal
from ..applications.pet import checked_durations, correct_pet, move_attenuation
from ..core.deformation import Deformation
from ..core.grid import Array
from ..core.motion import Motion
from ..core.progress import Progress, portion
from ..core.series import Series, as_series
from ..errors import RespMotionError
from ..options.pet import Extreme, GatedPetOptions, Gating

_LEAST_CORRELATION = 0.9


@dataclass(frozen=True, eq=False)
class GatedCorrection:
    """The result of `correct_gated_pet`.

    Attributes:
        image: The corrected image in the reference state: float32, on the PET grid, in the gates' unit.
        deformations: For each gate, from the reference to its mean state.
        attenuation: A map for each gate, if one was given.
        gating: "phase", "amplitude" or "equal-counts", as stated or found.
        start: The per cent of a breath from end-inhale to where gate 0 starts.
        depth_scale: The depth of breathing in the PET, as a factor on that of the motion; as stated or found.
        weights: Each gate's share of the average.
        depths: The depth that each gate was corrected for: 0 at the motion's end-exhale and 1 at its end-inhale.
        seen_depths: The depth that each gate's own image shows, on that scale.
        variance_ratio: The variance between the gates after the correction, over that before. Noise keeps it above 0.
    """

    image: sitk.Image
    deformations: Sequence[Deformation]
    attenuation: Series | None
    gating: Gating
    start: float
    depth_scale: float
    weights: Array
    depths: Array
    seen_depths: Array
    variance_ratio: float

    @property
    def correlation(self) -> float:
        """Of `seen_depths` with `depths`. It is near 1 if the gates' order fits the motion."""
        (own, shared), (_, other) = np.cov(self.depths, self.seen_depths, aweights=self.weights)
        return float(shared / np.sqrt(own * other + 1e-12))

    @property
    def passed(self) -> bool:
        """Whether the gates agree better than without correction, and the correlation is at least 0.9."""
        return self.variance_ratio < 1 and self.correlation >= _LEAST_CORRELATION

    def table(self) -> dict[str, Array]:
        """The columns gate, weight, depth and seen_depth."""
        columns = {"weight": self.weights, "depth": self.depths, "seen_depth": self.seen_depths}
        return {"gate": np.arange(len(self.weights)), **columns}


def correct_gated_pet(
    gates: Series | Iterable[sitk.Image],
    motion: Motion,
    *,
    gating: Gating | None = None,
    first_gate: Extreme | None = None,
    gate_delay: float | None = None,
    depth_scale: float | None = None,
    durations: ArrayLike | None = None,
    attenuation: sitk.Image | None = None,
    check: bool = GatedPetOptions.check,
    progress: Progress | None = None,
) -> GatedCorrection:
    """Place each gate in the breath, bring it back to the reference by its mean motion, and average by duration.

    What is not stated about the gating is found from the images: it is that under which the gates agree best.

    Args:
        gates: From 2 to 50 reconstructed gates of activity concentration, in order and on one grid. Times are ignored.
        motion: That of the evenly spaced phases of one breath, from any moment on. Their number need not be the gates'.
        gating: "phase", "amplitude" for depths of equal width, or "equal-counts" for depths of equal duration.
        first_gate: "inhale" or "exhale": the end of the breath at which gate 0 starts.
        gate_delay: For "phase", the per cent of a breath by which gate 0 starts after that end. None seeks it within
            15 either way.
        depth_scale: The depth of breathing in the PET, as a factor from 0.5 to 2 on that of the motion.
        durations: In seconds, one for each gate. None takes the series' own. Where those are unknown or all equal, a
            gate counts by its share of the motion's breath.
        attenuation: An attenuation map of the reference state, to be moved to each gate.
        check: False gives a result even if it has not `passed`.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The corrected image, how the gates were placed, the evidence that this fits, and any attenuation maps.

    Raises:
        RespMotionError: If the gates do not fit the motion; they are too few or too many, not finite, not on one grid
            or unlike in total activity; they or the map lie outside the motion; the motion is not of one breath; the
            durations do not fit the gates; or an option is out of range.
        Cancelled: If `progress` returns False.
    """
    options, series = GatedPetOptions(gating, first_gate, gate_delay, depth_scale, check), as_series(gates)
    if not isinstance(motion, Motion):
        raise RespMotionError(f"Expected a Motion, found {type(motion).__name__}. Register the 4D-CT or 4D-MRI first.")
    if not 2 <= (count := len(series)) <= MOST_GATES:
        raise RespMotionError(f"Expected 2 to {MOST_GATES} gates, and found {count}. Give all gates of one PET scan.")
    seconds = unequal(checked_durations(series.durations if durations is None else durations, count))
    cycle = Cycle(motion)
    fit = GateFit(series, motion, np.ones(count) if seconds is None else seconds, portion(progress, 0, 0.15))
    layouts = list(cycle.layouts(count, seconds, options))
    layout, scale = fit.best(cycle, layouts, options.depth_scale, portion(progress, 0.15, 0.6))
    mixes = cycle.deepened(layout, scale)
    weights = layout.shares if seconds is None else seconds / seconds.sum()
    still = np.tile(weights @ mixes, (count, 1))
    depths, fields = mixes @ cycle.depths, np.tensordot(mixes.astype(np.float32), motion.fields, 1)
    deformations = [Deformation(field, motion.grid) for field in fields]
    maps = None if attenuation is None else move_attenuation(attenuation, deformations)
    result = GatedCorrection(
        correct_pet(series, deformations, weights, progress=portion(progress, 0.6, 0.8 if maps else 1)),
        deformations,
        maps and maps.loaded(portion(progress, 0.8, 1)),
        layout.gating,
        100 * layout.start,
        scale,
        weights,
        depths,
        depths + fit.depth_errors(mixes, cycle.stroke),
        fit.spread(mixes) / max(fit.spread(still), 1e-30),
    )
    if check and not result.passed:
        raise RespMotionError(_misfit(result, options))
    return result


def _misfit(result: GatedCorrection, options: GatedPetOptions) -> str:
    expected, seen = (" ".join(f"{depth:.1f}" for depth in each) for each in (result.depths, result.seen_depths))
    reason = (
        "the correction would blur them more than none"
        if result.variance_ratio >= 1
        else f"their order correlates with it at {result.correlation:.2f}, below {_LEAST_CORRELATION}"
    )
    advice = (
        "Leave out what you stated about the gating, to have it found from the images."
        if options != GatedPetOptions()
        else "Check that they are respiratory gates in order, not yet corrected, and aligned with the 4D scan."
    )
    return (
        f"The gates do not fit the motion: {reason}. Gating by {result.gating} gives them the depths {expected}, and "
        f"they show {seen}. {advice} If they are only too noisy to tell, state the gating and turn the check off "
        "(--no-check, check=False, or Check in the panel)."
    )
