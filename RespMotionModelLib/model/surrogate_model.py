"""Building a model that a breathing trace drives."""

import numpy as np

from ..breathing.trace import Trace, frame_times
from ..breathing.trace_alignment import align, require_match
from ..breathing.trace_breaths import Breaths, Pattern
from ..breathing.trace_calibration import align_with_drift
from ..breathing.trace_signal import Signal
from ..core.motion import Motion
from ..core.progress import Progress
from ..errors import RespMotionError
from ..options.surrogate import SurrogateModelOptions, SurrogateTechnique
from .motion_model import MotionModel, build_model
from .surrogate_fit import SurrogateFit, readings_of
from .techniques import FEWEST_FRAMES

_AROUND = 30.0  # seconds before and after the frames, whose breathing counts as seen
_INWARDS = np.array([0, -1, -1])  # breathing in moves tissue to the front and to the feet


def build_surrogate_model(
    motion: Motion,
    trace: Trace,
    *,
    technique: SurrogateTechnique = SurrogateModelOptions.technique,
    delay: float | None = None,
    modes: int | None = None,
    progress: Progress | None = None,
) -> MotionModel:
    """Build a model that a later trace can drive, with no images (King et al., 2012, section 3.1).

    Args:
        motion: The motion of frames from several breaths, with their times; best with 20 or more.
        trace: A belt's or a marker's signal during them, on their clock to within 30 s, in any unit and of either sign.
        technique: "pca-surrogate" takes the signal and its value 0.4 s earlier. "cycle-surrogate" has a parabola for
            breathing in and one for breathing out.
        delay: The seconds by which the trace lags the anatomy. None finds it, and any error of the trace's clock.
        modes: How many modes to use, as for `build_model`.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The model of `build_model`, with its link to the trace as `surrogate`. `track` takes it with a later trace.

    Raises:
        RespMotionError: If `build_model` refuses the motion; it has no times, or fewer than 6 frames in the trace; the
            trace's clock is not related to theirs; the trace does not follow them, or has fewer than 2 whole breaths;
            or an option is out of range.
        Cancelled: If `progress` returns False.
    """
    options = SurrogateModelOptions(modes, technique, delay)
    model = build_model(motion, options.modes, progress=progress)
    times, signal = frame_times(trace, motion.times, motion.start), Signal.of(trace)
    inwards = model.components.modes[0][model.body].mean(axis=0) @ _INWARDS
    depths, search = model.weights[:, 0] * np.copysign(1, inwards), options.delay is None

    shift = align(signal, times, depths, options.delay or 0.0, search=search).shift
    signal = signal.between(times.min() + shift - _AROUND, times.max() + shift + _AROUND)
    found, breaths, drift = align_with_drift(signal, times, depths, options.delay or 0.0, search=search)
    if found.used.sum() < FEWEST_FRAMES:
        raise RespMotionError(f"Found {found.used.sum()} frames in the trace. Expected at least {FEWEST_FRAMES}.")
    require_match(found)
    breaths = breaths or Breaths.of(signal, np.sign(found.gain))  # which says why there are none
    depth = signal.with_values((signal.values - drift - breaths.exhale) / breaths.depth)
    pattern = Pattern.of(depth, breaths, drift_is_motion=not drift.any())
    readings = np.transpose(readings_of(depth, times[found.used] + found.shift, pattern))
    model.surrogate = SurrogateFit(
        options.technique,
        found.delay,
        found.clock_error,
        found.correlation,
        pattern,
        readings,
        model.weights[found.used],
    )
    return model
