"""`respmotion sort`."""

from argparse import Namespace

from ..core.progress import Progress
from ..io.atomic import whole_files
from ..io.series import write_series
from ..io.sheets import Sheet
from ..io.tables import write_table
from ..synthesis.sorting import sort_slices
from .inputs import series_from, trace_from
from .main import Figures


def sort(options: Namespace, progress: Progress | None) -> Figures:
    phases = sort_slices(
        series_from(options),
        options.phases,
        surrogate=trace_from(options) or options.surrogate,
        bins=options.bins,
        peaks=options.peaks and Sheet(options.peaks).numbers(0),
        drop=options.drop,
        progress=progress,
    )
    sorting = phases.sorting
    with whole_files(options.output) as folder:
        write_series(phases, folder / "phases.seq.nrrd")
        write_table(sorting.table(), folder / "slices.csv")
        write_table(sorting.peak_table(), folder / "peaks.csv")
    return {
        "phases": len(phases),
        "end_inhale_phase": 0,
        "end_exhale_phase": sorting.end_exhale,
        "period_s": sorting.period,
        "empty_bins": [f"phase {phase} at position {position}" for phase, position in sorting.empty_bins],
        "output": options.output / "phases.seq.nrrd",
    }
