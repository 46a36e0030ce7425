"""Running the main job on tiny images, so that its kernels are compiled before real ones come.

As a program, it takes the name of a part, and ends early if its standard input is closed.
"""

import os
import sys
import threading

import numpy as np

from ..core.motion import Motion
from ..model.motion_model import MotionModel, build_model
from ..phantom import Phantom
from .registration import register

_SIZE = (36, 20, 40)


def warm_up_registration() -> None:
    grid = Phantom(_SIZE).grid
    ball = np.exp(-np.sum(((grid.points() - grid.centre) / 100) ** 2, axis=-1), dtype=np.float32)
    register([grid.image(np.roll(ball, shift, axis=0)) for shift in (0, 1, 2, 1, 0, -1)], 0)


def warm_up_tracking(model: MotionModel | None = None) -> None:
    """With a model, only what a live session needs."""
    if model is None:
        phantom = Phantom(_SIZE)
        points, times = phantom.grid.points(), np.arange(4.0)
        fields = [np.broadcast_to([0, 0, time], points.shape) for time in times]
        model = build_model(Motion(fields, phantom.grid, phantom.image(0), 0))
        model.deformation(model.weights[1]).to_frame(model.reference)
        model.target_points(model.grid.centre, drawn_on=1)
    model.tracker().update(model.best_plane().cut(model.reference)).move_points(model.grid.centre)


def _end_with_the_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    {"registration": warm_up_registration, "tracking": warm_up_tracking}[sys.argv[1]]()  # type: ignore[operator]
