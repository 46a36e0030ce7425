"""The phantom's tissues at rest, and the kernel that draws them in any state, on any grid and in any contrast."""

import numpy as np
import scipy

from ..core.grid import Array
from ..core.kernels.interpolation import Triple, lerp, locate, transform, value
from ..core.kernels.jit import inlined, kernel
from .kinematics import APEX, cavity_level, cavity_radii, rest

TISSUES = (
    "air",
    "fat",
    "muscle",
    "bone",
    "lung",
    "lung vessel",
    "heart",
    "liver",
    "liver vessel",
    "gut",
    "bowel",
    "lesion",
)
AIR, FAT, MUSCLE, BONE, LUNG, LUNG_VESSEL, HEART, LIVER, LIVER_VESSEL, GUT, BOWEL, LESION = range(len(TISSUES))

CONTRASTS = {
    "mri": (0, 820, 330, 170, 45, 210, 470, 430, 230, 560, 290, 760),
    "navigator": (0, 900, 210, 120, 30, 330, 820, 320, 740, 520, 690, 640),  # blood is bright, as in balanced SSFP
    "ct": (-1000, -100, 45, 600, -830, -100, 40, 60, 110, -70, 25, 10),
    "pet": (0, 0.4, 0.7, 0.7, 0.35, 0.6, 2.5, 2.0, 1.8, 0.8, 1.2, 16),
    "attenuation": (0, 0.090, 0.099, 0.13, 0.025, 0.06, 0.099, 0.1, 0.1, 0.092, 0.097, 0.099),  # 1/cm at 511 keV
}
"""Each tissue's value, in the order of `TISSUES`."""

ORGANS = {
    "body": tuple(range(FAT, len(TISSUES))),
    "lungs": (LUNG, LUNG_VESSEL),
    "liver": (LIVER, LIVER_VESSEL, LESION),
    "lesion": (LESION,),
}

LESION_CENTRE = (-68.0, 6.0, -32.0)
LESION_RADIUS = 6.0

_TEXTURE_SIZE, _TEXTURE_SPACING = 72, 2.0


def make_texture(seed: int) -> Array:
    """A periodic block: the distance in mm to winding tubes, and smooth noise of unit spread.

    The tubes lie where two random fields are both zero.
    """
    noise = np.random.default_rng([seed, 2]).normal(size=(3, *[_TEXTURE_SIZE] * 3))
    fields = [
        scipy.ndimage.gaussian_filter(block, sigma, mode="wrap")
        for block, sigma in zip(noise, (4.5, 4.5, 2), strict=True)
    ]
    first, second, mottle = (field / field.std() for field in fields)
    slope = np.hypot(*(np.std(np.diff(field)) for field in (first, second))) / _TEXTURE_SPACING
    block = np.stack([np.hypot(first, second) / slope, mottle], axis=-1)
    return np.pad(block, [(0, 1)] * 3 + [(0, 0)], mode="wrap").astype(np.float32)


@inlined
def _texture(texture: Array, x: float, y: float, z: float) -> tuple[float, float]:
    """The distance to a tube, and the mottle, at a point. The block is sheared so that it does not repeat in line."""
    turns = 1 / (_TEXTURE_SIZE * _TEXTURE_SPACING)
    i, j, k = (x + 0.3 * z) * turns, (y + 0.2 * x) * turns, z * turns
    i, j, k = (i - np.floor(i)) * _TEXTURE_SIZE, (j - np.floor(j)) * _TEXTURE_SIZE, (k - np.floor(k)) * _TEXTURE_SIZE
    cell = locate((_TEXTURE_SIZE + 1, _TEXTURE_SIZE + 1, _TEXTURE_SIZE + 1), 2, i, j, k)
    return value(texture, cell, 0), value(texture, cell, 1)


@inlined
def _paint(under: float, over: float, distance: float, edge: float) -> float:
    """Lay a tissue where its signed `distance` is negative, with a soft border `edge` mm wide."""
    return lerp(under, over, min(max(0.5 - distance / edge, 0.0), 1.0))


@inlined
def _ellipsoid(point: Triple, centre: Triple, radii: Triple) -> float:
    """Roughly the signed distance to an ellipsoid."""
    x, y, z = (point[0] - centre[0]) / radii[0], (point[1] - centre[1]) / radii[1], (point[2] - centre[2]) / radii[2]
    return (np.sqrt(x * x + y * y + z * z) - 1) * min(radii[0], radii[1], radii[2])


@inlined
def _stripes(position: float, period: float) -> float:
    """The distance to the nearest multiple of `period`."""
    return abs(position - period * np.floor(position / period + 0.5))


@inlined
def _wall(point: Triple, outside: float, mottle: float, table: Array, edge: float) -> float:
    """Muscle, ribs, spine, fat and skin, at `outside` mm beyond the cavity."""
    x, y, z = point
    shade = _paint(table[FAT], table[MUSCLE], outside - 17 - 1.5 * mottle, edge)
    ribs = np.sqrt((1.3 * (outside - 7)) ** 2 + _stripes(z - 0.35 * y, 27.0) ** 2) - 6
    shade = _paint(shade, table[BONE], max(ribs, -110 - z + 0.5 * y, z - APEX - 10), edge)
    spine = max(np.sqrt(x * x + (1.6 * (outside - 11)) ** 2) - 17, 3 - _stripes(z, 29.0), -y)
    shade = _paint(shade, table[BONE], spine, edge)
    return _paint(table[AIR], shade, outside - 26, edge)


@inlined
def _organs(point: Triple, tube: float, mottle: float, table: Array, edge: float) -> float:
    """What lies inside the cavity."""
    x, y, z = point
    dome = -min(0.0075 * (x + 65) ** 2, 12 + 0.0075 * (x - 70) ** 2) - 0.0065 * (y + 5) ** 2
    shade = _paint(table[GUT], table[BOWEL], tube - 5.5, edge)
    liver = _paint(table[LIVER], table[LIVER_VESSEL], tube - 2.0 - 0.5 * mottle, edge)
    liver = _paint(
        liver, table[LESION], _ellipsoid(point, LESION_CENTRE, (LESION_RADIUS, LESION_RADIUS, LESION_RADIUS)), edge
    )
    shade = _paint(shade, liver, _ellipsoid(point, (-70.0, -5.0, -45.0), (115.0, 110.0, 100.0)), edge)
    lung = _paint(table[LUNG], table[LUNG_VESSEL], tube - 2.0 + 0.009 * abs(x) - 0.4 * mottle, edge)
    top = z - APEX + 0.012 * (abs(x) - 58) ** 2 + 0.006 * y * y
    chest = _paint(_paint(table[MUSCLE], table[FAT], 6 * mottle + 5, edge), lung, max(top, 15 - abs(x)), edge)
    chest = _paint(chest, table[HEART], _ellipsoid(point, (22.0, -25.0, 18.0), (56.0, 46.0, 52.0)), edge)
    return _paint(shade, chest, 0.8 * (dome - z), edge)


@kernel
def draw(
    start: int,
    stop: int,
    to_point: Array,
    offsets: Array,
    state: Array,
    texture: Array,
    table: Array,
    grain: float,
    edge: float,
    result: Array,
) -> None:
    """Fill rows of `result` with the mean over `offsets` (mm) from each voxel. `grain` scales the mottle."""
    flat_texture = texture.reshape(-1)
    for row in range(start, stop):
        k, j = divmod(row, result.shape[1])
        for i in range(result.shape[2]):
            x, y, z = transform(to_point, i, j, k)
            total = 0.0
            for n in range(len(offsets)):
                point = rest(x + offsets[n, 0], y + offsets[n, 1], z + offsets[n, 2], state, 4)
                half_width, half_depth = cavity_radii(point[2])
                level = cavity_level(point[0] / half_width, point[1] / half_depth)
                outside = (1 - max(level, 1e-6) ** (-1 / 3)) * np.sqrt(point[0] ** 2 + point[1] ** 2 + 400)
                if outside > 26 + edge:
                    total += table[AIR]
                    continue
                tube, mottle = _texture(flat_texture, point[0], point[1], point[2])
                inner = _organs(point, tube, mottle, table, edge) if outside < edge else 0.0
                outer = _wall(point, outside, mottle, table, edge) if outside > -edge else 0.0
                total += lerp(table[AIR], _paint(outer, inner, outside, edge), 1 + grain * mottle)
            result[k, j, i] = total / len(offsets)
