"""`respmotion plan`."""

import time

from ..core.progress import Progress
from ..jobs import plan as job
from ..options.planning import PlanOptions
from ..validation.checks import summary
from .arguments import Arguments
from .main import Figures, tell


def plan(arguments: Arguments, progress: Progress | None) -> Figures:
    start, folder = time.perf_counter(), arguments.take("input")
    options = {"structures": arguments.take("structures"), **arguments.options(PlanOptions)}
    arguments.refuse_the_rest()
    result = job.plan(folder, arguments.output, progress=progress, **options)
    target, verdict = result.target, summary(result.review.checks)
    for caution in [f"Registration review: {verdict}"] * (not result.review.passed) + result.cautions:
        tell("plan", caution)
    return {
        "label": target.name,
        "phases": len(target.phases),
        "drawn_on": target.drawn_on,
        "amplitude_lps_mm": target.trajectory.amplitude,
        "mid_position_lps_mm": target.trajectory.positions.mean(axis=0),
        "volumes_ml": target.volumes,
        "itv_ml": target.itv_volume,
        "passed": result.review.passed,
        "verdict": verdict,
        "cautions": result.cautions,
        "seconds": time.perf_counter() - start,
        "report": arguments.output / "report.html",
    }
