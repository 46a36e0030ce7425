"""The HTML report on how slices were sorted."""

import numpy as np
from matplotlib.axes import Axes

from ..core.grid import Array
from ..core.images import intensity_range
from ..errors import RespMotionError
from ..io.atomic import PathLike, whole_file
from ..options import PlaneName
from ..synthesis.sorting import SortedSeries, Sorting
from .page import Page, number
from .pictures import Section, as_png, new_figure, show

_POSITIONS_A_PICTURE = 40
_ROW_SHARE = 0.7  # of a row's height that the signal's range takes


def write_sorting_report(sorted_series: SortedSeries, path: PathLike) -> None:
    """Write each position's breathing signal, its peaks and its empty bins as one self-contained HTML file.

    Args:
        sorted_series: The result of `sort_slices`.
        path: The file.

    Raises:
        RespMotionError: If the series did not come from `sort_slices`, or the file cannot be written.
    """
    if not isinstance(sorted_series, SortedSeries):
        raise RespMotionError(
            f"Expected the result of sort_slices, and found a {type(sorted_series).__name__}, which does not say how "
            "it was sorted. Sort the slices again."
        )
    sorting, page = sorted_series.sorting, Page("Sorted slices")
    phases, positions = sorting.chosen.shape
    unit, unclear = "s" if sorting.timed else "slices", sorting.unclear_positions
    page.section("Summary", "Phase 0 is end-inhale. Positions count along the volumes' slices, from 0.")
    page.table(
        ("", "Found"),
        [
            ("Positions", str(positions)),
            ("Peaks of breathing", str(len(sorting.peaks))),
            (f"Usual breath ({unit})", number(sorting.period, 1)),
            ("Phase of end-exhale", str(sorting.end_exhale)),
            ("Empty bins", f"{len(sorting.empty_bins)} of {phases * positions}"),
            ("Positions without clear breathing", _listed(unclear)),
        ],
    )

    page.section(
        "Across the slices", "A position that was sorted wrongly shows as a step in the diaphragm or the skin."
    )
    page.picture(_across_the_slices(sorted_series), "End-inhale and end-exhale, cut across the slices")

    page.section(
        "Signals, peaks and bins",
        f"Each signal rises on breathing in, and is grey if it shows no clear breathing. Dots are the slices that were "
        f"chosen. Triangles are the peaks, with their {'time in seconds' if sorting.timed else 'slice number'}: if one "
        "is wrong or missing, correct the table of peaks and sort again. A cross is a bin that no slice fell into, and "
        "that took the nearest one.",
    )
    for rows in np.array_split(np.arange(positions), -(-positions // _POSITIONS_A_PICTURE)):
        figure = new_figure(10.5, 0.9 + 0.42 * len(rows))
        signals, bins = figure.subplots(1, 2, sharey=True, width_ratios=(4, 1))
        _draw_signals(signals, sorting, rows, unclear)
        _draw_bins(bins, sorting, rows)
        page.picture(as_png(figure), f"The signals and bins of positions {rows[0]} to {rows[-1]}")

    page.section("Positions", "The same, in figures.")
    empty = sorting.empty_bins
    page.table(
        ("Position", "Slices", "Breathing", f"Peaks ({unit})", "Empty phases"),
        (
            (
                str(position),
                str(np.count_nonzero(sorting.positions == position)),
                "unclear" if position in unclear else "clear",
                _listed([number(peak, 1) for peak in _peaks_at(sorting, position)]),
                _listed(empty[empty[:, 1] == position, 0].tolist()),
            )
            for position in range(positions)
        ),
    )
    with whole_file(path) as scratch:
        scratch.write_text(page.html(), encoding="utf-8")


def _listed(items: list[int] | list[str]) -> str:
    return ", ".join(map(str, items)) or "none"


def _peaks_at(sorting: Sorting, position: int) -> Array:
    """The peaks that fell while a position was imaged, or just beside that time."""
    times = sorting.times[sorting.positions == position]
    step = np.median(np.diff(times))
    return sorting.peaks[(sorting.peaks > times[0] - 2 * step) & (sorting.peaks < times[-1] + 2 * step)]


def _across_the_slices(series: SortedSeries) -> bytes:
    plane: PlaneName = "sagittal" if series.grid.plane_name == "coronal" else "coronal"
    section = Section(series.grid, plane, series.grid.centre)
    phases = {"End-inhale": 0, "End-exhale": series.sorting.end_exhale}
    views = np.array([section.of(series[phase]) for phase in phases.values()])
    figure = new_figure(10.5, min(5.2 * views.shape[1] / views.shape[2] + 0.4, 5))
    for axes, view, (name, phase) in zip(figure.subplots(1, 2), views, phases.items(), strict=True):
        show(axes, view, f"{name}, phase {phase}", intensity_range(views))
    return as_png(figure)


def _draw_signals(axes: Axes, sorting: Sorting, positions: Array, unclear: list[int]) -> None:
    """One row for each position, all on one scale."""
    low, high = np.percentile(sorting.signal, [1, 99])
    heights = _ROW_SHARE * ((sorting.signal - low) / max(high - low, 1e-30) - 0.6) + sorting.positions
    for position in positions:
        here, chosen, peaks = sorting.positions == position, sorting.chosen[:, position], _peaks_at(sorting, position)
        start, colour = sorting.times[here][0], "0.6" if position in unclear else "C0"
        tops = np.interp(peaks, sorting.times[here], heights[here])
        axes.plot(sorting.times[here] - start, heights[here], color=colour, linewidth=1)
        axes.plot(sorting.times[chosen] - start, heights[chosen], ".", color=colour, markersize=4)
        axes.plot(peaks - start, tops, "v", color="C1", markersize=5)
        for peak, top in zip(peaks, tops, strict=True):
            axes.text(peak - start, top, f"   {peak:.1f}", fontsize=7, in_layout=False, clip_on=True)
    axes.set(
        xlabel=f"{'Seconds' if sorting.timed else 'Slices'} from the position's first slice",
        ylabel="Position",
        yticks=positions,
        ylim=(positions[0] - 0.7, positions[-1] + 0.8),
    )


def _draw_bins(axes: Axes, sorting: Sorting, positions: Array) -> None:
    count = len(sorting.chosen)
    axes.plot(*(each.ravel() for each in np.meshgrid(np.arange(count), positions)), ".", color="0.8", markersize=4)
    axes.plot(*sorting.empty_bins[np.isin(sorting.empty_bins[:, 1], positions)].T, "x", color="C3")
    axes.set(xlabel="Phase", xticks=np.arange(0, count, -(-count // 10)), xlim=(-0.7, count - 0.3))
