"""Tracking by a breathing trace, with no images or only a few to calibrate it."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..breathing.trace import Trace, frame_times
from ..breathing.trace_alarms import depth_errors, faults
from ..breathing.trace_calibration import Calibration, calibrate, calibrate_on_images
from ..breathing.trace_signal import Signal
from ..core.clock import whole_days
from ..core.grid import Array
from ..core.kernels.warping import sample
from ..core.progress import Progress, portion, report, reporting
from ..core.series import Series
from ..core.targets import Target
from ..errors import RespMotionError
from ..model.motion_model import MotionModel
from ..model.surrogate_fit import SurrogateFit, depths_of, errors_at, weights_at
from ..options import LiveOptions
from ..options.surrogate import TraceTrackOptions
from ..tracking.estimate import Estimate
from ..tracking.prediction import Predictor
from ..tracking.track import Track
from .following import Following

_OF_MOTION = 0.06  # the registration's own error, in mm for each mm of motion
_OF_LEFTOVER = 0.5  # of the motion that the modes miss


def track_trace(
    model: MotionModel,
    trace: Trace,
    *,
    images: Series | None = None,
    target: Target | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Track:
    """Calibrate a later trace, and find the motion that it stands for.

    With neither `images` nor a `gain`, the patient is taken to breathe about as deeply as when the model was built.

    Args:
        model: A model from `build_surrogate_model`.
        trace: The signal, in any unit, of either sign and at any rate. It may last 4 hours.
        images: Slices or volumes from during the trace, with times, to calibrate on. 3 give the gain and offset, 6 the
            delay too, and 12 an error of the clock of up to 30 s.
        target: A point or (n, 3) points in LPS mm, or labels. The track follows it, and gives its uncertainty.
        progress: Called with the fraction done and a message. Return False to cancel.
        **options: `gain` and `offset`, by which gain * value + offset is in the unit of the model's own trace; `delay`,
            the seconds by which the trace lags the anatomy;
            `sign`, "rises" or "falls" on breathing in; `baseline`, whether a slow drift is the "sensor"'s, the
            "patient"'s or "unknown"; `rate`, the rows for each second; `drawn_on` and `label`, as for
            `MotionModel.target_points`; `tolerance`, as for `MotionModel.tracker`; and `margin`, `most_outside`,
            `predict_ms` and `stale`, as for `LiveSession`.

    Returns:
        Evenly spaced rows, at the anatomy's times on the trace's clock, each alarm with its reason. The `notes` give
        the calibration.

    Raises:
        RespMotionError: If the model was built without a trace; the trace is too long or too slow, or has fewer than 2
            whole breaths to calibrate by; the images are too few, have no times or do not follow the trace; a gain
            comes with images; the target is refused; or an option is out of range.
        Cancelled: If `progress` returns False.
    """
    chosen = TraceTrackOptions(**options)
    if (fit := model.surrogate) is None:
        raise RespMotionError(
            "This model was built without a trace, so it needs slices. Build it with the trace of its volumes "
            "(--trace, or build_surrogate_model)."
        )
    shared = {each.name: getattr(chosen, each.name) for each in LiveOptions.declared() if hasattr(chosen, each.name)}
    following = Following(model, target, LiveOptions(**shared), Predictor(chosen.predict_ms / 1000))
    following.require_target_to_predict()
    report(progress, 0, "Calibrating the trace")
    calibration, drift = _calibrated(model, fit, trace, images, chosen, portion(progress, 0, 0.3))

    depth = calibration.depth
    moments = depth.times[0] + np.arange(int(np.ptp(depth.times) * chosen.rate + 1e-6) + 1) / chosen.rate
    times, weights = moments - calibration.delay - calibration.clock_error, weights_at(fit, depth, moments)
    parts = None if following.points is None else _motions_of(model, following.points)
    uncertainty, reasons = _judged(model, fit, calibration, depth.nearest(moments), weights, parts, chosen)
    track = Track(
        weights,
        np.tile(drift, (len(times), 1)),
        np.full(len(times), np.nan),
        uncertainty,
        reasons == "",
        times - whole_days(times[0]) * (trace.own_clock and images is None),
        None if images is None else images.start,
        stale=chosen.stale,
        signal=depth.at(moments),
        reasons=reasons,
        notes=calibration.notes(fit.pattern),
    )
    if following.points is None or parts is None:
        return track
    mean, *modes = parts.mean(axis=1)
    track = replace(track, positions=following.points.mean(axis=0) + drift + mean + weights @ np.array(modes))
    if chosen.margin is None and not chosen.predict_ms:
        return track
    estimates = (
        Estimate(weights[n], drift, np.nan, uncertainty[n], not reasons[n], times[n], model.basis)
        for n in range(len(times))
    )
    return following.gated(track, reporting(estimates, len(times), portion(progress, 0.3, 1), "Gating"))


def _calibrated(
    model: MotionModel,
    fit: SurrogateFit,
    trace: Trace,
    images: Series | None,
    options: TraceTrackOptions,
    progress: Progress | None,
) -> tuple[Calibration, Array]:
    """The calibration, and the shift of the whole patient that any images show."""
    if images is not None and (options.gain, options.sign) != (None, None):
        raise RespMotionError("Leave out the signal's gain, offset and sign, or the images that would give them.")
    times = frame_times(trace, np.zeros(0), None) if images is None else frame_times(trace, images.times, images.start)
    signal, delay = Signal.of(trace), fit.delay if options.delay is None else options.delay
    if images is None:
        return calibrate(signal, fit.pattern, delay, options), np.zeros(3)
    slices = images
    if images.grid.gap_axis is None:
        plane = model.best_plane()
        slices = Series.on_demand(lambda frame: plane.cut(images[frame]), len(images), *images.timing)
    seen = Track.of(model.tracker().track(slices, progress=progress))
    good = seen.applicable
    depths = depths_of(fit, seen.weights[good])
    calibration = calibrate_on_images(signal, times[good], depths, delay, options)
    return calibration, np.median(seen.drifts[good], axis=0)


def _motions_of(model: MotionModel, points: Array) -> Array:
    """[1 + mode, point, 3]: how the mean field and each mode move the points."""
    basis = model.basis
    return np.array([sample(part, basis.grid, points) for part in (basis.mean, *basis.modes)], float)


def _judged(
    model: MotionModel,
    fit: SurrogateFit,
    calibration: Calibration,
    rows: Array,
    weights: Array,
    parts: Array | None,
    options: TraceTrackOptions,
) -> tuple[Array, Array]:
    """Each row's expected error in mm, of the target or else over the body, and the reason for any alarm.

    Independent errors add in squares. Where the trace has a fault, the depth counts as unknown.
    """
    metric = (
        np.eye(model.mode_count) if parts is None else np.einsum("mpa,npa->mn", parts[1:], parts[1:]) / len(parts[0])
    )

    def size(changes: Array) -> Array:
        return np.sqrt(np.maximum(np.sum(changes @ metric * changes, axis=-1), 0))

    breath, unfitted = size(fit.slopes), errors_at(fit, size(fit.residuals), calibration.depth.values[rows])
    of_depth = depth_errors(calibration, fit.learned, options.baseline)
    errors = {cause: breath * error[rows] for cause, error in of_depth.items()}
    errors["the trace says too little of the motion"] = np.sqrt(
        unfitted**2 + (_OF_LEFTOVER * model.basis.leftover) ** 2 + (_OF_MOTION * size(weights - model.basis.rest)) ** 2
    )
    found = {reason: marked[rows] for reason, marked in faults(calibration, fit.pattern, fit.reach).items()}
    each, faulty = np.array(list(errors.values())), np.any(list(found.values()), axis=0)
    uncertainty = np.hypot(np.linalg.norm(each, axis=0), faulty * breath / 2)
    largest = np.where(uncertainty > options.tolerance, np.array(list(errors))[each.argmax(axis=0)], "")
    return uncertainty, np.where(faulty, np.array(list(found))[np.argmax(list(found.values()), axis=0)], largest)
