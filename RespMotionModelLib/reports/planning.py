"""The results for planning and the review of their registration, as one page."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..applications.contours import ALLOWANCE, SLICE_ALLOWANCE, CarriedShape
from ..applications.plan import PlannedTarget
from ..core.grid import AXIS_NAMES, Array, Grid
from ..core.images import intensity_range
from ..core.kernels.warping import sample
from ..core.shapes import Shape
from ..options import PlaneName
from ..validation.checks import summary
from ..validation.review import RegistrationReview
from .page import Page
from .pictures import Section, as_png, new_figure, show
from .review import add_review

_AROUND = 25.0  # mm around the ITV, in the pictures
_MOST_SHOWN, _COLUMNS = 20, 5  # phases


def write_planning_report(
    target: PlannedTarget,
    shapes: CarriedShape,
    middle: sitk.Image,
    review: RegistrationReview,
    cautions: Sequence[str],
    path: Path,
) -> None:
    page, motion, table = Page(f"The motion of {target.name}"), target.motion, target.table()
    page.verdict(f"Registration review: {summary(review.checks)}", passed=review.passed)
    for caution in cautions:
        page.verdict(caution, passed=False)
    page.section(
        "Amplitude and ITV",
        f"'{target.name}' was drawn on phase {target.drawn_on}, and carried through {len(motion)} phases of "
        f"{motion.frames.grid}. The amplitude is that of its centre, from peak to peak. The ITV is all that it sweeps "
        f"from phase to phase, widened by {ALLOWANCE} mm and lengthened by {SLICE_ALLOWANCE} of a slice. "
        "It has no margin for set-up or for other breaths.",
    )
    amplitude, volumes = target.trajectory.amplitude, target.volumes
    figures = {f"{name} amplitude": f"{amplitude[axis]:.1f} mm" for axis, name in AXIS_NAMES.items()} | {
        "Drawn volume": f"{volumes[motion.reference_index]:.2f} ml",
        "At mid-position": f"{shapes.mid_position.millilitres():.2f} ml",
        "ITV": f"{target.itv_volume:.2f} ml",
    }
    page.table(list(figures), [list(figures.values())])
    view = _View(shapes.itv, Grid.of(middle))
    page.picture(_mid_position(view, shapes, middle), "The mid-position image, with the target and the ITV")

    page.section("Trajectory and volume", "The target's centre is in LPS mm. Phases are counted from 0.")
    rows = zip(*table.values(), strict=True)
    page.table(
        ("Phase", "Left (mm)", "Posterior (mm)", "Superior (mm)", "Volume (ml)"),
        ((str(phase), *(f"{each:.1f}" for each in place), f"{volume:.2f}") for phase, *place, volume in rows),
    )
    page.picture(_chart(target), "The trajectory, and the volume in each phase")
    page.section(
        "The contour on each phase",
        "Check that the red contour follows the target. The ITV is orange. Each cut is coronal, through the centre.",
    )
    page.picture(_phases(view, target, shapes), "The contour and the ITV on each phase")
    page.section("Registration review", "Its frames are the phases above, in order, counted from 0.")
    centre = target.trajectory.positions[motion.reference_index]
    add_review(page, review, centre if Grid.of(middle).contains(centre) else None)
    path.write_text(page.html(), encoding="utf-8")


class _View:
    """Cuts through the box around the ITV."""

    def __init__(self, itv: Shape, scan: Grid) -> None:
        indices, spare, self._itv = scan.indices_at(itv.points()), _AROUND / np.array(scan.spacing), itv
        self._start = np.clip(np.floor(indices.min(axis=0) - spare), 0, scan.size).astype(int)
        self._stop = np.clip(np.ceil(indices.max(axis=0) + spare) + 1, 0, scan.size).astype(int)
        self._window: tuple[float, float] | None = None

    def draw(self, axes: Axes, image: sitk.Image, shape: Shape, plane: PlaneName, at: Array, title: str) -> None:
        part = image[tuple(map(slice, self._start.tolist(), self._stop.tolist()))]
        section = Section(Grid.of(part), plane, at)
        self._window = self._window or intensity_range(sitk.GetArrayViewFromImage(part))
        show(axes, section.of(part), title, self._window)
        for each, colour in ((self._itv, "orange"), (shape, "red")):
            if (depth := sample(each.depth, each.grid, section.grid.points())[0]).max() > 0:
                axes.contour(depth, [0], colors=colour, linewidths=0.9)


def _mid_position(view: _View, shapes: CarriedShape, middle: sitk.Image) -> bytes:
    figure, centre = new_figure(10.5, 3.2), shapes.trajectory.positions.mean(axis=0)
    planes: tuple[PlaneName, ...] = ("coronal", "sagittal", "axial")
    for axes, plane in zip(figure.subplots(1, 3), planes, strict=True):
        view.draw(axes, middle, shapes.mid_position, plane, centre, f"Mid-position, {plane}")
    return as_png(figure)


def _phases(view: _View, target: PlannedTarget, shapes: CarriedShape) -> bytes:
    shown = range(0, len(target.phases), -(-len(target.phases) // _MOST_SHOWN))
    rows = -(-len(shown) // _COLUMNS)
    figure = Figure((10.5, 2.4 * rows), dpi=100)  # without a layout engine, which would take longer than the drawing
    figure.subplots_adjust(0, 0.01, 1, 1 - 0.1 / rows, wspace=0.04, hspace=0.14)
    for place, frame in enumerate(shown, start=1):
        title = f"Phase {target.phases[frame]}" + ", drawn" * (frame == target.motion.reference_index)
        axes, centre = figure.add_subplot(rows, _COLUMNS, place), target.trajectory.positions[frame]
        view.draw(axes, target.motion.frames[frame], shapes.phases[frame], "coronal", centre, title)
    return as_png(figure)


def _chart(target: PlannedTarget) -> bytes:
    figure, positions = new_figure(10.5, 2.4), target.trajectory.positions
    path, volume = figure.subplots(1, 2)
    for axis, name in AXIS_NAMES.items():
        path.plot(target.phases, positions[:, axis] - positions[:, axis].mean(), "o-", markersize=3, label=name)
    path.set(xlabel="Phase", ylabel="mm from the mean")
    volume.plot(target.phases, target.volumes, "o-", markersize=3, color="0.3")
    volume.set(xlabel="Phase", ylabel="Volume (ml)", ylim=(0, 1.2 * target.volumes.max()))
    figure.legend(loc="outside left center", frameon=False)
    return as_png(figure)
