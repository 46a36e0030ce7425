"""`respmotion review`, `validate`, `lungs` and `compare`."""

import time
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..core.progress import Progress, portion
from ..core.series import Series, checked_frame
from ..errors import RespMotionError
from ..io.atomic import whole_files
from ..io.images import write_image
from ..io.labels import read_mask, read_masks
from ..io.landmarks import read_landmark_sets
from ..io.motion import load_motion
from ..io.series import write_series
from ..io.tables import write_table
from ..jobs.comparison import compare_segments
from ..options import LandmarkOptions, ValidateOptions
from ..validation import leave_one_out
from ..validation.checks import Check, summary
from ..validation.lungs import segment_lungs
from ..validation.review import review_registration
from .arguments import Arguments
from .inputs import motion_from, series_from, trace_from
from .main import Figures


def review(arguments: Arguments, progress: Progress | None) -> Figures:
    from ..reports.review import checked_target, write_registration_review  # matplotlib takes a while to load

    start, target = time.perf_counter(), arguments.take("target")
    given, make_motion = _evidence(arguments, "masks"), motion_from(arguments, hold_frames=True)
    arguments.refuse_the_rest()
    motion = make_motion(portion(progress, 0, 0.4))
    if target is not None:
        checked_target(target, motion)
    result = review_registration(motion, progress=portion(progress, 0.4, 1), **given)
    with whole_files(arguments.output) as scratch:
        write_registration_review(result, scratch / "report.html", target=target)
        write_table(result.table(), scratch / "frames.csv")
    return {
        "passed": result.passed,
        "verdict": summary(result.checks),
        "checks": {check.name: _figures_of(check) for check in result.checks},
        "worst": {"frame": result.worst.frame, "point_mm": result.worst.point, "distance_mm": result.worst.distance},
        "seconds": time.perf_counter() - start,
        "report": arguments.output / "report.html",
    }


def _evidence(arguments: Arguments, masks: str) -> dict[str, Any]:
    """The user's landmarks, and the masks in the argument of this name."""
    frames, unwanted = arguments.peek("frames") or slice(None), arguments.peek("leave_out") or ()
    given: dict[str, Any] = {}
    if masks in arguments:
        given["masks"] = read_masks(arguments.take(masks), arguments.take("label"))[frames].without(unwanted)
    if "landmarks" in arguments:
        given["landmarks"] = read_landmark_sets(arguments.take("landmarks"), **arguments.options(LandmarkOptions))
    return given


def _figures_of(check: Check) -> Figures:
    measured = {"found": check.found, "limit": check.limit, "frame": check.frame} if check.limit else {}
    return {"verdict": check.verdict, **measured, **({"reason": check.reason} if check.reason else {})}


def validate(arguments: Arguments, progress: Progress | None) -> Figures:
    from ..reports.validation import write_validation  # matplotlib takes a while to load

    start = time.perf_counter()
    options = {
        "surrogate": trace_from(arguments),
        **_evidence(arguments, "lung_masks"),
        **arguments.options(ValidateOptions),
    }
    motion = motion_from(arguments, hold_frames=True)
    arguments.refuse_the_rest()
    validation = leave_one_out.validate(
        motion(portion(progress, 0, 0.15)), progress=portion(progress, 0.15, 1), **options
    )
    write_validation(validation, arguments.output)
    shown = ("surface_rms_mm", "dice", "landmark_error_mm", "field_error_mm")
    return {
        "passed": validation.passed,
        "verdict": summary(validation.checks),
        "frames_tested": len(np.unique(validation.table["frame"])),
        "frames_not_tested": list(validation.untested),
        **{name: {key: means[key] for key in shown} for name, means in validation.means().items()},
        "tg132": {check.name: check.verdict for check in validation.checks},
        "seconds": time.perf_counter() - start,
        "report": arguments.output / "report.html",
    }


def lungs(arguments: Arguments, progress: Progress | None) -> Figures:
    read = series_from(arguments, arguments.take("input"))
    arguments.refuse_the_rest()
    series = read()

    def segmented(frame: int) -> sitk.Image:
        image = series[frame]
        try:
            return segment_lungs(image)
        except RespMotionError as error:
            raise RespMotionError(f"Frame {frame}: {error}") from error

    masks = Series.on_demand(segmented, len(series), *series.timing).loaded(progress)
    volumes = [np.count_nonzero(sitk.GetArrayViewFromImage(mask)) * np.prod(mask.GetSpacing()) / 1000 for mask in masks]
    name = "lungs.nrrd" if len(masks) == 1 else "lungs.seq.nrrd"
    with whole_files(arguments.output) as folder:
        if len(masks) == 1:
            write_image(masks[0], folder / name)
        else:
            write_series(masks, folder / name)
        write_table({"frame": range(len(masks)), "volume_ml": volumes}, folder / "lungs.csv")
    return {"frames": len(masks), "volume_ml": volumes, "output": arguments.output / name}


def compare(arguments: Arguments, _progress: Progress | None) -> Figures:
    label, deformation = arguments.take("label"), None
    first = read_mask(arguments.take("first"), label)
    second = read_mask(arguments.take("second"), arguments.take("second_label", label))
    if "motion" in arguments:
        motion = load_motion(arguments.take("motion"))
        deformation = motion[checked_frame(arguments.take("frame"), len(motion), "--frame of the second mask")]
    arguments.refuse_the_rest()
    return compare_segments(first, second, deformation).figures()
