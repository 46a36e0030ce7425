"""The body wall at rest: skin, fat, muscles and bones. Each shape is a signed distance in mm, roughly.

The spine lies wholly behind the cavity, since all that is inside slides. So it is shallower than a patient's.
"""

import numpy as np

from ..core.grid import Array
from ..core.kernels.interpolation import Triple, lerp
from ..core.kernels.jit import inlined
from .anatomy import AIR, CARTILAGE, CORTICAL_BONE, FAT, FLUID, MARROW, MUSCLE, paint, paint_sheet
from .kinematics import cavity_radii

_SKIN_OF_BACK = 113.0
_CORTEX = 1.5  # mm


@inlined
def _beyond(x: float, y: float, half_width: float, half_depth: float) -> float:
    """How far a point lies outside an outline of the cavity's shape, along the ray from its middle."""
    across, back = (x / half_width) ** 2, (y / half_depth) ** 2
    squares, fourths = across + back + 1e-9, across * across + back * back
    return float((1 - 2 / np.sqrt(squares + np.sqrt(squares * squares + 8 * fourths))) * np.sqrt(x * x + y * y + 400))


@inlined
def outside_cavity(point: Triple) -> float:
    """How far a point lies outside the cavity."""
    half_width, half_depth = cavity_radii(point[2])
    return _beyond(point[0], point[1], half_width, half_depth)


@inlined
def below_skin(point: Triple) -> float:
    """How far a point lies under the skin. The shoulders keep the trunk wide."""
    x, y, z = point
    half_width, half_depth = cavity_radii(z)
    front = half_depth + 25
    trunk = half_width + 26 + 0.0011 * min(max(z - 10, 0.0), 230.0) ** 2
    return -_beyond(x, y - 0.5 * (_SKIN_OF_BACK - front), trunk, 0.5 * (_SKIN_OF_BACK + front))


@inlined
def _level(z: float) -> tuple[float, float]:
    """The vertebra at a height, counted from the first thoracic, and the mm to the nearest one's middle."""
    down = min(200 - z, 600.0)
    level = down / 22 - 1.8e-5 * down * down
    return level, (level - np.floor(level + 0.5)) / (1 / 22 - 3.6e-5 * down)


@inlined
def _length(a: float, b: float) -> float:
    return float(np.sqrt(a * a + b * b))


@inlined
def _muscles(point: Triple, outside: float, under_skin: float, mottle: float, table: Array, edge: float) -> float:
    """Marbled muscle in sheets with fat between them, under the subcutaneous fat."""
    x, y, z = point
    shade = lerp(table[MUSCLE], table[FAT], 0.15 * max(mottle - 0.5, 0.0))
    sheets = min(abs(outside - 12 - 0.5 * mottle), abs(outside - 34 + 0.08 * y - mottle))
    seam = abs(x) - (52 - 0.04 * z if y > 0 else 70 + 0.15 * z) + 0.6 * outside - 8  # beside the long muscles
    shade = paint_sheet(shade, table[FAT], min(sheets, abs(seam)), max(1.3 + 0.5 * mottle, 0.0), edge)
    shade = paint(shade, table[FAT], under_skin - 9 + 0.025 * y - 0.5 * mottle, edge)
    return paint(shade, table[MUSCLE], under_skin - 1.5, edge)


@inlined
def wall(point: Triple, outside: float, under_skin: float, mottle: float, table: Array, edge: float) -> float:
    """The wall's value at a point, given how far it lies outside the cavity and under the skin."""
    x, y, z = point
    side = abs(x)
    shade = _muscles(point, outside, under_skin, mottle, table, edge)

    # Twelve ribs fall from the spine to the front, where their cartilages rise again to the sternum.
    medial = 62 - 0.2 * z - side if y < 0 else -50.0
    level, off_rib = _level(z + 0.4 * (80 - y) - max(medial, 0.0) * max(0.6 - 0.004 * z, 0.0))
    ribs = max(_length(outside - 6, 0.65 * off_rib) - 4.5, 20 * (abs(level - 6.5) - 6))
    between = max(_length(outside - 6, 0.4 * (abs(off_rib) - 12)) - 1.2 - 0.4 * mottle, 20 * (abs(level - 6.5) - 5.7))
    shade = lerp(shade, table[FAT], 0.5 * paint(0.0, 1.0, between, edge))
    if y < 0:
        ribs = max(ribs, 0.7 * (-z - 5 - 1.05 * side))
        shade = paint(shade, table[CARTILAGE], max(ribs, -medial), edge)
        sternum = max(_length(outside - 7, 0.36 * x) - 5 - 0.008 * z, abs(z - 78) - 82)
        clavicle = max(_length(z - 166 - 0.2 * side, y + 70 - 0.003 * x * x) - 6, abs(side - 80) - 66)
        bone = min(max(ribs, medial), sternum, max(clavicle, 1 - outside))
    else:
        scapula = max(abs(outside - 23) - 2.5, 62 - side, 0.5 * (45 + 1.5 * (side - 75) - z), z - 185, 15 - y)
        bone = min(max(ribs, 20 - side), scapula)
        if side < 40 + edge:
            off_middle = _level(z)[1]
            scale = min((outside + under_skin) / 33, 1.45)
            depth = outside / scale
            column = 9 * (_length(x / (19 - 0.015 * z), (depth - 8.5) / 9) - 1) * scale
            canal = _length(0.75 * x, (depth - 21) * scale) - 4 * scale
            arch = max(canal - 3, abs(off_middle - 3) - 7)
            spinous = max(side - 3, abs(depth - 27) - 4, abs(off_middle - 7) - 6)
            transverse = max(_length(outside - 19 * scale, off_middle) - 3.5, side - 32)
            shade = paint(paint(shade, table[CARTILAGE], column, edge), table[FLUID], canal, edge)
            shade = paint(shade, table[MUSCLE], canal + 2.2, edge)
            body = max(column, abs(off_middle) - 10.5 + 0.012 * z)
            bone = min(bone, max(min(body, arch, spinous, transverse), -canal))
    if bone < edge:
        shade = paint(paint(shade, table[CORTICAL_BONE], bone, edge), table[MARROW], bone + _CORTEX, edge)
    return paint(table[AIR], shade, -under_skin, edge)
