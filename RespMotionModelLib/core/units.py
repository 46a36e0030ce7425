"""Telling a grid in metres or micrometres from one in millimetres."""

from ..errors import RespMotionError
from .grid import Grid

_NARROWEST, _WIDEST = 2.0, 2500.0  # mm; a mouse's chest is 20, and no scanner's bore reaches 1000
_FINEST = 0.02  # mm; a small grid with larger voxels is just a few voxels


def require_millimetres(grid: Grid, name: str) -> None:
    """Raise if no body could have this size. The middle extent counts: one axis may be a thickness, or time."""
    width = sorted(size * step for size, step in zip(grid.size, grid.spacing, strict=True))[1]
    if width > _WIDEST:
        unit, remedy = "micrometres", "Divide"
    elif width < _NARROWEST and min(grid.spacing) < _FINEST:
        unit, remedy = "metres", "Multiply"
    else:
        return
    raise RespMotionError(
        f"{name} has {grid}, so it is {width:.5g} mm across. Its spacing seems to be in {unit}, where millimetres are "
        f"expected. {remedy} its spacing and origin by 1000."
    )
