"""Running the main job on tiny images, so that its kernels are compiled before real ones come.

As a program, it takes the name of a part, and ends early if its standard input is closed.
"""

import gc
import os
import sys
import threading

import numpy as np

from ..core.grid import Grid
from ..core.kernels.jacobian import unfolded
from ..core.motion import Motion
from ..model.motion_model import MotionModel, build_model
from ..phantom import Phantom
from ..registration.matching import TERMS
from ..registration.smoothness import regularisation_weights, relax
from .registration import register

_SIZE = (40, 32, 40)


def warm_up_solver() -> None:
    """The kernels that registration reaches last. With these, the two parts take about as long as each other."""
    field, slopes = np.zeros((3, 2, 2, 2), np.float32), np.zeros((3, 3, 8), np.float32)
    cell, links, terms = np.ones(3, np.float32), np.ones((3, 8), np.float32), np.zeros((2, TERMS, 2, 2), np.float32)
    relax(
        field,
        terms,
        regularisation_weights(field, cell, links, links, slopes, 1.0, 1.0, 1.0, 1.0, 1.0),
        cell,
        slopes,
        1.0,
        1,
    )
    unfolded(np.zeros((2, 2, 2, 3), np.float32), Grid((2, 2, 2), (1, 1, 1)))


def warm_up_registration() -> None:
    grid = Grid(_SIZE, (4, 4, 4))
    ball = np.exp(-np.sum(((grid.points() - grid.centre) / 40) ** 2, axis=-1), dtype=np.float32)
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
    model.tracker().update(model.best_plane(criterion="motion").cut(model.reference)).move_points(model.grid.centre)


def _end_with_the_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    gc.disable()  # compiling makes many objects, and this process is short
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    if sys.argv[1] == "registration":
        warm_up_registration()
    else:
        Phantom(_SIZE).image(0)  # first, since the samples need it
        warm_up_solver()
        warm_up_tracking()
    os._exit(0)  # without the time to tidy them up
