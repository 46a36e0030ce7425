"""`respmotion correct`."""

from argparse import Namespace

import numpy as np

from ..applications.pet import match_pet, move_attenuation
from ..core.progress import Progress
from ..io.atomic import whole_files
from ..io.images import read_image, write_image
from ..io.series import write_series
from ..io.sheets import read_numbers
from ..model.motion_model import load_model
from .inputs import series_from
from .main import Figures


def correct(options: Namespace, progress: Progress | None) -> Figures:
    model = load_model(options.model)
    track = read_numbers(options.track)
    frames = series_from(options)
    attenuation = options.attenuation and read_image(options.attenuation)
    matched = match_pet(frames, model, track, durations=options.durations, offset=options.offset)
    corrected = matched.corrected(progress=progress)
    with whole_files(options.output) as folder:
        write_image(corrected, folder / "corrected.nii.gz")
        if attenuation is not None:
            write_series(move_attenuation(attenuation, matched.deformations), folder / "attenuation.nii.gz")
    return {
        "frames_used": np.count_nonzero(matched.applicable),
        "frames_left_out_by_the_alarm": np.flatnonzero(~matched.applicable),
        "output": options.output,
    }
