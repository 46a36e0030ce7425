"""The leave-one-out test as CSV tables and an HTML report."""

import numpy as np

from ..core.body import busiest_point
from ..core.grid import PLANE_NORMALS, Array, Grid
from ..io.atomic import PathLike, whole_files
from ..io.tables import write_table
from ..options import PlaneName
from ..validation.checks import summary
from ..validation.results import MEASURES, UNCORRECTED, Measure, Validation
from .page import Page, number
from .pictures import Section, as_png, new_figure, overlay, show
from .review import add_checks

_COMPARED: tuple[Measure, ...] = ("surface_rms_mm", "dice", "landmark_error_mm", "field_error_mm", "ncc")


def write_validation(validation: Validation, folder: PathLike) -> None:
    """Write `report.html`, `frames.csv` and `positions.csv`.

    Args:
        validation: The result of `validate`.
        folder: Where to write. It is made if need be.

    Raises:
        RespMotionError: If the folder cannot be written to.
    """
    html = _page(validation).html()
    with whole_files(folder) as scratch:
        write_table(validation.table, scratch / "frames.csv")
        write_table(validation.scan, scratch / "positions.csv")
        (scratch / "report.html").write_text(html, encoding="utf-8")


def _page(validation: Validation) -> Page:
    page, plane = Page("Motion model: leave-one-out validation"), validation.plane
    main = validation.techniques[-1]
    names, means = (UNCORRECTED, *validation.techniques), validation.means()
    page.verdict(summary(validation.checks), passed=validation.passed)
    page.section(
        "Checks",
        f"Each left-out frame's estimate by {main} must meet the limits, which extend those of AAPM TG-132. The "
        "worst frame is shown. The contours are the lungs, unless other masks were given.",
    )
    add_checks(page, validation.checks)
    page.section("Frames that were not left out", "Their registration was reviewed all the same.")
    frames = {
        why: [frame for frame, each in validation.untested.items() if each == why]
        for why in validation.untested.values()
    }
    page.table(("Why", "Frames"), ((why.capitalize(), ", ".join(map(str, each))) for why, each in frames.items()))

    page.section(
        "Accuracy",
        f"Each of {len(validation.values(main, 'ncc'))} frames was left out of the model, and estimated from its "
        f"{plane.name} slice at {'LPS'[PLANE_NORMALS[plane.name]]} = {plane.position:.1f} mm or from its surrogate. "
        "Figures are means over frames. The fit raises NCC, so go by distances and Dice.",
    )
    page.table(
        ("", *names),
        (
            [label, *(number(means[name][key], 2 if key.endswith("mm") else 3) for name in names)]
            for key, label in MEASURES.items()
        ),
    )
    page.picture(_spread(validation), "The spread of each measure over the frames")

    page.section("Paired t-tests", f"Two-tailed p-values for {main} against each of the others.")
    rivals = validation.compared[:-1]
    page.table(
        ("", *rivals),
        ([MEASURES[key], *(_p(validation.p_value(main, name, key)) for name in rivals)] for key in _COMPARED),
    )

    page.section(
        "Navigator position", "The score that chose the slice, and image-driven PCA's error with the slice elsewhere."
    )
    page.picture(_positions(validation), "Score and error against position")

    page.section(
        "Before and after",
        f"Frame {validation.example.frame}, the deepest breath that was tested, in magenta. The reference is green. "
        "They are grey where they agree.",
    )
    page.picture(_overlays(validation), "The frame over the reference, before and after correction")
    if validation.example.surface is not None:
        page.picture(_surfaces(*validation.example.surface), "The frame's lung surface, coloured by distance")
    return page


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, 3)


def _spread(validation: Validation) -> bytes:
    names = validation.compared
    keys = [key for key in _COMPARED if np.isfinite(validation.table[key]).any()][:3]
    figure = new_figure(10.5, 2.6)
    for axes, key in zip(figure.subplots(1, len(keys), sharey=True), keys, strict=True):
        for row, name in enumerate(names):
            values = validation.values(name, key)
            axes.plot(values, -row + np.linspace(-0.25, 0.25, len(values)), ".", markersize=4)
        axes.set_yticks(-np.arange(len(names)), names)
        axes.set_xlabel(MEASURES[key])
    return as_png(figure)


def _positions(validation: Validation) -> bytes:
    figure, plane = new_figure(10.5, 2.8), validation.plane
    scores, errors = figure.subplots(1, 2, sharex=True)
    scores.plot(plane.positions, plane.scores)
    errors.plot(validation.scan["position_mm"], validation.scan["field_error_mm"], "o-")
    for axes, label in ((scores, "Score"), (errors, "From the registration (mm)")):
        axes.axvline(plane.position, color="0.4", linestyle=":", label="chosen")
        axes.set(xlabel=f"{plane.name.capitalize()} position (mm)", ylabel=label, ylim=(0, 1.1 * axes.get_ylim()[1]))
    scores.legend(frameon=False)
    return as_png(figure)


def _overlays(validation: Validation) -> bytes:
    example, grid = validation.example, Grid.of(validation.reference)
    busiest = busiest_point(np.abs(example.deformation.field[..., 2]), example.deformation.grid)
    planes: tuple[PlaneName, ...] = ("coronal", "sagittal") if grid.plane_axis is None else (grid.plane_name,)
    sections = [Section(grid, plane, busiest) for plane in planes]
    figure = new_figure(10.5, 4)
    panels = iter(
        figure.subplots(1, 2 * len(sections), width_ratios=[each.grid.size[0] for each in sections for _ in range(2)])
    )
    for section in sections:
        frame = section.of(example.image)
        sources = example.deformation.move_points_back(section.grid.points())
        show(next(panels), overlay(frame, section.of(validation.reference)), "Before")
        show(next(panels), overlay(frame, section.of(validation.reference, sources)), "After")
    return as_png(figure)


def _surfaces(points: Array, before: Array, after: Array) -> bytes:
    """The lung surface from the front and a little below, so that the diaphragm shows."""
    figure = new_figure(10.5, 4)
    sagittal = np.ptp(points[:, 0]) < 0.3 * np.ptp(points[:, 1])  # planes that the front view would see edge on
    across, up, away = (np.eye(3)[[1, 2, 0]] if sagittal else [[1, 0, 0], [0, -0.6, 0.8], [0, 0.8, 0.6]]) @ points.T
    order, panels = np.argsort(-away), figure.subplots(1, 2)
    for axes, distances, title in zip(panels, (before, after), ("Before", "After"), strict=True):
        dots = axes.scatter(
            across[order], up[order], 7, distances[order], vmin=0, vmax=max(np.percentile(before, 98), 1), linewidths=0
        )
        axes.set(title=title, aspect="equal")
        axes.set_axis_off()
    figure.colorbar(dots, ax=panels, label="Lung surface distance (mm)")
    return as_png(figure)
