"""From a planning system's export of a 4D-CT, back to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..applications.contours import CarriedShape, carry_shape
from ..applications.plan import PlannedTarget, doubts
from ..applications.planning import average_image, maximum_image, mid_position
from ..core.grid import Grid
from ..core.images import cast_like, voxels_of
from ..core.kinds import called
from ..core.progress import Progress, portion, report, reporting
from ..core.series import Series
from ..core.shapes import Shape
from ..errors import RespMotionError
from ..io.atomic import PathLike, whole_files
from ..io.dicom.export import Export, read_export
from ..io.dicom.reading import series_of_scan
from ..io.dicom.slices import Slice
from ..io.dicom.structure_writing import Drawing, write_structure_set
from ..io.dicom.study import Study
from ..io.dicom.writing import require_writable, write_volume
from ..io.images import write_image
from ..io.motion import save_motion
from ..io.tables import write_table
from ..options.planning import PlanOptions
from ..validation.review import RegistrationReview, review_registration
from ..validation.target_match import target_misses
from .registration import register

_FIRST_OF_PHASES, _FIRST_OF_OTHERS = 9700, 9690  # series numbers
_RED, _ORANGE = (255, 0, 0), (255, 140, 0)


@dataclass(frozen=True, eq=False)
class Plan:
    """The result of `plan`.

    Attributes:
        target: Its path, contours, volumes and ITV, and the motion.
        mid_position: The image with all tissue at its mean position.
        review: The review of the registration.
        cautions: Sentences on whatever else needs a second look, such as a target at the edge of the scan.
    """

    target: PlannedTarget
    mid_position: sitk.Image
    review: RegistrationReview
    cautions: list[str]


def plan(
    folder: PathLike,
    output: PathLike,
    *,
    label: str | None = None,
    structures: PathLike | None = None,
    drawn_on: int | None = None,
    choose: int | None = None,
    leave_out: Sequence[int] | None = None,
    stiffness: float = PlanOptions.stiffness,
    finest: float | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Follow a contoured target through a 4D-CT, and write the results as DICOM in its study, with a report.

    They are the contour on each phase, the ITV, the mid-position image with its contour, the MIP and the average. If
    the registration fails its review they are still written, and each structure set and the report say so.

    Args:
        folder: The DICOM export: the phases, a structure set, and anything else.
        output: The folder to write to. An earlier run there is replaced.
        label: The name of the target's ROI, in any letter case. None takes the only ROI.
        structures: The structure set's file, if it lies elsewhere or if several have that ROI.
        drawn_on: The phase that the contour fits, from 0, if its references name none.
        choose: Where several scans could be meant, the error lists them, and this is the number of one.
        leave_out: The numbers, from 0, of phases to leave out.
        stiffness: A factor on the registration's regularisation; more gives smoother fields.
        finest: The registration's finest voxel size in mm. None chooses it by the phases' size.
        progress: Called with the fraction done and a message. Return False to cancel.

    Returns:
        The target through the phases, the mid-position image, the review and the cautions.

    Raises:
        RespMotionError: If the folder lacks the phases or the ROI; several scans or ROIs could be meant; the ROI was
            not drawn on a phase and `drawn_on` is not given; it is another patient's, or outside the phases; `register`
            refuses the phases; or the output cannot be written.
        Cancelled: If `progress` returns False.
    """
    from ..reports.planning import write_planning_report  # matplotlib takes a while to load

    options = PlanOptions(label, drawn_on, choose, leave_out, stiffness, finest)  # type: ignore[arg-type]
    given = None if structures is None else Path(structures)
    export = read_export(Path(folder), options, given, portion(progress, 0, 0.03))
    study = Study([image for frame in export.scan.frames for image in frame], folder)
    require_writable(study)
    series, count = series_of_scan(export.scan).without(options.leave_out or ()), len(export.scan.frames)
    phases = np.delete(np.arange(count), list(options.leave_out or ())).tolist()
    if export.drawn_on not in phases:
        raise RespMotionError(f"Phase {export.drawn_on} cannot be left out: the target was drawn on it.")
    drawn, cautions = _drawn_shape(export, study)
    if len(phases) < count:
        cautions.append(f"Only {len(phases)} of {count} phases were used: the ITV may lack the others' positions.")

    with whole_files(output, inputs=[*(image.path for image in study.slices), export.roi.path]) as scratch:
        series = series.loaded(portion(progress, 0.03, 0.1))
        motion = register(
            series,
            phases.index(export.drawn_on),
            stiffness=stiffness,
            finest=finest,
            progress=portion(progress, 0.1, 0.35),
        )
        middle = mid_position(motion, progress=portion(progress, 0.35, 0.6)).image  # first: it needs the most memory
        shapes = carry_shape(motion, drawn, portion(progress, 0.6, 0.65))
        cautions += [
            f"In phase {phases[frame]} the images show the target {miss:.0f} mm from its contour. Correct that "
            "contour and the ITV, or register again with a lower stiffness or a smaller finest voxel."
            for frame, miss in target_misses(motion, drawn)
        ]
        review = review_registration(motion, progress=portion(progress, 0.65, 0.85))
        target = PlannedTarget(export.roi.name, motion, phases, shapes)
        result = Plan(target, middle, review, [*cautions, *doubts(shapes, motion, phases)])
        _write_dicom(result, shapes, export, study, scratch, portion(progress, 0.85, 0.96))
        report(progress, 0.96, "Writing the report")
        write_planning_report(target, shapes, middle, review, result.cautions, scratch / "report.html")
        write_table(target.table(), scratch / "trajectory.csv")
        write_image(called("ITV mask", target.itv()), scratch / "itv.nrrd")
        save_motion(motion, scratch / "motion.npz")
    return result


def _drawn_shape(export: Export, study: Study) -> tuple[Shape, list[str]]:
    roi, grid, cautions = export.roi, export.scan.grids[export.drawn_on], list(export.cautions)
    patient, frame = study.source.get("PatientID"), study.source.FrameOfReferenceUID
    if roi.patient and patient and roi.patient != patient and roi.frame_of_reference != frame:
        raise RespMotionError(
            f"{roi.path} has another patient ID and frame of reference than the phases. Export again."
        )
    shape, skipped, gaps = roi.stack().shape(abs(np.linalg.det(grid.axes)) * grid.spacing[2])
    if not grid.contains(shape.points()).any():
        raise RespMotionError(f"The ROI '{roi.name}' is outside the phases ({grid}). Draw it on one of them.")
    cautions += [f"The contours skip {skipped} slices, which were interpolated."] * bool(skipped)
    cautions += [f"The contours leave {gaps} gaps between slices, which were kept as gaps."] * bool(gaps)
    return shape, cautions


def _write_dicom(
    result: Plan, shapes: CarriedShape, export: Export, study: Study, folder: Path, progress: Progress | None
) -> None:
    target, frames = result.target, export.scan.frames
    name, series = target.name[:40], target.motion.frames
    state = "research only" if result.review.passed else "REVIEW FAILED, research only"
    source = f"Carried from '{target.name}' on phase {target.drawn_on} by RespMotionModel; {state}."

    def write(drawing: Drawing, slices: Sequence[Slice], what: str, number: int, path: Path) -> None:
        described = drawing._replace(description=" ".join([drawing.description, source, *result.cautions]))
        write_structure_set([described], slices, study, (what, f"{what}, {state}"), number, path)

    itv = Drawing(f"ITV_{name}", "All that the target sweeps in a breath.", "", _ORANGE, shapes.itv.contours())
    middle = Drawing(f"{name}_MidP", "The target at its mean position.", "", _RED, shapes.mid_position.contours())
    write(itv, frames[target.drawn_on], f"ITV on phase {target.drawn_on}", _FIRST_OF_OTHERS, folder / "itv.dcm")
    for phase, shape in zip(target.phases, shapes.phases, strict=True):
        drawing = Drawing(f"{name}_phase{phase}", f"The target in phase {phase}.", "", _RED, shape.contours())
        write(
            drawing,
            frames[phase],
            f"Phase {phase}",
            _FIRST_OF_PHASES + phase,
            folder / f"contours/phase{phase:02d}.dcm",
        )
    images: list[tuple[str, str, Drawing, Callable[[], sitk.Image]]] = [
        ("mid-position", "Mid-position", middle, lambda: result.mid_position),
        ("average", "ITV on average", itv, lambda: _rounded_average(series)),
        ("mip", "ITV on MIP", itv, lambda: maximum_image(series)),
    ]
    for n, (subfolder, what, drawing, make) in enumerate(reporting(images, len(images), progress, "Writing DICOM"), 1):
        slices = write_volume(make(), folder / subfolder, study)
        write(drawing, slices, what, _FIRST_OF_OTHERS + n, folder / subfolder / "structures.dcm")


def _rounded_average(series: Series) -> sitk.Image:
    """In the phases' own pixel type, so that a CT keeps whole HU and a slope of 1."""
    average = average_image(series)
    return called("Average", Grid.of(average).image(cast_like(voxels_of(average), series[0])))
