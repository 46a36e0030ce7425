"""The review of a registration as one page, to print and sign."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from numpy.typing import ArrayLike

from ..core.grid import Array, Grid, as_points
from ..core.motion import Motion
from ..errors import RespMotionError
from ..io.atomic import PathLike, whole_file
from ..options import PlaneName
from ..validation.checks import FIGURES, Check, summary
from ..validation.measures import jacobian_image
from ..validation.review import RegistrationReview
from .page import Page, number
from .pictures import Section, as_png, new_figure, overlay, show

_MOST_ROWS = 12  # of frames, so that the page stays one sheet
_VIEW = 240.0  # mm across each overlay


def write_registration_review(review: RegistrationReview, path: PathLike, *, target: ArrayLike | None = None) -> None:
    """Write one printable HTML page: the verdict, each frame's figures, overlays, a Jacobian map, and lines to sign.

    Args:
        review: The result of `review_registration`.
        path: The file to write.
        target: A point of the reference, as (3,) in LPS mm, at which to show the overlays. None takes the worst place.

    Raises:
        RespMotionError: If the target is not one point within the frames, or the file cannot be written.
    """
    html = _page(review, None if target is None else checked_target(target, review.motion)).html()
    with whole_file(path) as scratch:
        scratch.write_text(html, encoding="utf-8")


def checked_target(target: ArrayLike, motion: Motion) -> Array:
    point, grid = as_points(target).ravel(), Grid.of(motion.reference)
    if point.shape != (3,) or not grid.contains(point):
        raise RespMotionError(f"Found the target {point.tolist()}. Expected one point in LPS mm, within {grid}.")
    return point


def add_checks(page: Page, checks: Iterable[Check]) -> None:
    rows = (
        (
            check.name,
            check.limit,
            _figure(check.found),
            _figure(check.uncorrected),
            "" if check.frame is None else str(check.frame),
            check.verdict,
            check.reason,
        )
        for check in checks
    )
    page.table(("", "Limit", "Found", "Uncorrected", "Frame", "Verdict", "Why"), rows)


def _figure(value: float) -> str:
    return number(value) if np.isfinite(value) else "-"


def _place(point: Array) -> str:
    return "LPS ({:.0f}, {:.0f}, {:.0f}) mm".format(*point)


def _page(review: RegistrationReview, target: Array | None) -> Page:
    page = Page("Registration review")
    page.verdict(summary(review.checks), passed=review.passed)
    add_review(page, review, target)
    return page


def add_review(page: Page, review: RegistrationReview, target: Array | None) -> None:
    """All but the verdict, down to the lines to sign."""
    motion, worst = review.motion, review.worst
    page.section(
        "Checks",
        f"{len(motion)} frames of {motion.frames.grid}, with frame {motion.reference_index} as the reference. Each "
        "field is held against features that were matched without it, and against a registration the other way. "
        "Every frame must meet the limits, which extend those of AAPM TG-132. The worst frame is shown."
        + " Only the region that was registered is reviewed."
        * (motion.region is not None),
    )
    add_checks(page, review.checks)
    _add_frames(page, review)

    frame, point = worst.frame, worst.point
    text = (
        f"The worst case is frame {frame} at {_place(point)} in the reference, where the field is "
        f"{worst.distance:.1f} mm from the evidence."
    )
    if target is not None:
        travel = [float(np.linalg.norm(each.move_points(target) - target)) for each in motion]
        frame, point = (int(np.argmax(travel)) if review.passed and any(travel) else frame), target
        text += (
            f" The pictures show frame {frame} at the target, {_place(point)}, which it moves {travel[frame]:.1f} mm."
        )
    page.section(
        "The worst case" if target is None else "The worst case, and the target",
        f"{text} The frame is magenta and the reference green: they are grey where they agree.",
    )
    page.picture(_pictures(motion, frame, point), "The frame over the reference before and after, and the Jacobian")
    page.signature()


def _add_frames(page: Page, review: RegistrationReview) -> None:
    table, text = review.table(), "The uncorrected figures are in brackets."
    shown = table["frame"]
    if len(shown) > _MOST_ROWS:
        order = np.lexsort((-table["inverse_consistency_mm"], table["passed"], shown != review.worst.frame))
        text += f" The chart has all {len(shown)} frames, and the table the worst {_MOST_ROWS // 2}."
        shown = np.sort(order[: _MOST_ROWS // 2])
    page.section("Frames", text)
    keys = [key for key in FIGURES if np.isfinite(table[key]).any()]

    def row(frame: int) -> list[str]:
        pairs = [(table[key][frame], table[f"uncorrected_{key}"][frame]) for key in keys]
        cells = ["-" if np.isnan(found) else f"{found:.2f} ({before:.2f})" for found, before in pairs]
        return [str(frame), str(table["features"][frame]), *cells, "yes" if table["passed"][frame] else "NO"]

    page.table(("Frame", "Features", *(FIGURES[key] for key in keys), "Passed"), map(row, shown))
    if len(shown) < len(table["frame"]):
        page.picture(_chart(table), "Each frame's figures, with and without correction")


def _chart(table: dict[str, Array]) -> bytes:
    figure, failed = new_figure(10.5, 1.7), ~table["passed"]
    for axes, key in zip(figure.subplots(1, 3, sharey=True), list(FIGURES)[:3], strict=True):
        axes.plot(table[f"uncorrected_{key}"], color="0.6", linewidth=0.8, label="uncorrected")
        axes.plot(table[key], linewidth=1, label="corrected")
        axes.plot(table["frame"][failed], table[key][failed], "x", color="tab:red", label="not passed")
        axes.set_title(FIGURES[key], fontsize=10)
        axes.set_xlabel("Frame")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return as_png(figure)


def _pictures(motion: Motion, frame: int, point: Array) -> bytes:
    """A row for each plane through the point, all in the reference's coordinates."""
    grid, image, deformation = Grid.of(motion.reference), motion.frames[frame], motion[frame]
    planes: tuple[PlaneName, ...] = ("coronal", "sagittal") if grid.plane_axis is None else (grid.plane_name,)
    figure, volumes = new_figure(10.5, 1.9 * len(planes) if len(planes) > 1 else 3.2), jacobian_image(deformation)
    rows = figure.subplots(len(planes), 3, squeeze=False)
    for (before, after, jacobian), plane in zip(rows, planes, strict=True):
        section = Section(grid, plane, point)
        reference, moved = section.of(motion.reference), deformation.move_points(section.grid.points())
        show(before, overlay(section.of(image), reference), f"Before, {plane}")
        show(after, overlay(section.of(image, moved), reference), "After")
        show(jacobian, reference, "Jacobian")
        values = section.of(volumes)
        colours = jacobian.imshow(values, cmap="RdBu_r", norm=TwoSlopeNorm(1, 0.5, 1.5), alpha=0.7)
        jacobian.imshow(np.where(values <= 0, 1, np.nan), cmap="autumn", vmin=0, vmax=1)
        for axes in (before, after, jacobian):
            _mark(axes, section, point, whole=axes is jacobian)
    figure.colorbar(colours, ax=rows, label="Volume ratio; folds are yellow", aspect=30, extend="both")
    return as_png(figure)


def _mark(axes: Axes, section: Section, point: Array, *, whole: bool) -> None:
    """Ring the point, and unless the section is to stay whole, close in on it."""
    place, size = section.place(point), np.array(section.grid.size[:2])
    axes.plot(*place, "o", color="orange", markerfacecolor="none", markersize=14)
    view = size if whole else np.minimum(np.multiply(_VIEW, (1, 0.7)) / section.grid.spacing[0], size)
    low = np.clip(place - view / 2, 0, size - view) - 0.5
    axes.set(xlim=(low[0], low[0] + view[0]), ylim=(low[1] + view[1], low[1]))
