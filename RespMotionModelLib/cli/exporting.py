"""`respmotion export`."""

from argparse import Namespace
from pathlib import Path

from ..applications import planning
from ..core.motion import Motion
from ..core.progress import Progress, portion
from ..errors import RespMotionError
from ..io.archive import archive_kind
from ..io.atomic import whole_files
from ..io.dicom.writing import write_dicom_registrations, write_dicom_series
from ..io.fields import write_fields
from ..io.images import read_image, write_image
from ..io.series import read_series, write_series
from ..io.tables import write_table
from .inputs import motion_from, series_from
from .main import Figures

_NEEDS = {"dicom": "like", "registration": "like", "contours": "labels", "itv": "labels"}


def export(options: Namespace, progress: Progress | None) -> Figures:
    what = options.what
    if what in _NEEDS and getattr(options, _NEEDS[what]) is None:
        raise RespMotionError(f"To export {what}, give --{_NEEDS[what]}.")
    if what == "trajectory" and (options.labels is None) == (options.target is None):
        raise RespMotionError("To export a trajectory, give either --target or --labels.")
    drawn = options.labels is not None or options.target is not None
    if drawn and options.reference is None and not archive_kind(options.input):
        raise RespMotionError("Give --reference: the frame that the labels or the target were placed on.")
    figures: Figures = {}
    with whole_files(options.output) as folder:
        if what == "sequence":
            write_series(series_from(options), folder / "frames.seq.nrrd")
        elif what == "dicom":
            write_dicom_series(series_from(options), folder, like=options.like, progress=progress)
        elif what in ("average", "mip"):
            combine = planning.average_image if what == "average" else planning.maximum_image
            write_image(combine(series_from(options), progress=progress), folder / f"{what}.{options.format}")
        else:
            figures = _from_motion(
                options, motion_from(options, portion(progress, 0, 0.6)), folder, portion(progress, 0.6, 1)
            )
        count = sum(path.is_file() for path in folder.rglob("*"))
    return figures | {"files": count, "output": options.output}


def _from_motion(options: Namespace, motion: Motion, folder: Path, progress: Progress | None) -> Figures:
    what, labels, ending = options.what, options.labels and read_image(options.labels), f".{options.format}"
    figures: Figures = {"reference": motion.reference_index}
    if what == "fields":
        write_fields(
            motion,
            folder,
            maps=options.maps,
            grid=options.grid and read_series(options.grid).grid,
            ending=ending,
            progress=progress,
        )
    elif what == "registration":
        write_dicom_registrations(motion, folder, like=options.like)
    elif what == "contours":
        write_series(planning.carry_contours(motion, labels), folder / "contours.seq.nrrd")
    elif what == "itv":
        write_image(planning.itv(motion, labels, progress=progress), folder / f"itv{ending}")
    elif what == "trajectory":
        path = planning.trajectory(motion, options.target or labels)
        write_table(path.table(), folder / "trajectory.csv")
        figures["amplitude_lps_mm"] = path.amplitude
    else:
        image, mean = planning.mid_position(motion, progress=progress)
        write_image(image, folder / f"mid-position{ending}")
        write_image(mean.grid.image(mean.field), folder / f"reference-to-mid-position{ending}")
    return figures
