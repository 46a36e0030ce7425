"""`respmotion info`, `register` and `build`."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.grid import Grid
from ..core.motion import Motion
from ..core.progress import Progress, portion
from ..core.series import Series
from ..io.archive import archive_kind
from ..io.motion import load_motion, save_motion
from ..model.motion_model import MotionModel, build_model, moving_nodes
from ..model.storage import load_model
from ..model.surrogate_fit import SurrogateFit
from ..model.surrogate_model import build_surrogate_model
from ..options import ModelOptions, PlaneOptions
from ..options.surrogate import SurrogateOptions
from .arguments import Arguments
from .inputs import is_archive, motion_from, series_from, target_from, trace_from
from .main import Figures


def info(arguments: Arguments, _progress: Progress | None) -> Figures:
    path = arguments.take("input")
    if archive_kind(path) == "motion":
        arguments.refuse_the_rest()
        return {"kind": "motion"} | _motion_figures(load_motion(path))
    if is_archive(path):
        options = {"target": target_from(arguments), **arguments.options(PlaneOptions)}
        arguments.refuse_the_rest()
        return {"kind": "model"} | _model_figures(load_model(path), **options)
    series = series_from(arguments, path)
    arguments.refuse_the_rest()
    return {"kind": "series"} | _series_figures(series())


def register(arguments: Arguments, progress: Progress | None) -> Figures:
    start, find_motion = time.perf_counter(), motion_from(arguments)
    arguments.refuse_the_rest()
    motion = find_motion(progress)
    save_motion(motion, arguments.output)
    return _motion_figures(motion) | {"seconds": time.perf_counter() - start, "output": arguments.output}


def build(arguments: Arguments, progress: Progress | None) -> Figures:
    start, options = time.perf_counter(), arguments.options(ModelOptions)
    if earlier := arguments.take("update"):
        volumes = series_from(arguments, arguments.take("input"))
        arguments.refuse_the_rest()
        model = load_model(earlier).updated(volumes(), progress=progress, **options)
    else:
        trace, find_motion = trace_from(arguments), motion_from(arguments)
        options |= {"trace": trace, **arguments.options(SurrogateOptions)} if trace else {}
        arguments.refuse_the_rest()
        build_it: Callable[..., MotionModel] = build_surrogate_model if trace else build_model
        model = build_it(find_motion(portion(progress, 0, 0.95)), progress=portion(progress, 0.95, 1), **options)
    model.save(arguments.output)
    return _model_figures(model) | {"seconds": time.perf_counter() - start, "output": arguments.output}


def _grid_figures(grid: Grid) -> Figures:
    layout = "volume" if grid.plane_axis is None else f"{grid.size[grid.plane_axis]} {grid.plane_name} plane(s)"
    return {"layout": layout, "size": grid.size, "spacing_mm": grid.spacing, "centre_lps_mm": grid.centre}


def _series_figures(series: Series) -> Figures:
    figures = {
        **series.notes,
        "frames": len(series),
        **_grid_figures(series.grid),
        "pixel_type": series[0].GetPixelIDTypeAsString(),
    }
    if series.times is None or len(series) == 1:
        return figures | {"times": "unknown"}
    figures |= {"seconds_a_frame": np.median(np.diff(series.times)), "duration_s": np.ptp(series.times)}
    if series.start is None or np.isnan(series.start):
        return figures
    minutes, seconds = divmod(round(series.start, 3), 60)
    return figures | {"time_of_day_at_0_s": f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"}


def _motion_figures(motion: Motion) -> Figures:
    body = moving_nodes(motion)
    largest = max(np.percentile(np.linalg.norm(field[body], axis=-1), 99) for field in motion.fields)
    return {
        "frames": len(motion),
        "reference": motion.reference_index,
        **_grid_figures(Grid.of(motion.reference)),
        "largest_motion_mm": largest,
    }


def _model_figures(model: MotionModel, plane: str | None = None, **options: Any) -> Figures:
    grid = Grid.of(model.reference)
    planes: Any = (
        (plane,) if plane else ("coronal", "sagittal", "axial") if grid.plane_axis is None else (grid.plane_name,)
    )
    return {
        "frames": len(model.weights),
        "reference": model.reference_index,
        **_grid_figures(grid),
        "modes": model.mode_count,
        "explained_variance": model.explained_variance,
        "best_plane_lps_mm": {name: model.best_plane(name, **options).position for name in planes},
        **({} if model.surrogate is None else {"trace": _surrogate_figures(model.surrogate)}),
    }


def _surrogate_figures(fit: SurrogateFit) -> Figures:
    return {
        "technique": fit.technique,
        "frames_used": len(fit.weights),
        "delay_s": fit.delay,
        "clock_error_s": fit.clock_error,
        "correlation": fit.correlation,
        "leave_one_out_error_mm": fit.error,
        "end_exhale": fit.pattern.exhale,
        "end_inhale": fit.pattern.exhale + fit.pattern.span,
        "breaths_last_s": [fit.pattern.shortest, fit.pattern.longest],
    }
