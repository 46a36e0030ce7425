"""The HTML report on a model that was fitted to unsorted slices."""

from collections.abc import Iterable

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..core.images import intensity_range, voxels_of
from ..core.series import Series, as_series
from ..errors import RespMotionError
from ..io.atomic import PathLike, whole_file
from ..model.fitted_model import UNSETTLED, FittedModel, SliceFit
from ..options import PlaneName
from ..synthesis.from_model import model_volumes
from .page import Page, number
from .pictures import Section, as_png, new_figure, show

_PLANES: tuple[PlaneName, ...] = ("coronal", "sagittal", "axial")
_UNEXPLAINED_SHOWN = 4
_MODES_SHOWN = 3
_THICKEST = 10.0  # mm: of a plane whose file gives only the gap to the next


def write_fit_report(model: FittedModel, slices: Series | Iterable[sitk.Image], path: PathLike) -> None:
    """Write the reconstruction, slices beside their predictions, the weights and the misfit as one HTML file.

    Args:
        model: The result of `fit_model`.
        slices: The slices that it was fitted to, in the same order.
        path: The file.

    Raises:
        RespMotionError: If the model did not come straight from `fit_model`, the number of slices is not that of the
            fit, or the file cannot be written.
    """
    if not isinstance(model, FittedModel):
        raise RespMotionError(
            f"Expected the result of fit_model, and found a {type(model).__name__}, which does not say how well it "
            "fits. A model file does not keep that: fit the slices again."
        )
    series, fit, page = as_series(slices), model.fit, Page("A model from unsorted slices")
    if len(series) != len(model.weights):
        raise RespMotionError(f"Found {len(series)} slices. Expected the {len(model.weights)} that were fitted.")
    page.section("Summary", "Frames count from 0, in the order in which they were given.")
    page.table(
        ("", "Found"),
        [
            ("Frames", str(len(series))),
            ("Modes", str(model.mode_count)),
            ("The reference: end-exhale, at the moment of frame", str(model.reference_index)),
            ("Its voxels (mm)", " x ".join(number(step, 1) for step in Grid.of(model.reference).spacing)),
            ("Unexplained frames", str(len(fit.unexplained))),
            ("Unsettled frames", str(len(fit.unsettled))),
        ],
    )

    page.section(
        "Reconstruction",
        "Motion that the model has missed shows as a blurred or stepped diaphragm or skin. Where no slice passed, the "
        "volume is filled smoothly, and shows no anatomy.",
    )
    page.picture(_reconstruction(model), "The reference volume in three planes")

    page.section(
        "Held-out slices",
        f"{len(fit.held_out)} frames were kept out of the volume and the modes until those were tested. Only their own "
        "weights were fitted, as in tracking. The differences are in the images' unit, and include their noise.",
    )
    page.table(
        ("Predicted by", "RMS difference"),
        [("A still volume, without motion", f"{fit.uncorrected:.3g}"), ("The model", f"{fit.corrected:.3g}")],
    )

    page.section(
        "Slices and their predictions",
        "A prediction is the reference, moved by that frame's weights and averaged through the slice's thickness. "
        "Similarity is the part of the predicted local contrast that the frame shows. A slab shows its middle slice.",
    )
    for title, frame in _examples(fit):
        caption = f"{title}: frame {frame}, similarity {number(fit.similarity[frame])}"
        page.picture(_beside_its_prediction(model, series[frame], frame, caption), caption)

    page.section(
        "Weights",
        "The band is one standard deviation of the first weight, to either side. It is wide where a slice and those "
        "before and after it show little motion.",
    )
    page.picture(_weights(model), "The weights and their uncertainty over time")

    _list(page, fit, "Unexplained frames", "The model cannot explain these, so they counted little.", fit.unexplained)
    meaning = f"The first weight of these is uncertain by more than {UNSETTLED} of its standard deviation over time."
    _list(page, fit, "Unsettled frames", meaning, fit.unsettled)
    with whole_file(path) as scratch:
        scratch.write_text(page.html(), encoding="utf-8")


def _list(page: Page, fit: SliceFit, heading: str, meaning: str, frames: list[int]) -> None:
    page.section(heading, meaning if frames else "None.")
    times = np.full(len(fit.shares), np.nan) if fit.times is None else fit.times
    columns = {"Time (s)": times, "Similarity": fit.similarity, "Share": fit.shares, "Uncertainty": fit.uncertainty}
    if frames:
        rows = ([str(frame), *(number(column[frame]) for column in columns.values())] for frame in frames)
        page.table(("Frame", *columns), rows)


def _examples(fit: SliceFit) -> list[tuple[str, int]]:
    ranked, unexplained = np.argsort(fit.similarity).tolist(), set(fit.unexplained)
    explained = [frame for frame in ranked if frame not in unexplained]
    places = {"Best": -1, "Usual": len(explained) // 2, "Worst explained": 0} if explained else {}
    others = [("Unexplained", frame) for frame in ranked if frame in unexplained]
    return [(title, explained[place]) for title, place in places.items()] + others[:_UNEXPLAINED_SHOWN]


def _reconstruction(model: FittedModel) -> bytes:
    box = model.fit.box
    views = [Section(box, plane, model.basis.busiest_point).of(model.reference) for plane in _PLANES]
    widths, window = [view.shape[1] / view.shape[0] for view in views], intensity_range(voxels_of(model.reference))
    figure = new_figure(10.5, min(10.2 / sum(widths), 5) + 0.4)
    for axes, view, plane in zip(figure.subplots(1, 3, width_ratios=widths), views, _PLANES, strict=True):
        show(axes, view, plane.capitalize(), window)
    return as_png(figure)


def predicted_slice(model: FittedModel, grid: Grid, frame: int) -> sitk.Image:
    """What the model expects of the middle slice of a frame on this grid."""
    axis = grid.slice_axis
    thickness = grid.spacing[axis] if grid.size[axis] == 1 else min(grid.spacing[axis], _THICKEST)
    return model_volumes(model, grid=grid.slice_at(axis, grid.size[axis] // 2, thickness))[frame]


def _beside_its_prediction(model: FittedModel, image: sitk.Image, frame: int, caption: str) -> bytes:
    prediction = predicted_slice(model, Grid.of(image), frame)
    plane = Grid.of(prediction)
    section = Section(plane, plane.plane_name, plane.centre)
    points = _onto(plane, section.grid.points())
    acquired, predicted = section.of(image, points), section.of(prediction, points)
    low, high = intensity_range(voxels_of(model.reference))
    figure = new_figure(10.5, min(3.4 * acquired.shape[0] / acquired.shape[1], 3.4) + 0.4)
    first, second, third = figure.subplots(1, 3)
    show(first, acquired, caption, (low, high))
    show(second, predicted, "Predicted", (low, high))
    show(third, acquired - predicted, "Difference, at the same contrast", ((low - high) / 2, (high - low) / 2))
    return as_png(figure)


def _onto(plane: Grid, points: Array) -> Array:
    """The nearest points of a plane, which may be oblique."""
    normal = plane.axes[:, plane.slice_axis]
    return np.asarray(points - ((points - plane.centre) @ normal)[..., None] * normal)


def _weights(model: FittedModel) -> bytes:
    fit, weights = model.fit, model.weights[:, : min(model.mode_count, _MODES_SHOWN)]
    clock = np.arange(len(weights)) if fit.times is None else fit.times
    order, spread = np.argsort(clock, kind="stable"), fit.uncertainty * weights[:, 0].std()
    figure = new_figure(10.5, 4.6)
    above, below = figure.subplots(2, 1, sharex=True, height_ratios=(3, 1))
    edges = (weights[order, 0] + sign * spread[order] for sign in (-1, 1))
    above.fill_between(clock[order], *edges, color="C0", alpha=0.3, linewidth=0)
    for mode, line in enumerate(weights[order].T):
        above.plot(clock[order], line, color=f"C{mode}", linewidth=1, label=f"Mode {mode + 1}", zorder=3 - mode / 10)
    if fit.unexplained:
        above.plot(clock[fit.unexplained], weights[fit.unexplained, 0], "x", color="C3", label="Unexplained", zorder=4)
    above.set(ylabel="Weight (mm)")
    figure.legend(loc="outside upper center", ncols=_MODES_SHOWN + 1, frameon=False)
    below.plot(clock[order], fit.uncertainty[order], linewidth=1)
    below.axhline(UNSETTLED, color="C3", linestyle=":")
    below.set(xlabel="Frame" if fit.times is None else "Time (s)", ylabel="Uncertainty", ylim=(0, None))
    return as_png(figure)
