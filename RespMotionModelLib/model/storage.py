"""The model file."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..core.grid import Array, Grid
from ..io.archive import Source, pack_grid, read_archive, unpack_grid
from ..options import RegisterOptions
from .motion_model import MotionModel, body_nodes, good_mode_count
from .pca import Components
from .surrogate_fit import pack_fit, unpack_fit


def load_model(path: Source) -> MotionModel:
    """Read the model that `MotionModel.save` wrote.

    Args:
        path: The file, or an open binary file.

    Returns:
        The model.

    Raises:
        RespMotionError: If the file is missing, damaged, not a model file, or of a newer format.
    """
    with read_archive(path, "model") as stored:
        return unpack_model(stored)


def pack_model(model: MotionModel) -> dict[str, Any]:
    """The arrays of a model file."""
    history = {"options": asdict(model.options), "limited": model.limited, "modes": model.chosen_modes}
    return {
        "reference": sitk.GetArrayViewFromImage(model.reference),
        "reference_grid": pack_grid(Grid.of(model.reference)),
        "reference_index": model.reference_index,
        "grid": pack_grid(model.grid),
        "body": model.body,
        "mode_count": model.mode_count,
        "history": json.dumps(history),
        **model.components._asdict(),
        **({} if model.surrogate is None else pack_fit(model.surrogate)),
    }


def unpack_model(stored: dict[str, Array]) -> MotionModel:
    reference = unpack_grid(stored["reference_grid"]).image(stored["reference"])
    mean, modes = (np.ascontiguousarray(stored[name], np.float32) for name in ("mean", "modes"))
    components = Components(mean, modes, stored["weights"], float(stored["total_variance"]))
    grid, body = unpack_grid(stored["grid"]), stored["body"].astype(bool)
    index, count = int(stored["reference_index"]), int(stored["mode_count"])
    if "history" in stored:
        history = json.loads(str(stored["history"]))
    else:  # format 1: what differs from the automatic result was chosen, and targets lie in the reference
        chosen, limited = count != good_mode_count(components), not np.array_equal(body, body_nodes(reference, grid))
        history = {"options": {"reference": index}, "limited": limited, "modes": count if chosen else None}
    options = RegisterOptions(**history["options"])
    model = MotionModel(reference, index, grid, body, components, count, options, limited=history["limited"])
    model.chosen_modes = history["modes"]
    model.surrogate = unpack_fit(stored, count) if "surrogate" in stored else None
    return model
