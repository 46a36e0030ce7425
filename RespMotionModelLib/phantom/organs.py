"""The solid organs inside the cavity, at rest. Each shape is a signed distance in mm, roughly, from LPS coordinates."""

import numpy as np

from ..core.grid import Array
from ..core.kernels.interpolation import Triple, lerp
from ..core.kernels.jit import inlined
from .anatomy import (
    BLOOD,
    BOWEL,
    KIDNEY,
    LESION,
    LESION_CENTRE,
    LESION_RADIUS,
    LIVER,
    LIVER_VESSEL,
    LUNG,
    LUNG_VESSEL,
    MESENTERY,
    MUSCLE,
    MYOCARDIUM,
    SPLEEN,
    paint,
)
from .kinematics import APEX


@inlined
def _ellipsoid(point: Triple, centre: Triple, radii: Triple) -> float:
    x, y, z = (point[0] - centre[0]) / radii[0], (point[1] - centre[1]) / radii[1], (point[2] - centre[2]) / radii[2]
    return (np.sqrt(x * x + y * y + z * z) - 1) * min(radii[0], radii[1], radii[2])


@inlined
def _rounded(first: float, second: float) -> float:
    """Where two shapes overlap, with the rim rounded off."""
    return max(first, second) + max(20 - abs(first - second), 0.0) ** 2 / 80


@inlined
def below_diaphragm(point: Triple) -> float:
    """How far a point lies under the two domes."""
    x, y, z = point
    return 0.8 * (-min(0.0075 * (x + 65) ** 2, 12 + 0.0075 * (x - 70) ** 2) - 0.0065 * (y + 5) ** 2 - z)


@inlined
def chest(point: Triple, vessel: float, mottle: float, table: Array, edge: float) -> float:
    """The lungs, the mediastinum, the heart and the root of the neck. `vessel` is a vessel's share of the voxel."""
    x, y, z = point
    apex = z - APEX + 0.012 * (abs(x) - 58) ** 2 + 0.006 * y * y
    # The mediastinum is widest around the great vessels, and flares where the pericardium meets the diaphragm.
    bulge = (15 + 0.006 * max(35 - z, 0.0) ** 2 - 0.0008 * max(z - 110, 0.0) ** 2) / (1 + ((y + 14) / 32) ** 4)
    mediastinum = 15 + 0.08 * y + bulge - abs(x - 0.06 * y)
    bundles = 1 - abs((abs(x) + 0.7 * z + 0.3 * y + mottle) % 30 - 15)  # of the muscles that run up to the neck
    shade = paint(table[MESENTERY], table[MUSCLE], max(bundles, 8 - apex, 0.3 * (165 - z) - mottle), edge)
    shade = lerp(shade, table[MUSCLE], min(max(0.4 + 0.2 * mottle, 0.0), 1.0))

    # The heart's own axes: towards its apex, from the right ventricle to the left, and upwards.
    x, y, z = x - 22, y + 25, z - 14
    turned = 0.72 * x - 0.55 * y - 0.42 * z, 0.61 * x + 0.79 * y, 0.33 * x - 0.26 * y + 0.91 * z
    heart = _ellipsoid(turned, (0.0, 0.0, 0.0), (64.0, 46.0, 48.0))
    lung = lerp(table[LUNG], table[LUNG_VESSEL], vessel)
    shade = paint(shade, lung, _rounded(_rounded(apex, mediastinum), -heart), edge)
    if heart > edge:
        return shade
    ventricles = min(
        _ellipsoid(turned, (17.0, 13.0, 0.0), (33.0, 18.0, 23.0)),
        _ellipsoid(turned, (10.0, -24.0, 2.0), (34.0, 12.0, 28.0)),
    )
    atria = min(
        _ellipsoid(turned, (-35.0, 14.0, 10.0), (19.0, 18.0, 22.0)),
        _ellipsoid(turned, (-33.0, -17.0, -5.0), (18.0, 15.0, 24.0)),
    )
    shade = paint(paint(shade, table[MESENTERY], heart, edge), table[MYOCARDIUM], heart + 2 + 0.7 * mottle, edge)
    return paint(shade, table[BLOOD], min(ventricles + 0.8 * mottle, atria), edge)


@inlined
def abdomen(point: Triple, vessel: float, mottle: float, table: Array, edge: float) -> float:
    """The liver with its lesion, the spleen and the kidneys, in fat under the diaphragm's muscle."""
    x, y, z = point
    underside = 0.84 * (-z - 138 + 0.55 * (x + 90) - 0.0012 * (x + 90) ** 2 + 0.3 * y + 0.003 * y * y)
    liver = _rounded(_ellipsoid(point, (-70.0, -5.0, -45.0), (130.0, 110.0, 130.0)), underside)
    shade = 0.0
    if liver > -edge:
        shade = paint(table[MESENTERY], table[BOWEL], 2 * (1.5 - mottle) + 1, edge)
        shade = paint(shade, table[MUSCLE], below_diaphragm(point) - 3, edge)
        spleen = _ellipsoid((x + 0.5 * (y - 42), y, z), (104.0, 40.0, -66.0), (29.0, 46.0, 54.0))
        shade = paint(shade, table[SPLEEN], spleen, edge)
        height = z + (172.0 if x < 0 else 156.0)
        mirrored = abs(x) + 0.18 * height, y, height
        kidney = _ellipsoid(mirrored, (66.0, 44.0, 0.0), (27.0, 23.0, 52.0))
        if kidney < edge:
            sinus = _ellipsoid(mirrored, (52.0, 39.0, 0.0), (19.0, 8.0, 22.0)) + mottle
            medulla = paint(table[KIDNEY], table[BOWEL], max(kidney + 6, -3 * mottle - 1), edge)
            shade = paint(shade, medulla, max(kidney, -sinus), edge)
    if liver > edge:
        return shade
    lesion = _ellipsoid(point, LESION_CENTRE, (LESION_RADIUS, LESION_RADIUS, LESION_RADIUS))
    return paint(
        shade, paint(lerp(table[LIVER], table[LIVER_VESSEL], vessel), table[LESION], lesion, edge), liver, edge
    )
