"""`respmotion track`."""

import time
from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk

from ..core.progress import Progress
from ..errors import RespMotionError
from ..io.series import write_series
from ..io.tables import write_table
from ..jobs import tracking
from ..model.storage import load_model
from ..options import TrackOptions
from .arguments import Arguments
from .inputs import series_from, target_from
from .main import Figures
from .trace_tracking import is_trace, track_by_trace


def track(arguments: Arguments, progress: Progress | None) -> Figures:
    model, path = load_model(arguments.take("model")), arguments.take("input")
    if is_trace(path, model):
        return track_by_trace(model, path, arguments, progress)
    slices = series_from(arguments, path)
    target, options = target_from(arguments), arguments.options(TrackOptions)
    report, outlined = arguments.take("report"), arguments.take("outlines")
    arguments.refuse_the_rest()
    series, start = slices(), time.perf_counter()
    result = tracking.track(model, series, target=target, progress=progress, **options)
    seconds = time.perf_counter() - start
    outlines = None
    if outlined or (report and isinstance(target, sitk.Image | Mapping)):
        if not isinstance(target, sitk.Image | Mapping):
            raise RespMotionError("To write outlines, give --labels.")
        aim = {name: options.get(name) for name in ("drawn_on", "label")}
        outlines = tracking.target_outlines(model, result, series, target, **aim)
    if outlined and outlines:
        write_series(outlines, outlined)
    if report:
        from ..reports.tracking import write_tracking_report  # matplotlib takes a while to load

        write_tracking_report(result, series, report, outlines=outlines)
    write_table(result.table(), arguments.output)
    return {
        "slices": len(result),
        "not_applicable": np.count_nonzero(~result.applicable),
        "median_ncc": np.median(result.ncc),
        "median_uncertainty_mm": np.median(result.uncertainty),
        "last_drift_lps_mm": result.drifts[-1],
        **({} if result.seen is None else {"target_seen": np.count_nonzero(result.seen)}),
        **({} if result.beam_on is None else {"duty_cycle": result.duty_cycle}),
        "ms_a_slice": 1000 * seconds / len(result),
        "output": arguments.output,
    }
