"""The kernel that draws the phantom in any state, on any grid and in any contrast."""

import numpy as np

from ..core.grid import Array
from ..core.kernels.interpolation import lerp, transform
from ..core.kernels.jit import inlined, kernel
from .anatomy import AIR, LIVER_VESSEL, LUNG_VESSEL, paint
from .kinematics import rest
from .mottle import mottle_at
from .organs import abdomen, below_diaphragm, chest
from .tubes import LUMEN, WALL, WALL_SHARE, filled_share, from_axis, tube_near
from .wall import below_skin, outside_cavity, wall


@inlined
def _locate_row(to_point: Array, j: int, k: int, offset: Array, state: Array, found: Array) -> None:
    """Find each sample's x, y and z at rest, and how far it lies outside the cavity and under the skin.

    These are long chains of arithmetic. In loops of their own, the processor works on several samples at once.
    """
    for i in range(found.shape[1]):
        x, y, z = transform(to_point, i, j, k)
        found[0, i], found[1, i], found[2, i] = rest(x + offset[0], y + offset[1], z + offset[2], state, 4)
    for i in range(found.shape[1]):
        point = found[0, i], found[1, i], found[2, i]
        found[3, i], found[4, i] = outside_cavity(point), below_skin(point)


@kernel
def draw(
    start: int,
    stop: int,
    to_point: Array,
    offsets: Array,
    state: Array,
    mottles: Array,
    vessels: Array,
    nearest_vessel: Array,
    ducts: Array,
    nearest_duct: Array,
    table: Array,
    grain: float,
    edge: float,
    result: Array,
) -> None:
    """Fill rows of `result` with the mean over `offsets` (mm) from each voxel. `grain` scales the mottle."""
    found = np.empty((len(offsets), 5, result.shape[2]))
    for row in range(start, stop):
        k, j = divmod(row, result.shape[1])
        for n in range(len(offsets)):
            _locate_row(to_point, j, k, offsets[n], state, found[n])
        for i in range(result.shape[2]):
            total = 0.0
            for n in range(len(offsets)):
                point = found[n, 0, i], found[n, 1, i], found[n, 2, i]
                outside, under_skin = found[n, 3, i], found[n, 4, i]
                if under_skin < -0.5 * edge:
                    total += table[AIR]
                    continue
                mottle = mottle_at(mottles, point)
                inner = outer = 0.0
                if outside < 0.5 * edge:
                    vessel, share, tissue = tube_near(nearest_vessel, point), 0.0, LUNG_VESSEL
                    if vessel >= 0:
                        distance, radius = from_axis(vessels, vessel, point)
                        share, tissue = filled_share(distance, radius, edge), int(vessels[vessel, LUMEN])
                    below = below_diaphragm(point)
                    upper = chest(point, share, mottle, table, edge) if below < 0.5 * edge else 0.0
                    lower = abdomen(point, share, mottle, table, edge) if below > -0.5 * edge else 0.0
                    inner = paint(lower, upper, below, edge)
                    if tissue != LUNG_VESSEL and tissue != LIVER_VESSEL:  # these show only within their organs
                        inner = lerp(inner, table[tissue], share)
                    duct = tube_near(nearest_duct, point)
                    if duct >= 0:
                        distance, radius = from_axis(ducts, duct, point)
                        distance += mottle * min(max(0.6 * radius - 6, 0.0), 1.3)  # the gut's wall is uneven
                        whole = filled_share(distance, radius, edge)
                        lumen = filled_share(distance, radius * (1 - ducts[duct, WALL_SHARE]), edge)
                        inner *= 1 - whole
                        inner += (
                            lumen * table[int(ducts[duct, LUMEN])] + (whole - lumen) * table[int(ducts[duct, WALL])]
                        )
                if outside > -0.5 * edge:
                    outer = wall(point, outside, under_skin, mottle, table, edge)
                total += lerp(table[AIR], paint(outer, inner, outside, edge), 1 + grain * mottle)
            result[k, j, i] = total / len(offsets)
