"""The rim of the lungs, which coarse levels hold back with the bright wall beside it, and a small lesion with it."""

import numpy as np
import scipy

from ..core.grid import Array
from ..core.images import thinned
from .settings import Settings
from .wall import Wall

_SKIN = 12.0  # mm; anything dark that lies less deep is no lung
_SOFT_TISSUE = 75  # percentile of the body's brightness
_UPRIGHT_COST = 2.0  # the lung's motion changes fastest from head to foot, so a node at the same height is better
_OTHER_PLANE_COST = 1000.0


class LungRim:
    """On one level's nodes, which have this brightness and lie `cell` mm apart. Fields are [component, k, j, i]."""

    def __init__(self, brightness: Array, cell: Array, free: Array, wall: Wall, settings: Settings) -> None:
        upright, inside = np.arange(3) == wall.up, wall.depth > _SKIN
        without_lesions = scipy.ndimage.grey_opening(brightness, np.where(upright | ~free, 1, 3))
        tissue = np.percentile(thinned(brightness[inside]), _SOFT_TISSUE) if inside.any() else 0
        lung = inside & (without_lesions < settings.lung_level * tissue)
        steps = cell * np.where(upright, _UPRIGHT_COST, 1) * np.where(free, 1, _OTHER_PLANE_COST)
        self.nodes, self._sources = _rim_and_sources(lung, steps, settings.rim)
        self.bonus = np.zeros(lung.shape, np.float32)
        """The mismatch by which each node may do worse, and still follow the deep lung."""
        self.bonus.put(self.nodes, settings.rim_bonus)

    def following(self, field: Array) -> Array:
        """The field with each node of the rim moving as the nearest one deep in the lung does."""
        result = field.copy()
        result.reshape(3, -1)[:, self.nodes] = field.reshape(3, -1)[:, self._sources]
        return result


def _rim_and_sources(lung: Array, steps: Array, width: float) -> tuple[Array, Array]:
    """The flat indices of the nodes near the lung's surface, and for each the nearest that is `width` mm deep."""
    offsets = np.ix_(*(step * np.arange(-(width // step), width // step + 1) for step in steps))
    deep = scipy.ndimage.binary_erosion(lung, sum(map(np.square, offsets)) <= width**2, border_value=1)
    if not deep.any():
        return np.empty(0, int), np.empty(0, int)
    box = scipy.ndimage.find_objects(lung.astype(np.uint8))[0]
    distance, nearest = scipy.ndimage.distance_transform_edt(~deep[box], steps, return_indices=True)
    rim, flat = lung[box] & (distance > 0) & (distance < 2 * width), np.arange(lung.size).reshape(lung.shape)[box]
    return flat[rim], flat[tuple(nearest[:, rim])]
