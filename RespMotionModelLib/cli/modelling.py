"""`respmotion info`, `register`, `build` and `track`."""

import json
import time
from argparse import Namespace

import numpy as np

from ..core.grid import Grid
from ..core.motion import Motion
from ..core.progress import Progress, portion
from ..core.series import Series, checked_frame
from ..errors import RespMotionError
from ..io.archive import archive_kind
from ..io.atomic import whole_file
from ..io.motion import load_motion, save_motion
from ..io.tables import write_table
from ..model.motion_model import MotionModel, build_model, load_model, moving_nodes
from ..tracking.track import track_table
from .inputs import motion_from, refuse, series_from, tracker_options
from .main import Figures, plain


def info(options: Namespace, _progress: Progress | None) -> Figures:
    kind = archive_kind(options.input)
    if kind == "motion":
        figures = {"kind": kind} | _motion_figures(load_motion(options.input))
    elif kind or options.input.suffix == ".npz":
        figures = {"kind": "model"} | _model_figures(load_model(options.input))
    else:
        figures = {"kind": "series"} | _series_figures(series_from(options))
    if options.output:
        with whole_file(options.output) as scratch:
            scratch.write_text(json.dumps(plain(figures), indent=2))
    return figures


def register(options: Namespace, progress: Progress | None) -> Figures:
    start = time.perf_counter()
    motion = motion_from(options, progress)
    save_motion(motion, options.output)
    return _motion_figures(motion) | {"seconds": time.perf_counter() - start, "output": options.output}


def build(options: Namespace, progress: Progress | None) -> Figures:
    start = time.perf_counter()
    if options.update:
        refuse(options, ("reference", "mask", "roi", "fields"), "--update keeps the model's own")
        model = load_model(options.update).updated(series_from(options), modes=options.modes, progress=progress)
    else:
        model = build_model(
            motion_from(options, portion(progress, 0, 0.95)), options.modes, progress=portion(progress, 0.95, 1)
        )
    model.save(options.output)
    return _model_figures(model) | {"seconds": time.perf_counter() - start, "output": options.output}


def track(options: Namespace, progress: Progress | None) -> Figures:
    tracker = load_model(options.model).tracker(**tracker_options(options))
    slices = series_from(options)
    if options.slice is not None:
        slices = _one_plane(slices, options.slice)
    elif slices.grid.plane_axis is None:
        raise RespMotionError(
            f"The frames are volumes of {slices.grid}. Give slices, or pick one of each with --slice."
        )
    start = time.perf_counter()
    table = track_table(tracker.track(slices, progress=progress), options.target and np.array([options.target]))
    seconds = time.perf_counter() - start
    write_table(table, options.output)
    return {
        "slices": len(slices),
        "not_applicable": np.count_nonzero(~table["applicable"]),
        "median_ncc": np.median(table["ncc"]),
        "median_uncertainty_mm": np.median(table["uncertainty"]),
        "last_drift_lps_mm": [table[f"drift_{axis}"][-1] for axis in "lps"],
        "ms_a_slice": 1000 * seconds / len(slices),
        "output": options.output,
    }


def _one_plane(series: Series, index: int) -> Series:
    axis = 2 if series.grid.plane_axis is None else series.grid.plane_axis
    index = checked_frame(index, series.grid.size[axis], "slice")
    cut = tuple(slice(index, index + 1) if other == axis else slice(None) for other in range(3))
    return Series.on_demand(lambda frame: series[frame][cut], len(series), series.times)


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
    return figures | {"seconds_a_frame": np.median(np.diff(series.times)), "duration_s": np.ptp(series.times)}


def _motion_figures(motion: Motion) -> Figures:
    body = moving_nodes(motion)
    largest = max(np.percentile(np.linalg.norm(field[body], axis=-1), 99) for field in motion.fields)
    return {
        "frames": len(motion),
        "reference": motion.reference_index,
        **_grid_figures(Grid.of(motion.reference)),
        "largest_motion_mm": largest,
    }


def _model_figures(model: MotionModel) -> Figures:
    grid = Grid.of(model.reference)
    planes = ("coronal", "sagittal", "axial") if grid.plane_axis is None else (grid.plane_name,)
    return {
        "frames": len(model.weights),
        "reference": model.reference_index,
        **_grid_figures(grid),
        "modes": model.mode_count,
        "explained_variance": model.explained_variance,
        "best_plane_lps_mm": {plane: model.best_plane(plane).position for plane in planes},
    }
