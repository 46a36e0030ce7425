"""Slices that have come through OpenIGTLinkIF, which takes every slice for RAS, whatever its sender said.

An LPS slice then arrives turned half round the head-foot axis, and only its pixels can show that.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from ..core.grid import Grid
from ..errors import RespMotionError
from ..io.landmarks import TO_LPS
from ..model.motion_model import MotionModel
from ..tracking.tracker import Tracker


def turned(image: sitk.Image) -> sitk.Image:
    """The image with the first two coordinates of each voxel negated."""
    grid, signs = Grid.of(image), np.array(TO_LPS["ras"])
    grid = replace(grid, origin=tuple(signs * grid.origin), direction=tuple((signs[:, None] * grid.axes).ravel()))
    return grid.image(sitk.GetArrayViewFromImage(image))


class RelayedSlices:
    """Finds out, once, whether a stream's slices are turned."""

    def __init__(self, model: MotionModel) -> None:
        self._model = model
        self._verdict: bool | None = None

    @cached_property
    def _trackers(self) -> tuple[Tracker, Tracker]:
        return self._model.tracker(), self._model.tracker()

    def are_turned(self, image: sitk.Image) -> bool:
        """The first slice to which the model applies, as it came or turned, decides: by the higher correlation."""
        if self._verdict is None:
            as_sent, as_turned = map(_correlation, self._trackers, (image, turned(image)))
            if max(as_sent, as_turned) > 0:
                self._verdict = as_turned > as_sent
        return bool(self._verdict)


def _correlation(tracker: Tracker, image: sitk.Image) -> float:
    """The slice's correlation with its prediction, or 0 if the model does not apply."""
    try:
        estimate = tracker.update(image)
    except RespMotionError:  # the run itself reports it
        return 0.0
    return estimate.ncc if estimate.applicable else 0.0
