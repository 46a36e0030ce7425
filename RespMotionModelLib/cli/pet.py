"""`respmotion correct`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from ..core.progress import Progress, portion
from ..core.series import Series
from ..errors import RespMotionError
from ..io.archive import archive_kind
from ..io.atomic import whole_files
from ..io.images import IMAGE_ENDINGS, read_image, write_image
from ..io.motion import load_motion
from ..io.series import read_series, write_series
from ..io.tables import write_table
from ..jobs.gated_pet import GatedCorrection, correct_gated_pet
from ..jobs.pet import PetCorrection, correct_pet_by_track
from ..jobs.registration import register
from ..model.storage import load_model
from ..options import PetOptions, RegisterOptions
from ..options.pet import GatedPetOptions
from ..tracking.track import read_track
from .arguments import Arguments
from .inputs import is_archive, series_from
from .main import Figures

Job = Callable[[Series, sitk.Image | None, Progress | None], tuple[PetCorrection | GatedCorrection, Figures]]


def correct(arguments: Arguments, progress: Progress | None) -> Figures:
    path, choice = arguments.take("input"), arguments.peek("choose")
    job = _by_track(arguments) if "track" in arguments else _by_gates(arguments)
    frames, attenuation = series_from(arguments, path), _map_from(arguments)
    arguments.refuse_the_rest()
    result, figures = job(frames(), attenuation, portion(progress, 0, 0.9))
    with whole_files(arguments.output) as folder:
        write_image(result.image, folder / "corrected.nii.gz")
        if result.attenuation is not None:  # without times, since NIfTI holds no uneven ones
            write_series(Series(result.attenuation), folder / "attenuation.nii.gz")
        if isinstance(result, GatedCorrection):
            write_table(result.table(), folder / "gates.csv")
        if not _is_image_file(path):
            figures |= _write_dicom(result, path, choice, folder, portion(progress, 0.9, 1))
    return figures | {"output": arguments.output}


def _by_track(arguments: Arguments) -> Job:
    model, table = load_model(arguments.take("model")), read_track(arguments.take("track"))
    options = arguments.options(PetOptions)

    def job(frames: Series, attenuation: sitk.Image | None, progress: Progress | None) -> tuple[Any, Figures]:
        result = correct_pet_by_track(frames, model, table, attenuation=attenuation, progress=progress, **options)
        return result, {
            "frames_used": len(result.used),
            "frames_left_out_by_the_alarm": result.left_out,
            "offset_s": result.offset,
        }

    return job


def _by_gates(arguments: Arguments) -> Job:
    path = arguments.take("model")
    if archive_kind(path) == "model":
        raise RespMotionError(
            f"{path} is a model, which needs a TRACK after it. For gated PET, give a motion file or the 4D scan."
        )
    registration = {} if is_archive(path) else arguments.options(RegisterOptions)
    options = arguments.options(GatedPetOptions) | {"durations": arguments.take("durations")}

    def job(gates: Series, attenuation: sitk.Image | None, progress: Progress | None) -> tuple[Any, Figures]:
        if is_archive(path):
            motion = load_motion(path)
        else:
            motion = register(read_series(path), progress=portion(progress, 0, 0.7), **registration)
            progress = portion(progress, 0.7, 1)
        result = correct_gated_pet(gates, motion, attenuation=attenuation, progress=progress, **options)
        return result, {
            "gates": len(gates),
            "phases": len(motion),
            "reference": motion.reference_index,
            "gating": result.gating,
            "start_percent_after_inhale": result.start,
            "correlation": result.correlation,
            "depth_scale": result.depth_scale,
            "variance_ratio": result.variance_ratio,
            "passed": result.passed,
        }

    return job


def _is_image_file(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(IMAGE_ENDINGS)


def _map_from(arguments: Arguments) -> sitk.Image | None:
    if (path := arguments.take("attenuation")) is None or _is_image_file(path):
        return path and read_image(path)
    if len(series := read_series(path)) > 1:
        raise RespMotionError(f"Found {len(series)} volumes in {path}. Expected one attenuation map, of the reference.")
    return series[0]


def _write_dicom(
    result: PetCorrection | GatedCorrection, like: Path, choice: int | None, folder: Path, progress: Progress | None
) -> Figures:
    """A source that cannot give a true SUV costs only the DICOM, and the figures say why."""
    from ..io.dicom.pet_writing import PetSource, description  # pydicom takes a while to load

    try:
        source = PetSource.at(like, choice)
    except RespMotionError as error:
        return {"dicom": f"not written. {error}"}
    if source is None:
        return {}
    name = description(passed=isinstance(result, PetCorrection) or result.passed)
    source.write(result.image, folder / "pet", name, progress)
    return {"dicom": "pet"}
