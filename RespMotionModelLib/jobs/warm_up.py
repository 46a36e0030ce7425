"""Running the main job on tiny images, so that its kernels are compiled before real ones come.

As a program, it takes the names of parts, and ends early if its standard input is closed.
"""

import gc
import os
import sys
import threading

import numpy as np
import SimpleITK as sitk

from ..core.grid import Grid
from ..core.kernels.inversion import inverse_field
from ..core.kernels.jacobian import unfolded
from ..core.kernels.warping import sample
from ..core.motion import Motion
from ..model.motion_model import MotionModel, build_model
from ..phantom import Phantom
from ..registration.matching import TERMS
from ..registration.smoothness import relax
from .registration import register

_GRID = Grid((40, 32, 40), (4, 4, 4))


def warm_up_phantom() -> None:
    Phantom(_GRID.size).image(0)


def warm_up_solver() -> None:
    """Kernels that a job reaches late, called directly so that nothing is compiled which it reaches early.

    With these and `warm_up_tracking`, a process does about half of all the compiling.
    """
    field, slopes = np.zeros((3, 2, 2, 2), np.float32), np.zeros((3, 3, 8), np.float32)
    terms, weights = np.zeros((2, TERMS, 2, 2), np.float32), np.ones((3, 2, 16), np.float32)
    relax(field, terms, weights, np.ones(3, np.float32), slopes, 1.0, 1)
    still, nodes = np.zeros((2, 2, 2, 3), np.float32), Grid((2, 2, 2), (1, 1, 1))
    unfolded(still, nodes)
    sample(still, nodes, nodes.centre)
    inverse_field(still, nodes, nodes)


def warm_up_registration() -> None:
    register([_ball(shift) for shift in (0, 1, 2, 1, 0, -1)], 0)


def warm_up_tracking(model: MotionModel | None = None) -> None:
    """With a model, only what a live session needs."""
    tracked = model or build_model(Motion([np.full((*_GRID.shape, 3), n) for n in range(4)], _GRID, _ball(0), 0))
    navigator = tracked.best_plane(criterion="motion").cut(tracked.reference)
    tracked.tracker().update(navigator).move_points(tracked.grid.centre)
    if model is None:
        tracked.deformation(tracked.weights[1]).to_frame(tracked.reference)


def _ball(shift: int) -> sitk.Image:
    ball = np.exp(-np.sum(((_GRID.points() - _GRID.centre) / 40) ** 2, axis=-1), dtype=np.float32)
    return _GRID.image(np.roll(ball, shift, axis=0))


def _end_with_the_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    gc.disable()  # compiling makes many objects, and this process is short
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    for part in sys.argv[1:]:
        globals()[f"warm_up_{part}"]()
    os._exit(0)  # without the time to tidy them up
