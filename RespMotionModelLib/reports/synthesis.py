"""The HTML report on synthetic phases."""

import numpy as np

from ..core.images import intensity_range
from ..io.atomic import PathLike, whole_file
from ..synthesis.trajectories import DIRECTIONS
from ..validation.artefacts import SynthesisReview
from .page import Page, number
from .pictures import Section, as_gif, as_png, new_figure, show


def write_synthesis_report(review: SynthesisReview, path: PathLike) -> None:
    """Write a review of synthetic phases as one self-contained HTML file.

    Args:
        review: The result of `review_synthesis`.
        path: The file.

    Raises:
        RespMotionError: If the file cannot be written.
    """
    page = Page("Synthetic 4-D images")
    section = Section(review.original.grid, review.section, review.centre)
    before, after = (
        np.array([section.of(frame) for frame in series]) for series in (review.original, review.synthetic)
    )
    window = intensity_range(before)
    page.section(
        "Before and after",
        f"A {review.section} section. The original is on the left of the animation, and on top in the phases that "
        "changed most.",
    )
    page.picture(
        as_gif(np.interp(np.concatenate([before, after], axis=2), window, (0, 1)), 0.3), "Both, breathing", "gif"
    )
    changed = np.sort(np.argsort(-np.square(before - after).sum(axis=(1, 2)))[:3])
    figure = new_figure(10.5, min(7 * before.shape[1] / before.shape[2] + 0.7, 8))
    for row, name, views in zip(
        figure.subplots(2, len(changed)), ("Original", "Synthetic"), (before, after), strict=True
    ):
        for axes, phase in zip(row, changed, strict=True):
            show(axes, views[phase], f"{name}, phase {phase}", window)
    page.picture(as_png(figure), f"{review.section.capitalize()} views")

    page.section(
        "Artefact score",
        "By how many per cent the seams between slices stand out from those beside them. Lower is better.",
    )
    page.table(("", "Score"), ((name, number(score)) for name, score in review.scores.items()))

    page.section(
        "Amplitude kept",
        "The synthetic motion's peak-to-peak amplitude over the body, as a share of the registered one. Slices from "
        "deeper breaths inflate the latter. A low artefact score means little if this is low too.",
    )
    notes = review.synthetic.notes
    page.table(
        ("", "Found"),
        [
            ("Amplitude kept (%)", number(100 * review.amplitude_kept, 1)),
            ("Frames averaged into the anatomy", number(notes.get("frames_averaged", np.nan), 0)),
        ],
    )

    page.section(
        "Modes", "Of the registered fields, before remodelling. Breathing lies in the first few; the rest is artefact."
    )
    figure = new_figure(10.5, 3)
    values, weights = figure.subplots(1, 2)
    values.bar(np.arange(len(review.components.modes)) + 1, review.components.variances, log=True)
    values.set(xlabel="Mode", ylabel="Eigenvalue (mm²)")
    for mode, column in enumerate(review.components.weights.T[:4], start=1):
        weights.plot(column, "o-", label=f"mode {mode}")
    weights.set(xlabel="Phase", ylabel="Weight (mm)")
    weights.legend(frameon=False)
    page.picture(as_png(figure), "Eigenvalues and weights")

    if review.trajectories:
        _add_trajectories(page, review)
    with whole_file(path) as scratch:
        scratch.write_text(page.html(), encoding="utf-8")


def _add_trajectories(page: Page, review: SynthesisReview) -> None:
    page.section(
        "Trajectories",
        "Of the target, by template tracking. CC is their correlation, and D their mean difference in mm.",
    )
    figure = new_figure(10.5, 2.8)
    for axes, (direction, axis) in zip(figure.subplots(1, 3), DIRECTIONS.items(), strict=True):
        for name, path in review.trajectories.items():
            axes.plot(path[:, axis] - path[:, axis].mean(), "o-", label=name)
        axes.set(xlabel="Phase", ylabel=f"{direction} (mm)")
    figure.axes[0].legend(frameon=False)
    page.picture(as_png(figure), "Trajectories")
    header = ["", *(f"{measure} {direction}" for direction in DIRECTIONS for measure in ("CC", "D"))]
    page.table(
        header,
        (
            [pair, *(number(value, 3) for each in row.values() for value in each)]
            for pair, row in review.agreements().items()
        ),
    )
