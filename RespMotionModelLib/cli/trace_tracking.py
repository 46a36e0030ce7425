"""`respmotion track`, with a breathing trace in place of slices."""

from pathlib import Path

import numpy as np

from ..breathing.trace_files import is_text_trace, read_trace
from ..core.progress import Progress
from ..io.tables import write_table
from ..jobs.trace_tracking import track_trace
from ..model.motion_model import MotionModel
from ..options import TraceOptions
from ..options.surrogate import TraceTrackOptions
from .arguments import Arguments
from .inputs import series_from, target_from
from .main import Figures

_IMAGE_ENDINGS = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")


def is_trace(path: Path, model: MotionModel) -> bool:
    """DICOM can hold slices and a waveform alike, so there the model decides."""
    return is_text_trace(path) or (model.surrogate is not None and not path.name.lower().endswith(_IMAGE_ENDINGS))


def track_by_trace(model: MotionModel, path: Path, arguments: Arguments, progress: Progress | None) -> Figures:
    reading, options = arguments.options(TraceOptions), arguments.options(TraceTrackOptions)
    images = series_from(arguments, arguments.take("calibrate_on")) if "calibrate_on" in arguments else None
    target, report = target_from(arguments), arguments.take("report")
    arguments.refuse_the_rest()
    trace = read_trace(path, **reading)
    result = track_trace(model, trace, images=images() if images else None, target=target, progress=progress, **options)
    if report:
        from ..reports.tracking import write_tracking_report  # matplotlib takes a while to load

        write_tracking_report(result, None, report)
    write_table(result.table(), arguments.output)
    return {
        "moments": len(result),
        "not_applicable": np.count_nonzero(~result.applicable),
        **({"alarms": result.alarms} if result.alarms else {}),
        "median_uncertainty_mm": np.median(result.uncertainty),
        "calibration": result.notes,
        **({} if result.beam_on is None else {"duty_cycle": result.duty_cycle}),
        "output": arguments.output,
    }
