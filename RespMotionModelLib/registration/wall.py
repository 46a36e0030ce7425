"""What is known of the body wall, which the organs slide along: it hardly follows them from head to foot.

Muscle and skin look the same all along the body, and ribs repeat, so the images alone let the wall be dragged.
"""

import numpy as np
import scipy

from ..core.grid import Array, Grid
from ..core.kernels.filters import shrink
from ..core.kernels.warping import resample
from .matching import DIAGONAL
from .settings import Settings, at_level

_FAR = 1000.0  # mm; the depth where no skin is in view
_TALL = 3  # times their width, the height of the voxels that hold the depth
_UPRIGHT = (0.88, 0.98)  # cosines of a grid's tilt, over which one of its axes comes to stand for head-foot
_SHARE = 10  # per cent of the body that may lag behind a shift of the whole
_SHIFT_SAMPLES = 2000
_DRAGGED = 4.0  # mm at which the wall pays half of its cost for leaving the body's shift


def upright_axis(grid: Grid) -> int:
    """Which of k, j and i runs from foot to head."""
    return 2 - int(np.argmax(np.abs(grid.axes[2])))


def depth_under_skin(body: Array, grid: Grid) -> tuple[Array, Grid]:
    """How many mm each voxel lies from the air around the body, sideways, and the grid that holds this.

    Only air that runs the view's whole height counts. Lung that the view cuts open ends at the diaphragm.
    """
    up = upright_axis(grid)
    stretch = np.where(np.arange(3) == up, _TALL, 1)
    tall = grid.resized(np.ceil(np.divide(grid.shape, stretch)).astype(int)[::-1].tolist())
    air = shrink(body, tall.shape) < 0.5
    labels = scipy.ndimage.label(air)[0]
    outside = np.isin(labels, np.unique(labels.take(0, up)[air.all(axis=up)]))
    if not outside.any():
        return np.full(tall.shape, _FAR, np.float32), tall
    depth = scipy.ndimage.distance_transform_edt(~outside, stretch * tall.spacing[::-1])
    return (depth - min(tall.spacing) / 2).astype(np.float32), tall


class Wall:
    """The wall on one level's nodes. `counted` marks those with voxels to match. Fields are [component, k, j, i]."""

    def __init__(
        self, skin: tuple[Array, Grid], nodes: Grid, counted: Array, spacing: float, settings: Settings
    ) -> None:
        self.depth = resample(*skin, nodes)
        self.up = upright_axis(nodes)
        self.beneath = _ramp(self.depth, settings.wall_depth - 5, settings.wall_depth + 5).ravel()
        """0 in the wall and 1 beneath it, for each node."""
        trust = np.interp(abs(nodes.axes[2, 2 - self.up]), _UPRIGHT, (0, 1))
        self._anchor = np.float32(trust * at_level(settings.anchor, spacing)) * (
            1 - _ramp(self.depth, *settings.anchor_depth)
        )
        self._slack = settings.anchor_slack
        self._drag_cost = np.float32(trust * settings.drag_cost) * (1 - _ramp(self.depth, 0, settings.drag_depth))
        in_body = np.flatnonzero(counted & (self.depth > 0))
        self._samples = in_body[:: len(in_body) // _SHIFT_SAMPLES + 1]

    def shift(self, field: Array) -> float:
        """The head-foot displacement that nearly all of the body shares: 0 in a breath, but not if the couch moved."""
        ordered = np.sort(field[self.up].take(self._samples))
        lagging = len(ordered) * _SHARE // 100
        return min(max(0.0, float(ordered[lagging])), float(ordered[-1 - lagging])) if len(ordered) else 0.0

    def travel(self, field: Array) -> float:
        """How far the organs have slid along the wall: the range of head-foot displacements, less the extremes."""
        values = field[self.up].take(self._samples)
        return float(np.ptp(np.sort(values)[len(values) // 20 : -(len(values) // 20 + 1)])) if len(values) > 20 else 0.0

    def anchor(self, field: Array, terms: Array, *, hessian: bool) -> None:
        """Add to the data terms a weak spring, from the skin's head-foot displacement to the body's shift.

        It acts only where something is matched, and so leaves extrapolation alone.
        """
        across = next(entry for axis, entry in enumerate(DIAGONAL) if axis != self.up and axis > 0)
        spring = self._anchor * (terms[:, across] > 0)
        if hessian:
            terms[:, DIAGONAL[self.up]] += spring
        away = field[self.up] - np.float32(self.shift(field))
        terms[:, 6 + self.up] += spring * (away - away.clip(-self._slack, self._slack))

    def undragged(self, field: Array) -> Array:
        """The field with the body's shift as its head-foot displacement everywhere."""
        result = field.copy()
        result[self.up] = self.shift(field)
        return result

    def drag_cost(self, field: Array, shift: float) -> Array:
        """What is added to each node's mismatch for leaving the body's shift. It fades with depth."""
        square = np.square(field[self.up] - np.float32(shift))
        return self._drag_cost * square / (square + np.float32(_DRAGGED**2))


def _ramp(values: Array, low: float, high: float) -> Array:
    return np.clip((values - np.float32(low)) / np.float32(high - low), 0, 1)
