"""Remodelling the fields of one breath, so that they keep its motion and lose its artefacts."""

from typing import Any

from ..core.grid import Grid
from ..core.motion import Motion
from ..core.progress import Progress, report
from ..errors import RespMotionError, require_choice
from .polynomial import polynomial_fields
from .slabs import robust_fields

_OPTIONS = {"slabs": ("harmonics", "modes"), "polynomial": ("degree", "spatial_degree", "temporal_weight", "modes")}


def remodel(
    motion: Motion, method: str = "slabs", *, plane: str | None = None, progress: Progress | None = None, **options: Any
) -> Motion:
    """A clean motion from that of the evenly spaced phases of one breath.

    `plane` is the orientation in which the slices were acquired; by default that of the thickest voxel dimension.
    "slabs" takes the options `harmonics` and `modes`. "polynomial" is the published method, and takes `degree`,
    `spatial_degree`, `temporal_weight` and `modes`.
    """
    require_choice("method", method, _OPTIONS)
    for name in options:
        require_choice(f"option of the {method} method,", name, _OPTIONS[method])
    if not isinstance(motion, Motion):
        raise RespMotionError(f"Expected a Motion, found {type(motion).__name__}. Call register first.")
    report(progress, 0, "Remodelling")
    image, grid = Grid.of(motion.reference), motion.grid
    normal = image.axes[:, image.slice_axis if plane is None else image.axis_across(plane)]
    if method == "polynomial":
        fields = polynomial_fields(motion.fields, int(grid.axis_along(normal) == 0), **options)
    else:
        fields = robust_fields(motion, normal, progress, **options)
    report(progress, 1, "Remodelling")
    return Motion(
        fields,
        grid,
        motion.reference,
        motion.reference_index,
        times=motion.times,
        series=motion.series,
        region=motion.region,
    )
