"""`respmotion validate` and `compare`."""

import time

import numpy as np

from ..core.progress import Progress, portion
from ..core.series import checked_frame
from ..io.images import read_image
from ..io.landmarks import read_landmarks
from ..io.motion import load_motion
from ..io.series import read_series
from ..jobs.comparison import compare_segments
from ..options import ValidateOptions
from ..validation import leave_one_out
from .arguments import Arguments
from .inputs import motion_from, trace_from
from .main import Figures


def validate(arguments: Arguments, progress: Progress | None) -> Figures:
    from ..reports.validation import tolerances, write_validation  # matplotlib takes a while to load

    start, frames = time.perf_counter(), arguments.peek("frames") or slice(None)
    options = {
        "surrogate": trace_from(arguments),
        "masks": read_series(arguments.take("lung_masks"))[frames] if "lung_masks" in arguments else None,
        "landmarks": [read_landmarks(file) for file in arguments.take("landmarks", [])] or None,
        **arguments.options(ValidateOptions),
    }
    motion = motion_from(arguments)
    arguments.refuse_the_rest()
    validation = leave_one_out.validate(
        motion(portion(progress, 0, 0.15)), progress=portion(progress, 0.15, 1), **options
    )
    write_validation(validation, arguments.output)
    shown = ("surface_rms_mm", "dice", "landmark_error_mm", "field_error_mm")
    return {
        "frames_tested": len(np.unique(validation.table["frame"])),
        **{name: {key: means[key] for key in shown} for name, means in validation.means().items()},
        "tg132": {measure: verdict for measure, _, _, verdict in tolerances(validation)},
        "seconds": time.perf_counter() - start,
        "report": arguments.output / "report.html",
    }


def compare(arguments: Arguments, _progress: Progress | None) -> Figures:
    first, second, deformation = read_image(arguments.take("first")), read_image(arguments.take("second")), None
    if "motion" in arguments:
        motion = load_motion(arguments.take("motion"))
        deformation = motion[checked_frame(arguments.take("frame"), len(motion), "--frame of the second mask")]
    arguments.refuse_the_rest()
    return compare_segments(first, second, deformation).figures()
