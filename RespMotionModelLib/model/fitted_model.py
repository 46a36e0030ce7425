"""A model that was fitted to unsorted slices, and how well it explains them."""

from dataclasses import dataclass

import numpy as np

from ..core.grid import Array, Grid
from .motion_model import MotionModel

UNSETTLED = 0.35
"""The uncertainty above which a frame's motion is not settled."""


@dataclass(frozen=True, eq=False)
class SliceFit:
    """How well a model explains the slices that it was fitted to. The arrays have an entry for each frame.

    Attributes:
        similarity: The part of its predicted local contrast that the frame shows, from 0 to 1.
        shares: What it counted for, from about 0 to 1.
        uncertainty: The standard deviation of its first weight, as a part of that over all frames.
        held_out: The numbers of the frames that were kept out of the volume and the modes until those were tested.
        uncorrected: Their RMS difference from the plain average of the others, in the images' unit.
        corrected: Likewise, from the model's prediction. Their own weights were fitted, as in tracking.
        box: The grid that the slices fill.
        times: The frames' times in seconds, or None.
    """

    similarity: Array
    shares: Array
    uncertainty: Array
    held_out: Array
    uncorrected: float
    corrected: float
    box: Grid
    times: Array | None

    @property
    def unexplained(self) -> list[int]:
        """The numbers of the frames that the model cannot explain, and that counted for less than half."""
        return list(np.flatnonzero(self.shares < 0.5).tolist())

    @property
    def unsettled(self) -> list[int]:
        """The numbers of the frames whose uncertainty is over 0.35, so that their motion is partly a guess."""
        return list(np.flatnonzero(self.uncertainty > UNSETTLED).tolist())


class FittedModel(MotionModel):
    """An ordinary `MotionModel`, with a row of `weights` for each frame of the slices. `fit_model` makes one.

    Attributes:
        fit: How well it explains them. A model file does not keep this.
    """

    fit: SliceFit
