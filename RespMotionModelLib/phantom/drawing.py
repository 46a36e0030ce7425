"""The kernel that draws the phantom in any state, on any grid and in any contrast."""

from ..core.grid import Array
from ..core.kernels.interpolation import lerp, transform
from ..core.kernels.jit import kernel
from .anatomy import AIR, LIVER_VESSEL, LUNG_VESSEL, paint
from .kinematics import rest
from .mottle import mottle_at
from .organs import abdomen, below_diaphragm, chest
from .tubes import LUMEN, WALL, WALL_SHARE, filled_share, from_axis, tube_near
from .wall import wall, wall_depths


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
    for row in range(start, stop):
        k, j = divmod(row, result.shape[1])
        for i in range(result.shape[2]):
            x, y, z = transform(to_point, i, j, k)
            total = 0.0
            for n in range(len(offsets)):
                point = rest(x + offsets[n, 0], y + offsets[n, 1], z + offsets[n, 2], state, 4)
                outside, under_skin = wall_depths(point)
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
