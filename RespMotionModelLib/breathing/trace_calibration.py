"""From a later trace's values to the depth of breathing that a model knows: 0 at end-exhale, and 1 at end-inhale."""

import contextlib
from dataclasses import dataclass

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError
from ..options.surrogate import Baseline, CalibrationOptions
from .trace_alignment import Alignment, align, require_match
from .trace_breaths import Breaths, Pattern, skew
from .trace_signal import Signal

LIKE_BREATHING, SAME_UNIT = "assuming like breathing", "assuming the same unit"
IMAGES, STATED = "images", "the stated gain"

_SAME_LEVEL = 0.35  # of a breath's depth: an end-exhale this near to the model's shows the same sensor
_SAME_DEPTH = 2.5  # so does a depth within this factor
_WANDER = 1.5  # times the drift that the model saw the anatomy follow; so much is kept as motion
_GAIN_ERRORS = {LIKE_BREATHING: 0.1, SAME_UNIT: 0.03, STATED: 0.0}
_FEWEST_IMAGES = 3
_LEAST_SPREAD = 0.3  # of a breath's depth, among the images


@dataclass(frozen=True, eq=False)
class Calibration:
    """depth = (value - exhale - drift) / span, at the anatomy's time + delay + clock_error.

    `drift` is the part of the depth that was taken for the sensor's, at each sample, and `gain_error` is a share.
    `usual_depth` is that of the breaths for which the gain is known. `breaths` are None in a trace that has none.
    """

    depth: Signal
    drift: Array
    exhale: float
    span: float
    source: str
    gain_error: float
    usual_depth: float
    breaths: Breaths | None
    delay: float
    clock_error: float = 0.0
    sign_is_known: bool = True

    def notes(self, pattern: Pattern) -> dict[str, float | str]:
        """The gain and offset that give the model's own trace from this one, and how they were found."""
        gain = pattern.span / self.span
        return {
            "calibrated_by": self.source,
            "gain": gain,
            "offset": pattern.exhale - gain * self.exhale,
            "gain_error": self.gain_error,
            "drift_removed": float(np.ptp(self.drift)),
            "delay_s": self.delay,
            "clock_error_s": self.clock_error,
        }


def calibrate(signal: Signal, pattern: Pattern, delay: float, options: CalibrationOptions) -> Calibration:
    """By the options, and for the rest by the trace alone."""
    drift, sign_is_known = np.zeros(len(signal.times)), True
    if options.gain is not None and options.offset is not None:
        source, exhale, span = STATED, (pattern.exhale - options.offset) / options.gain, pattern.span / options.gain
        breaths = _any_breaths(signal, span)
    else:
        sign = _sign(signal, pattern, options)
        breaths = Breaths.of(signal, sign or np.sign(pattern.span))
        ratio, level = breaths.depth / pattern.span, (breaths.exhale - pattern.exhale) / pattern.span
        if options.gain is not None:
            source, exhale, span = STATED, breaths.exhale, pattern.span / options.gain
        elif 1 / _SAME_DEPTH < ratio < _SAME_DEPTH and abs(level) < _SAME_LEVEL:
            source, exhale, span = SAME_UNIT, pattern.exhale, pattern.span
        else:
            source, exhale, span, sign_is_known = LIKE_BREATHING, breaths.exhale, breaths.depth, sign != 0
        if options.baseline != "patient":
            drift = (breaths.drift(signal.times) + breaths.exhale - exhale) / span
        if options.baseline == "unknown" and source == SAME_UNIT:
            drift -= np.clip(drift, -_WANDER * pattern.wander, _WANDER * pattern.wander)
    depth = signal.with_values((signal.values - exhale) / span - drift)
    usual = breaths.depth / span if breaths and source == STATED else 1.0
    error = _GAIN_ERRORS[source]
    return Calibration(depth, drift, exhale, span, source, error, usual, breaths, delay, sign_is_known=sign_is_known)


def calibrate_on_images(
    signal: Signal, times: Array, depths: Array, delay: float, options: CalibrationOptions
) -> Calibration:
    """By the `depths` that images show. Enough of them give the delay and the clock too, unless a delay is stated."""
    if len(depths) < _FEWEST_IMAGES or np.ptp(depths) < _LEAST_SPREAD:
        raise RespMotionError(
            f"The model fits {len(depths)} of the images, which span {np.ptp(depths) if len(depths) else 0:.0%} of a "
            f"breath's depth. To calibrate, give at least {_FEWEST_IMAGES}, from breathed out to breathed in."
        )
    found, breaths, drift = align_with_drift(
        signal, times, depths, delay, search=options.delay is None, baseline=options.baseline
    )
    require_match(found)
    moments = times[found.used] + found.shift
    there = drift[signal.nearest(moments)].mean()  # the images show the true depth, so drift counts from them
    depth = signal.with_values(found.gain * (signal.values - drift) + found.offset)
    error = np.sqrt(max(1 / found.correlation**2 - 1, 0) / max(len(moments) - 2, 1))
    usual = 1.0 if breaths is None else found.gain * float(np.median(breaths.running(breaths.depths, moments)))
    exhale, span = there - found.offset / found.gain, 1 / found.gain
    removed = found.gain * (drift - there)
    return Calibration(
        depth, removed, exhale, span, IMAGES, float(error), usual, breaths, found.delay, found.clock_error
    )


def align_with_drift(
    signal: Signal, times: Array, depths: Array, delay: float, *, search: bool, baseline: Baseline = "unknown"
) -> tuple[Alignment, Breaths | None, Array]:
    """Align with the slow drift removed, unless the images clearly follow it. Also gives the breaths and that drift."""
    as_given, none = align(signal, times, depths, delay, search=search), np.zeros(len(signal.times))
    if (breaths := _any_breaths(signal, as_given.gain)) is None or baseline == "patient":
        return as_given, breaths, none
    drift = breaths.drift(signal.times)
    steadied = align(signal.with_values(signal.values - drift), times, depths, delay, search=search)
    if (baseline == "unknown" and as_given.beats(steadied)) or steadied.gain * as_given.gain < 0:
        return as_given, breaths, none
    return steadied, breaths, drift


def _any_breaths(signal: Signal, direction: float) -> Breaths | None:
    with contextlib.suppress(RespMotionError):
        return Breaths.of(signal, -1 if direction < 0 else 1)
    return None


def _sign(signal: Signal, pattern: Pattern, options: CalibrationOptions) -> float:
    """1 if the signal rises on breathing in, -1 if it falls, and 0 if neither the options nor its shape tell."""
    if options.gain is not None:
        return float(np.sign(pattern.span / options.gain))
    if options.sign is not None:
        return 1 if options.sign == "rises" else -1
    return float(np.sign(skew(signal) * pattern.skew))
