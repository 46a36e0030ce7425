"""`respmotion info`, `register` and `build`."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.grid import Grid
from ..core.motion import Motion
from ..core.places import is_unsorted
from ..core.progress import Progress, portion
from ..core.series import Series
from ..errors import RespMotionError
from ..io.archive import archive_kind
from ..io.motion import load_motion, save_motion
from ..model.fitted_model import FittedModel
from ..model.motion_model import MotionModel, build_model, moving_nodes
from ..model.storage import load_model
from ..model.surrogate_fit import SurrogateFit
from ..model.surrogate_model import build_surrogate_model
from ..options import ModelOptions, PlaneOptions
from ..options.surrogate import SurrogateOptions
from .arguments import Arguments
from .fitting import fit_figures, fit_slices, require_no_unsorted_choice
from .inputs import is_archive, motion_from, motion_of_series, selection_from, series_from, target_from, traces_from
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
    elif is_archive(arguments.peek("input")) or "fields" in arguments:
        model = _model_of_motion(arguments, motion_from(arguments), progress, **options)
    else:
        series, kept = selection_from(arguments, arguments.take("input"))()
        if is_unsorted(frames := series.select(kept)):
            model = fit_slices(arguments, series, kept, progress, **options)
        else:
            require_no_unsorted_choice(frames)
            model = _model_of_motion(arguments, motion_of_series(arguments, lambda: frames), progress, **options)
    model.save(arguments.output)
    return _model_figures(model) | {"seconds": time.perf_counter() - start, "output": arguments.output}


def _model_of_motion(
    arguments: Arguments, find_motion: Callable[[Progress | None], Motion], progress: Progress | None, **options: Any
) -> MotionModel:
    if len(traces := traces_from(arguments)) > 1:
        raise RespMotionError(f"Found {len(traces)} traces. Give one: only a fit to unsorted slices takes several.")
    options |= {"trace": traces[0], **arguments.options(SurrogateOptions)} if traces else {}
    arguments.refuse_the_rest()
    build_it: Callable[..., MotionModel] = build_surrogate_model if traces else build_model
    return build_it(find_motion(portion(progress, 0, 0.95)), progress=portion(progress, 0.95, 1), **options)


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
        **({"fit": fit_figures(model.fit)} if isinstance(model, FittedModel) else {}),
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
