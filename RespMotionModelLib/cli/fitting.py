"""`respmotion build` and `synthesize` on unsorted slices."""

from pathlib import Path
from typing import Any

import numpy as np

from ..breathing.trace import Trace
from ..core.grid import Array
from ..core.progress import Progress
from ..core.series import Series
from ..errors import RespMotionError
from ..io.atomic import whole_files
from ..io.series import write_series
from ..io.signals import read_signals
from ..jobs.fitting import fit_model
from ..model.fitted_model import FittedModel, SliceFit
from ..options import SortOptions
from ..synthesis.from_model import model_phases, model_volumes
from .arguments import Arguments
from .inputs import traces_from
from .main import Figures


def fit_slices(
    arguments: Arguments, series: Series, kept: list[int], progress: Progress | None, **options: Any
) -> FittedModel:
    """Fit the `kept` frames, and write all that was asked for but the model."""
    slices, report = series.select(kept), arguments.take("report")
    surrogate = _surrogate(arguments, series, kept)
    phases_to, volumes_to = (_series_file(arguments, name) for name in ("phases_to", "volumes_to"))
    count = SortOptions(arguments.take("phases", SortOptions.phases)).phases if phases_to else 0
    moments = range(len(slices))[arguments.take("volumes_of", slice(None))] if volumes_to else range(0)
    if volumes_to and not moments:
        raise RespMotionError(f"--volumes-of chooses none of the frames, which are numbered 0 to {len(slices) - 1}.")
    arguments.refuse_the_rest()
    model = fit_model(slices, surrogate, progress=progress, **options)
    where: dict[str, Any] = {"times": slices.times, "grid": model.fit.box}
    phases = model_phases(model, count, **where) if phases_to else None
    if volumes_to:
        write_series(model_volumes(model, **where).select(moments), volumes_to)
    if phases_to and phases:
        write_series(phases, phases_to)
    if report:
        from ..reports.fitting import write_fit_report  # matplotlib takes a while to load

        write_fit_report(model, slices, report)
    return model


def synthesize_from_slices(arguments: Arguments, slices: Series, progress: Progress | None) -> Figures:
    from ..reports.fitting import write_fit_report

    count, modes = SortOptions(arguments.take("phases", SortOptions.phases)).phases, arguments.take("modes")
    arguments.refuse_the_rest()
    model = fit_model(slices, modes=modes, progress=progress)
    with whole_files(arguments.output) as folder:
        write_series(model_phases(model, count, times=slices.times, grid=model.fit.box), folder / "synthetic.seq.nrrd")
        model.save(folder / "model.npz")
        write_fit_report(model, slices, folder / "report.html")
    return {"phases": count, **fit_figures(model.fit), "output": arguments.output}


def fit_figures(fit: SliceFit) -> Figures:
    return {
        "held_out_frames": len(fit.held_out),
        "held_out_rms_without_motion": fit.uncorrected,
        "held_out_rms_with_motion": fit.corrected,
        "unexplained_frames": fit.unexplained,
        "unsettled_frames": fit.unsettled,
    }


def require_no_unsorted_choice(series: Series) -> None:
    """One volume gives no model. Where its DICOM files can be read as unsorted slices, say how."""
    choices = [label for label in series.notes.get("other_choices", []) if "as unsorted slices" in label]
    if len(series) == 1 and choices:
        raise RespMotionError(
            "Found one volume. To fit a model to its slices, pick this with --choose N:\n  " + "\n  ".join(choices)
        )


def _surrogate(arguments: Arguments, series: Series, kept: list[int]) -> list[Trace] | Array | None:
    """--signals or else --trace, so that the second is refused beside the first."""
    if "signals" not in arguments:
        return traces_from(arguments) or None
    path = arguments.take("signals")
    if len(signals := read_signals(path)) != len(series):
        raise RespMotionError(
            f"{path} has {len(signals)} rows. Expected one for each of the input's {len(series)} frames, even if some "
            "are left out. For a signal with times of its own, use --trace."
        )
    return np.take(signals, kept, axis=0)


def _series_file(arguments: Arguments, name: str) -> Path | None:
    """Its ending is checked before the fit takes its time."""
    path: Path | None = arguments.take(name)
    if path and not path.name.endswith((".nrrd", ".nii", ".nii.gz")):
        raise RespMotionError(f"Cannot write a series as {path.name}. End the name in .seq.nrrd, .nii or .nii.gz.")
    return path
