"""`respmotion export`. Each kind takes its own arguments, and returns the function that writes it into a folder."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..applications.planning import average_image, maximum_image, mid_position
from ..applications.targets import MovingTarget
from ..core.motion import Motion
from ..core.progress import Progress, for_each, portion
from ..core.series import Series
from ..core.targets import Labels, distinct, is_layered, one_mask
from ..errors import RespMotionError
from ..io.atomic import whole_files
from ..io.fields import write_fields
from ..io.images import write_image
from ..io.labels import is_structure_set, stored_labels
from ..io.series import read_series, write_series
from ..io.tables import write_table
from ..jobs.planning import carry_contours, follow_targets, itv, trajectory_table
from ..options import ExportOptions, TargetOptions
from .arguments import Arguments
from .inputs import motion_from, series_from
from .main import Figures

Writer = Callable[[Any, Path, Progress | None], Figures | None]


def export(arguments: Arguments, progress: Progress | None) -> Figures:
    what = arguments.take("what")
    write = (_OF_SERIES | _OF_MOTION)[what](arguments, what)
    series = series_from(arguments, arguments.take("input")) if what in _OF_SERIES else None
    read = motion_from(arguments, hold_frames=what == "mid-position") if series is None else lambda _: series()
    arguments.refuse_the_rest()
    source: Series | Motion = read(portion(progress, 0, 0.6))
    figures: Figures = {"reference": source.reference_index} if isinstance(source, Motion) else {}
    with whole_files(arguments.output) as folder:
        figures |= write(source, folder, portion(progress, 0.6 * (series is None), 1)) or {}
        count = sum(path.is_file() for path in folder.rglob("*"))
    return figures | {"files": count, "output": arguments.output}


def _needed(arguments: Arguments, name: str, what: str) -> Any:
    if name not in arguments:
        raise RespMotionError(f"To export {what}, give --{name}.")
    return arguments.take(name)


def _ending(arguments: Arguments) -> str:
    return f".{arguments.take('format', 'nii.gz')}"


def _sequence(_arguments: Arguments, _what: str) -> Writer:
    return lambda series, folder, _: write_series(series, folder / "frames.seq.nrrd")


def _dicom(arguments: Arguments, what: str) -> Writer:
    from ..io.dicom.registration_writing import write_dicom_registrations  # pydicom takes a while to load
    from ..io.dicom.writing import write_dicom_series

    like = _needed(arguments, "like", what)
    if what == "registration":
        return lambda motion, folder, _: write_dicom_registrations(motion, folder, like=like)
    return lambda series, folder, progress: write_dicom_series(series, folder, like=like, progress=progress)


def _combined(arguments: Arguments, what: str) -> Writer:
    combine, name = average_image if what == "average" else maximum_image, what + _ending(arguments)
    return lambda series, folder, progress: write_image(combine(series, progress=progress), folder / name)


def _fields(arguments: Arguments, _what: str) -> Writer:
    grid = read_series(arguments.take("grid")).grid if "grid" in arguments else None
    options = {"grid": grid, "ending": _ending(arguments), **arguments.options(ExportOptions)}
    return lambda motion, folder, progress: write_fields(motion, folder, progress=progress, **options)


def _labels(arguments: Arguments, what: str) -> tuple[Labels, dict[str, Any]]:
    """--labels and the target's options. A structure set's references give the frame that it was drawn on."""
    path, options, source = (
        _needed(arguments, "labels", what),
        arguments.options(TargetOptions),
        arguments.peek("input"),
    )
    labels = stored_labels(path, options.get("label"))
    if is_structure_set(path) and source.is_dir():
        from ..io.dicom.export import frame_drawn_on  # pydicom takes a while to load

        def kept(count: int) -> list[int]:
            frames, unwanted = range(count)[arguments.peek("frames") or slice(None)], arguments.peek("leave_out") or ()
            return [frame for n, frame in enumerate(frames) if n not in unwanted and n - len(frames) not in unwanted]

        options["drawn_on"] = frame_drawn_on(path, source, arguments.peek("choose"), kept, **options)
    return labels, options


def _contours(arguments: Arguments, what: str) -> Writer:
    labels, options = _labels(arguments, what)
    return lambda motion, folder, _: write_series(
        carry_contours(motion, labels, **options), folder / "contours.seq.nrrd"
    )


def _itv(arguments: Arguments, what: str) -> Writer:
    labels, options = _labels(arguments, what)
    ending = _ending(arguments)

    def write(motion: Motion, folder: Path, progress: Progress | None) -> Figures:
        targets = follow_targets(motion, labels, **options)
        stems = distinct("itv-" + re.sub(r"\W+", "_", name)[:60] if len(targets) > 1 else "itv" for name in targets)
        files = {name: stem + ending for name, stem in zip(targets, stems, strict=True)}
        for name, image in for_each(targets, MovingTarget.itv, progress).items():
            write_image(image, folder / files[name])
        if len(targets) == 1 or not is_layered(labels):
            return {"labels": files}
        write_image(itv(motion, one_mask(labels), **options), folder / f"itv{ending}")
        return {"labels": files, "all_segments_together": f"itv{ending}"}

    return write


def _trajectory(arguments: Arguments, what: str) -> Writer:
    has_labels = "labels" in arguments
    target, options = (
        _labels(arguments, what) if has_labels else (arguments.take("target"), arguments.options(TargetOptions))
    )
    if target is None:
        raise RespMotionError("To export a trajectory, give either --target or --labels.")

    def write(motion: Motion, folder: Path, _progress: Progress | None) -> Figures:
        paths = {name: each.trajectory() for name, each in follow_targets(motion, target, **options).items()}
        write_table(trajectory_table(paths), folder / "trajectory.csv")
        amplitudes = {name: path.amplitude for name, path in paths.items()}
        return {"amplitude_lps_mm": amplitudes if len(paths) > 1 else amplitudes.popitem()[1]}

    return write


def _mid_position(arguments: Arguments, _what: str) -> Writer:
    ending = _ending(arguments)

    def write(motion: Motion, folder: Path, progress: Progress | None) -> Figures:
        image, mean = result = mid_position(motion, progress=progress)
        write_image(image, folder / f"mid-position{ending}")
        write_image(mean.grid.image(mean.field), folder / f"reference-to-mid-position{ending}")
        lacking = {
            "note": "A motion file has no frames, so this is the reference alone. Give the series for less noise."
        }
        return {"frames_averaged": result.frames_averaged, **(lacking if result.frames_averaged == 1 else {})}

    return write


_OF_SERIES = {"sequence": _sequence, "dicom": _dicom, "average": _combined, "mip": _combined}
_OF_MOTION = {
    "fields": _fields,
    "registration": _dicom,
    "contours": _contours,
    "trajectory": _trajectory,
    "itv": _itv,
    "mid-position": _mid_position,
}
