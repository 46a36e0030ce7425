"""`respmotion sort`, `remodel` and `synthesize`."""

import time
from pathlib import Path
from typing import Any

from ..core.grid import Array
from ..core.places import is_unsorted
from ..core.progress import Progress, portion
from ..errors import RespMotionError
from ..io.atomic import whole_files
from ..io.motion import save_motion
from ..io.series import read_series, write_series
from ..io.sheets import Sheet
from ..io.tables import write_table
from ..jobs.synthesis import remove_artefacts
from ..options import ArtefactOptions, RemodelOptions, SortOptions
from ..synthesis.remodel import remodel as remodel_motion
from ..synthesis.sorting import peak_column, sort_slices
from .arguments import Arguments
from .fitting import synthesize_from_slices
from .inputs import (
    held,
    image_from,
    is_archive,
    motion_from,
    motion_of_series,
    selection_from,
    series_from,
    target_from,
    trace_from,
)
from .main import Figures


def sort(arguments: Arguments, progress: Progress | None) -> Figures:
    from ..reports.sorting import write_sorting_report  # matplotlib takes a while to load

    if "trace" in arguments and "surrogate" in arguments:
        raise RespMotionError("Leave out --surrogate: the trace takes its place.")
    read, trace, peaks = series_from(arguments, arguments.take("input")), trace_from(arguments), arguments.take("peaks")
    options: dict[str, Any] = arguments.options(SortOptions) | ({"surrogate": trace} if trace else {})
    arguments.refuse_the_rest()
    slices = read()
    phases = sort_slices(slices, peaks=peaks and _peaks(peaks, slices.times is not None), progress=progress, **options)
    sorting = phases.sorting
    with whole_files(arguments.output) as folder:
        write_series(phases, folder / "phases.seq.nrrd")
        write_table(sorting.table(), folder / "slices.csv")
        write_table(sorting.peak_table(), folder / "peaks.csv")
        write_sorting_report(phases, folder / "report.html")
    return {
        "phases": len(phases),
        "end_inhale_phase": 0,
        "end_exhale_phase": sorting.end_exhale,
        "period_s": sorting.period if sorting.timed else None,
        "empty_bins": [f"phase {phase} at position {position}" for phase, position in sorting.empty_bins],
        "unclear_positions": sorting.unclear_positions,
        "output": arguments.output / "phases.seq.nrrd",
    }


def _peaks(path: Path, timed: bool) -> Array:
    sheet = Sheet(path)
    unnamed = 0 if sheet.width == 1 and not sheet.names else None
    if (column := sheet.find(f"{peak_column(timed)}(_s)?") if sheet.names else unnamed) is None:
        raise RespMotionError(
            f"Expected a column '{peak_column(timed)}' in {path}, since the slices have {'' if timed else 'no '}times, "
            f"and found: {', '.join(sheet.heads) or 'no names'}."
        )
    sheet.require_unit(column, "s")
    return sheet.numbers(column)


def remodel(arguments: Arguments, progress: Progress | None) -> Figures:
    start, motion, options = time.perf_counter(), motion_from(arguments), arguments.options(RemodelOptions)
    arguments.refuse_the_rest()
    smooth = remodel_motion(motion(portion(progress, 0, 0.6)), progress=portion(progress, 0.6, 1), **options)
    save_motion(smooth, arguments.output)
    return {
        "phases": len(smooth),
        "reference": smooth.reference_index,
        **{name: smooth.notes[name] for name in ("amplitude_kept", "slices_checked")},
        "seconds": time.perf_counter() - start,
        "output": arguments.output,
    }


def synthesize(arguments: Arguments, progress: Progress | None) -> Figures:
    from ..reports.synthesis import write_synthesis_report  # matplotlib takes a while to load

    start = time.perf_counter()
    if is_archive(arguments.peek("input")) or "fields" in arguments:
        motion = motion_from(arguments, hold_frames=True)
    else:
        series, kept = selection_from(arguments, arguments.take("input"))()
        if is_unsorted(frames := series.select(kept)):
            if "method" not in arguments:
                return synthesize_from_slices(arguments, frames, progress) | {"seconds": time.perf_counter() - start}
            frames = sort_slices(frames)
        motion = motion_of_series(arguments, lambda: held(frames))
    options = {
        "image": image_from(arguments, "image"),
        "target": target_from(arguments),
        "cine": read_series(arguments.take("cine")) if "cine" in arguments else None,
        **arguments.options(ArtefactOptions),
    }
    arguments.refuse_the_rest()
    result = remove_artefacts(motion(portion(progress, 0, 0.35)), progress=portion(progress, 0.35, 1), **options)
    with whole_files(arguments.output) as folder:
        write_series(result.phases, folder / "synthetic.seq.nrrd")
        save_motion(result.motion, folder / "motion.npz")
        write_synthesis_report(result.review, folder / "report.html")
    agreements = result.review.agreements().items()
    return {
        "phases": len(result.phases),
        "reference": result.motion.reference_index,
        "artefact_score": result.review.scores,
        "amplitude_kept": result.review.amplitude_kept,
        "frames_averaged": result.phases.notes["frames_averaged"],
        **{pair: {name: each._asdict() for name, each in row.items()} for pair, row in agreements},
        "seconds": time.perf_counter() - start,
        "output": arguments.output,
    }
