"""Landmarks from CSV and from Slicer's markups files."""

import json
import re
from pathlib import Path

import numpy as np

from ..core.grid import Array, as_points
from ..errors import RespMotionError, require_choice
from ..options import Space
from .atomic import PathLike
from .sheets import Sheet, read_lines

TO_LPS = {"lps": (1, 1, 1), "ras": (-1, -1, 1)}


def read_landmarks(path: PathLike, *, space: Space | None = None) -> Array:
    """Read landmarks.

    Args:
        path: A `.mrk.json` or `.fcsv` file, or CSV with columns l, p, s or r, a, s, in mm.
        space: "lps" or "ras", for columns x, y, z or unnamed ones, which do not say. What a file states comes first.

    Returns:
        (n, 3) points in LPS mm.

    Raises:
        RespMotionError: If the file is missing, does not hold one list of finite points, or needs `space`.
    """
    lines, ending = read_lines(path), Path(path).suffix.lower()
    if ending == ".json":
        points, stated = _from_json(path, lines)
    else:
        names, stated = None, None
        if ending == ".fcsv":
            comments = "\n".join(line for line in lines if line.startswith("#"))
            stated = "lps" if re.search(r"CoordinateSystem\s*=\s*(LPS|1)", comments) else "ras"
            names, lines = ["id", "x", "y", "z", *"." * 20], ["" if line.startswith("#") else line for line in lines]
        sheet = Sheet(path, lines, names)
        found = {axes: [sheet.find(rf"{axis}([ _]?mm)?") for axis in axes] for axes in ("lps", "ras", "xyz")}
        axes = next((axes for axes, columns in found.items() if None not in columns), None)
        if axes is None and (sheet.names or sheet.width != 3):
            raise RespMotionError(
                f"Expected columns l, p, s or r, a, s in {path}, and found: {', '.join(sheet.heads) or 'no names'}."
            )
        columns = [column or 0 for column in (found[axes] if axes else range(3))]
        for column in columns:
            sheet.require_unit(column, "mm")
        points = np.transpose([sheet.numbers(column) for column in columns])
        stated = axes if axes in TO_LPS else stated
    if (stated or space) is None:
        raise RespMotionError(f"{path} does not say whether it is LPS or RAS. Name its columns l, p, s or r, a, s.")
    require_choice("space", stated or space, TO_LPS)
    return as_points(points) * TO_LPS[str(stated or space)]


def _from_json(path: PathLike, lines: list[str]) -> tuple[Array, str]:
    try:
        (markup,) = json.loads("\n".join(lines))["markups"]
        points = as_points([point["position"] for point in markup["controlPoints"]])
        return points, markup.get("coordinateSystem", "LPS").lower()
    except (KeyError, TypeError, ValueError) as error:
        raise RespMotionError(f"{path} is not a markups file with one list of placed points ({error}).") from error
