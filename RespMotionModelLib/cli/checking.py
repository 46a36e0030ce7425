"""`respmotion validate`."""

import time
from argparse import Namespace

import numpy as np

from ..core.progress import Progress, portion
from ..io.landmarks import read_landmarks
from ..io.series import read_series
from ..reports.validation import tolerances, write_validation
from ..validation import leave_one_out
from .inputs import registered, trace_from
from .main import Figures


def validate(options: Namespace, progress: Progress | None) -> Figures:
    start, surrogate = time.perf_counter(), trace_from(options)
    masks = options.lung_masks and read_series(options.lung_masks)[options.frames or slice(None)]
    validation = leave_one_out.validate(
        registered(options, portion(progress, 0, 0.15)),
        techniques=options.techniques,
        surrogate=surrogate,
        masks=masks,
        landmarks=options.landmarks and [read_landmarks(file) for file in options.landmarks],
        plane=options.plane,
        modes=options.modes,
        progress=portion(progress, 0.15, 1),
    )
    write_validation(validation, options.output)
    shown = ("surface_rms_mm", "dice", "landmark_error_mm", "field_error_mm")
    return {
        "frames_tested": len(np.unique(validation.table["frame"])),
        **{name: {key: means[key] for key in shown} for name, means in validation.means().items()},
        "tg132": {measure: verdict for measure, _, _, verdict in tolerances(validation)},
        "seconds": time.perf_counter() - start,
        "report": options.output / "report.html",
    }
