"""A track as one HTML page: the path, the alarms, the gate and an animation."""

import numpy as np
import scipy
import SimpleITK as sitk

from ..core.grid import AXIS_NAMES, Array, Grid
from ..core.images import intensity_range
from ..core.series import Series
from ..errors import RespMotionError
from ..io.atomic import PathLike, whole_file
from ..tracking.track import Track
from .page import Page, number
from .pictures import Section, as_gif, as_png, new_figure

_MOST_FRAMES = 60  # in the animation
_NOTES = {
    "calibrated_by": "Calibrated by",
    "gain": "Gain",
    "offset": "Offset",
    "gain_error": "Expected error of the gain, as a share",
    "drift_removed": "Drift removed, in breaths' depths",
    "delay_s": "Delay behind the anatomy (s)",
    "clock_error_s": "Error of its clock (s)",
}
_GREEN, _YELLOW, _RED = (0.2, 1, 0.3), (1, 0.85, 0.2), (1, 0.2, 0.2)


def write_tracking_report(
    track: Track, slices: Series | None, path: PathLike, *, outlines: Series | None = None
) -> None:
    """Write a track's report, whole or not at all.

    Args:
        track: The track.
        slices: The slices that it is of. None, as for the track of a trace, leaves out the animation.
        path: An HTML file.
        outlines: The target in each slice, from `target_outlines`. Without them, a ring marks its centre.

    Raises:
        RespMotionError: If the track does not have a row for each slice, or the file cannot be written.
    """
    if slices is not None and len(track) != len(slices):
        raise RespMotionError(f"Found {len(track)} rows for {len(slices)} slices. Expected the track of these slices.")
    page, alarms = Page("Tracking"), np.count_nonzero(~track.applicable)
    page.section(
        "Summary", f"The alarm sounded for {alarms} of {len(track)} {track.rows_are}. Do not rely on those estimates."
    )
    page.table(("", "Found"), _figures(track))
    if track.alarms:
        page.table(
            ("Reason for the alarm", "Moments"), [(reason, str(count)) for reason, count in track.alarms.items()]
        )
    if track.notes:
        page.section(
            "The trace's calibration",
            "Gain times the trace, plus the offset, is in the unit of the model's own trace. Unless images or you gave "
            "the gain, it holds only if the patient breathed about as deeply as when the model was built.",
        )
        notes = {name: value if isinstance(value, str) else f"{value:.4g}" for name, value in track.notes.items()}
        page.table(("", "Found"), [(_NOTES[name], text) for name, text in notes.items()])
    page.section(
        "The motion", "Red dots are alarms." + " The beam is on in the green bands." * (track.beam_on is not None)
    )
    page.picture(_chart(track), "The motion and its expected error over time")
    if slices is not None:
        _add_animation(page, track, slices, outlines)
    with whole_file(path) as scratch:
        scratch.write_text(page.html(), encoding="utf-8")


def _add_animation(page: Page, track: Track, slices: Series, outlines: Series | None) -> None:
    first = int(np.clip(np.argmin(track.applicable) - _MOST_FRAMES // 2, 0, max(len(track) - _MOST_FRAMES, 0)))
    shown = range(first, min(first + _MOST_FRAMES, len(track)))
    page.section(
        "The slices",
        f"Slices {shown[0]} to {shown[-1]}. The bar and the target are red under an alarm, "
        + ("green with the beam on, and else yellow." if track.beam_on is not None else "and else green."),
    )
    step = 0.2 if track.times is None or len(track) < 2 else float(np.clip(np.median(np.diff(track.times)), 0.05, 1))
    frames = [_frame(track, n, slices[n], None if outlines is None else outlines[n]) for n in shown]
    size = np.max([frame.shape for frame in frames], axis=0)  # planes that take turns may differ
    page.picture(
        as_gif((np.pad(frame, [(0, n) for n in size - frame.shape]) for frame in frames), step), "The slices", "gif"
    )


def _figures(track: Track) -> list[tuple[str, str]]:
    good = track.applicable

    def most(values: Array) -> str:
        return number(values[good].max() if good.any() else np.nan, 1)

    rows = [("Expected error, median (mm)", number(np.median(track.uncertainty), 1))]
    rows.append(("Shift of the whole patient, largest (mm)", most(np.linalg.norm(track.drifts, axis=1))))
    if track.shifts is not None and track.seen is not None:
        rows.append(("Shift of the target alone, largest (mm)", most(np.linalg.norm(track.shifts, axis=1))))
        rows.append(("Slices that showed the target", f"{track.seen.mean():.0%}"))
    if track.beam_on is not None:
        rows.append(("Duty cycle", f"{track.duty_cycle:.0%}"))
    return rows


def _chart(track: Track) -> bytes:
    figure, x = new_figure(10.5, 4.6), np.arange(len(track)) if track.times is None else track.times
    motion, error = figure.subplots(2, 1, sharex=True, height_ratios=(3, 1))
    if track.positions is None:
        lines = {f"Mode {n + 1}": weights for n, weights in enumerate(track.weights.T[:3])}
    else:
        lines = {
            name: track.positions[:, axis] - np.median(track.positions[:, axis]) for axis, name in AXIS_NAMES.items()
        }
    for name, line in lines.items():
        motion.plot(x, line, label=name, linewidth=1)
    error.plot(x, track.uncertainty, color="0.3", linewidth=1)
    for axes, line in ((motion, next(iter(lines.values()))), (error, track.uncertainty)):
        axes.plot(x[~track.applicable], line[~track.applicable], ".", color="tab:red")
    if track.beam_on is not None:
        motion.fill_between(
            x,
            0,
            track.beam_on,
            step="post",
            transform=motion.get_xaxis_transform(),
            color="tab:green",
            alpha=0.15,
            linewidth=0,
        )
    motion.legend(loc="upper left", bbox_to_anchor=(1, 1))
    motion.set_ylabel("Weight (mm)" if track.positions is None else "From the median (mm)")
    error.set(xlabel="Slice" if track.times is None else "Time (s)", ylabel="Expected\nerror (mm)", ylim=0)
    return as_png(figure)


def _frame(track: Track, row: int, image: sitk.Image, outline: sitk.Image | None) -> Array:
    grid = Grid.of(image)
    centre = grid.centre if track.positions is None else track.positions[row]
    section = Section(grid, grid.plane_name, centre)
    values = section.of(image)
    picture = np.repeat(np.interp(values, intensity_range(values), (0, 1))[..., None], 3, axis=-1)
    colour = _RED if not track.applicable[row] else _GREEN if track.beam_on is None or track.beam_on[row] else _YELLOW
    picture[:5] = colour
    if track.positions is not None:
        rows, columns = np.indices(values.shape)
        x, y = section.place(centre)
        inside = np.hypot(columns - x, rows - y) < 6 if outline is None else section.of(outline) >= 0.5
        picture[scipy.ndimage.binary_dilation(inside) & ~inside] = colour
    return picture
