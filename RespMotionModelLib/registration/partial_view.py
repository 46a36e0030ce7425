"""Registration of frames that cover only a part of the reference, or reach beyond it.

The data term of a point x counts only while x + u(x) lies within the frame's own grid. Elsewhere the regularisation
alone carries the field on.
"""

from collections.abc import Sequence

import numpy as np

from ..core.coverage import covered
from ..core.grid import Array, Grid
from .engine import CoarseFit, Registration
from .modes import Modes
from .pyramid import Level

_REACH = 50.0  # mm beyond the reference, to which its tissue is followed


def working_grid(reference: Grid, frames: Sequence[Grid]) -> Grid:
    """The reference's lattice, grown to where its tissue may have gone in frames that reach farther."""
    indices = reference.indices_at(np.vstack([frame.corners for frame in frames]))
    reach = np.ceil(_REACH / np.array(reference.spacing)) * (np.arange(3) != reference.plane_axis)
    start = np.clip(np.round(indices.min(axis=0)), -reach, 0)
    return reference.cropped(start, np.clip(np.round(indices.max(axis=0)) + 1, reference.size, reference.size + reach))


class PartialRegistration(Registration):
    """A registration whose frames have been brought to its grid from grids of their own."""

    def limit_to(self, view: Grid) -> None:
        """Match only within `view`, which is the reference's own grid."""
        for level in self.levels:
            level.mask *= _scanned(view, level)

    def coarse_fit_within(self, view: Grid, voxels: Array, modes: Modes | None) -> CoarseFit:
        """Like `coarse_fit`, for a frame of which only the part within `view` was scanned."""
        return self.coarse_fit(voxels, modes, [_scanned(view, level) for level in self.levels])


def _scanned(view: Grid, level: Level) -> Array:
    """The share of each of a level's voxels that counts: none unless its centre is within `view`."""
    return np.clip(2 * covered(view.coarsened(level.spacing), level.grid) - 1, 0, 1)
