"""Fitting a motion model to unsorted slices."""

from collections.abc import Iterable, Sequence

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..breathing.trace import Trace
from ..core.body import find_body
from ..core.grid import Array, Grid
from ..core.images import voxels_of
from ..core.kernels.warping import resample
from ..core.progress import Progress, portion, report
from ..core.series import Series, as_series
from ..errors import RespMotionError
from ..fitting.acquisition import Acquisition
from ..fitting.aliasing import require_unaliased
from ..fitting.alternation import Alternation
from ..fitting.result import about_moment, exhale_moment, principal_components_of, sharp_reference
from ..model.fitted_model import UNSETTLED, FittedModel, SliceFit
from ..options import ModelOptions, RegisterOptions

_USUAL_MODES = 3
_MOST_SIGNALS = 32
_MOST_UNSETTLED = 0.2  # of the tissue
_LEAST_EXPLAINED = 0.3  # of the motion's variance, by the surrogates and their rates of change
_LEAST_GAIN = 0.1  # of the squared misfit of the held-out slices, which a model must remove


def fit_model(
    slices: Series | Iterable[sitk.Image],
    surrogate: Trace | Sequence[Trace] | ArrayLike | None = None,
    *,
    modes: int | None = None,
    progress: Progress | None = None,
) -> FittedModel:
    """Reconstruct a volume and its motion from unsorted slices.

    Args:
        slices: Slices or slabs of any orientations, each at its true place and thickness, over many breaths. With times
            they may come in any order; without, the order of acquisition is best. A navigator slice is one of them.
        surrogate: One or more traces on the slices' clock, or an array of [frame] or [frame, signal], in any unit.
        modes: How many modes to fit. None takes 3.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The model. Its reference is at end-exhale, and `weights[i]` are those of frame i's moment.

    Raises:
        RespMotionError: If the slices are too few, too small, blank or not finite; the surrogate does not give finite
            values that vary for each frame; the slices alone cannot settle the motion; or no motion explains
            them, or the surrogate does not follow it.
        Cancelled: If `progress` returns False.
    """
    count, series = ModelOptions(modes).modes or _USUAL_MODES, as_series(slices)
    signals = _signals(surrogate, series)
    acquisition = Acquisition(series.loaded(portion(progress, 0, 0.1)))
    if 4 * count > len(acquisition.times):
        raise RespMotionError(f"Asked for {count} modes from {len(acquisition.times)} moments. Expected 4 for each.")
    first_frames = acquisition.frames[np.unique(acquisition.moments, return_index=True)[1]]
    signals = signals[first_frames] - signals[first_frames].mean(axis=0)
    fit = Alternation(acquisition, signals / (signals.std(axis=0) + 1e-30), count)
    for done in fit.passes():
        report(portion(progress, 0.1, 0.8), done, "Fitting the slices")
    _require_a_gain(fit, has_surrogate=surrogate is not None)
    if surrogate is None:
        require_unaliased(acquisition, fit.weights[:, 0])
    else:
        _require_followed(fit, signals)
    return _model_of(fit, series, modes, portion(progress, 0.8, 1))


def _signals(surrogate: Trace | Sequence[Trace] | ArrayLike | None, series: Series) -> Array:
    """[frame, signal]."""
    if surrogate is None:
        return np.zeros((len(series), 0))
    given = [surrogate] if isinstance(surrogate, Trace) else surrogate
    if isinstance(given, list | tuple) and given and all(isinstance(each, Trace) for each in given):
        given = np.transpose([trace.at(series.times, series.start) for trace in given])
    try:
        signals = np.array(given, float)
    except (TypeError, ValueError) as error:
        raise RespMotionError(f"Expected the surrogate as traces or as numbers: {error}") from error
    signals = signals[:, None] if signals.ndim == 1 else signals
    if signals.ndim != 2 or len(signals) != len(series) or not 0 < signals.shape[1] <= _MOST_SIGNALS:
        raise RespMotionError(
            f"The surrogate has the shape {signals.shape}. Expected a row for each of the {len(series)} frames, with "
            f"1 to {_MOST_SIGNALS} signals."
        )
    if not np.isfinite(signals).all() or not np.ptp(signals, axis=0).all():
        raise RespMotionError("A surrogate signal is not finite, or never changes. Leave it out.")
    return signals


def _require_followed(fit: Alternation, signals: Array) -> None:
    """The weights lean on the surrogates, so a wrong one takes a mode of its own, which hardly moves."""
    fields = np.moveaxis(fit.modes.fields, 3, 0).reshape(fit.weights.shape[1], -1)
    columns = np.c_[signals, np.gradient(signals, axis=0)]
    explained, products = columns @ np.linalg.lstsq(columns, fit.weights)[0], fields @ fields.T
    if (
        share := np.sum(explained @ products * explained) / np.sum(fit.weights @ products * fit.weights)
    ) < _LEAST_EXPLAINED:
        raise RespMotionError(
            f"The surrogate explains only {share:.0%} of the motion that the slices show. Check that it is of this "
            "scan, and its offset, or leave it out."
        )


def _require_a_gain(fit: Alternation, *, has_surrogate: bool) -> None:
    if (
        share := np.average(fit.uncertainty[fit.acquisition.moments] > UNSETTLED, weights=fit.tissue)
    ) > _MOST_UNSETTLED and not has_surrogate:
        raise RespMotionError(
            f"The slices alone cannot settle the motion: {share:.0%} of them show too little of it, as do those before "
            "and after them. Give a surrogate signal, or leave out the positions that hardly move."
        )
    if fit.corrected**2 >= (1 - _LEAST_GAIN) * fit.uncorrected**2:
        advice = "check the surrogate and its offset" if has_surrogate else "give a surrogate signal"
        raise RespMotionError(
            f"Found no motion that explains the slices: those held out differ by {fit.corrected:.3g} from the model, "
            f"and by {fit.uncorrected:.3g} from a still volume. If the patient was breathing, {advice}."
        )


def _model_of(fit: Alternation, series: Series, chosen: int | None, progress: Progress | None) -> FittedModel:
    acquisition, moment = fit.acquisition, exhale_moment(fit.weights)
    modes, weights = about_moment(fit.modes, fit.weights, moment)
    reference, nodes = sharp_reference(fit, modes, weights, progress), acquisition.in_patient(modes.nodes)
    fields = np.moveaxis(modes.fields @ acquisition.axes.T.astype(np.float32), 3, 0)
    body = resample(*find_body(voxels_of(reference), Grid.of(reference)), nodes) > 0.25
    firsts, counts = np.unique(acquisition.frames, return_index=True, return_counts=True)[1:]
    moments = acquisition.moments[firsts]
    components = principal_components_of(fields, weights[moments], body)
    index = int(np.argmax(moments == moment))
    model = FittedModel(reference, index, nodes, body, components, len(fields), RegisterOptions(index), limited=False)
    similarity, shares = (np.bincount(acquisition.frames, each) / counts for each in (fit.similarity, fit.trusted))
    box, held = acquisition.in_patient(acquisition.box(acquisition.pixel)), np.flatnonzero(fit.held[firsts])
    model.chosen_modes, model.fit = (
        chosen,
        SliceFit(similarity, shares, fit.uncertainty[moments], held, fit.uncorrected, fit.corrected, box, series.times),
    )
    return model
