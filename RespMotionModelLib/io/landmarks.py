"""Landmarks from CSV and from Slicer's markups files."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..core.grid import Array, as_points
from ..errors import RespMotionError, require_choice
from ..options import LandmarkOptions, Space
from .atomic import PathLike
from .sheets import Sheet, read_lines

TO_LPS = {"lps": (1, 1, 1), "ras": (-1, -1, 1)}

_FCSV_COLUMNS = ("id", "x", "y", "z", *[""] * 10, "status", *[""] * 9)  # Slicer's own head does not name the status
_FCSV_SPACES = {"0": "ras", "1": "lps"}
_UNPLACED = {"status": ("0", "1", "3"), "defined": ("0", "0.0", "0,0", "false", "no")}


def read_landmarks(path: PathLike, *, space: Space | None = None) -> Array:
    """Read the placed points of one file. To pair the points of several frames, use `read_landmark_sets`.

    Args:
        path: A `.mrk.json` or `.fcsv` file, or CSV with columns l, p, s or r, a, s, in mm.
        space: "lps" or "ras", for columns x, y, z or unnamed ones, which do not say. What a file states comes first.

    Returns:
        (n, 3) points in LPS mm.

    Raises:
        RespMotionError: If the file is missing, does not hold one list with a placed point, or needs `space`.
    """
    points = _rows_of(path, space)
    if not (placed := _is_placed(points)).any():
        raise RespMotionError(f"Found no placed point in {path}. Place the landmarks, and save them again.")
    return np.asarray(points[placed])


def read_landmark_sets(paths: Iterable[PathLike], *, space: Space | None = None) -> list[Array | None]:
    """Read the same landmarks in each frame. They pair by row, and one that a frame lacks is left out of all.

    Args:
        paths: A file for each frame, in any form that `read_landmarks` takes.
        space: "lps" or "ras", for columns x, y, z or unnamed ones, which do not say. What a file states comes first.

    Returns:
        For each frame, (n, 3) points in LPS mm; or None if none of its points is placed.

    Raises:
        RespMotionError: If a file is missing, does not hold one list, or needs `space`; the lists differ in length; or
            no landmark is placed in all of them.
    """
    return paired([_rows_of(path, space) for path in paths])


def paired(sets: Sequence[Array | None]) -> list[Array | None]:
    """The rows that are placed in every set that has any. An unplaced point is NaN."""
    used = {frame: rows for frame, rows in enumerate(sets) if rows is not None and _is_placed(rows).any()}
    if len({len(rows) for rows in used.values()}) > 1:
        raise RespMotionError(
            f"The frames have {', '.join(str(len(rows)) for rows in used.values())} landmarks. They pair by row, so "
            "keep one that a frame does not show in its list, unplaced."
        )
    common = np.all([_is_placed(rows) for rows in used.values()], axis=0)
    if not used or not common.any():
        raise RespMotionError("No landmark is placed in every frame that has any. Place at least one in all of them.")
    return [used[frame][common] if frame in used else None for frame in range(len(sets))]


def _is_placed(points: Array) -> Array:
    return np.asarray(~np.isnan(points).all(axis=1))


def _rows_of(path: PathLike, space: Space | None) -> Array:
    """Every point in LPS mm, with NaN for those that are not placed."""
    LandmarkOptions(space)
    points, stated = (_from_json if Path(path).suffix.lower() == ".json" else _from_table)(path, read_lines(path))
    if (stated or space) is None:
        raise RespMotionError(
            f"{path} does not say whether it is LPS or RAS. Name its columns l, p, s or r, a, s; or give "
            "--landmarks-space, space=, or Landmarks space in the panel."
        )
    require_choice(f"the space of {path}", stated or space, TO_LPS)
    if (broken := _is_placed(points) & ~np.isfinite(points).all(axis=1)).any():
        raise RespMotionError(f"Point {broken.argmax() + 1} of {path} lacks a coordinate. Give all three, or none.")
    return points * TO_LPS[str(stated or space)]


def _from_table(path: PathLike, lines: list[str]) -> tuple[Array, str | None]:
    names, stated = None, None
    comments = "\n".join(line for line in lines if line.startswith("#"))
    if Path(path).suffix.lower() == ".fcsv" or "Markups fiducial file" in comments:
        system = found[1].lower() if (found := re.search(r"CoordinateSystem\s*=\s*(\w+)", comments)) else "ras"
        names, stated = _FCSV_COLUMNS, _FCSV_SPACES.get(system, system)
        lines = ["" if line.startswith("#") else line for line in lines]
    sheet = Sheet(path, lines, names)
    columns = {axes: [sheet.find(rf"{axis}(_?mm)?") for axis in axes] for axes in ("lps", "ras", "xyz")}
    axes = next((axes for axes in columns if None not in columns[axes]), None)
    if axes is None and (sheet.names or sheet.width != 3):
        raise RespMotionError(
            f"Expected columns l, p, s or r, a, s or x, y, z in {path}, and found: "
            f"{', '.join(sheet.heads) or 'no names'}."
        )
    chosen = [column or 0 for column in (columns[axes] if axes else range(3))]
    for column in chosen:
        sheet.require_unit(column, "mm")
    points = np.transpose([sheet.numbers(column, gaps=True) for column in chosen])
    flag = "status" if names else "defined"
    if (flags := sheet.find(flag)) is not None:
        points[[text.lower() in _UNPLACED[flag] for text in sheet.texts(flags)]] = np.nan
    return points, axes if axes in TO_LPS else stated


def _from_json(path: PathLike, lines: list[str]) -> tuple[Array, str | None]:
    try:
        (markup,) = json.loads("\n".join(lines))["markups"]
        if (unit := np.ravel(markup.get("coordinateUnits", "mm"))[0]) != "mm":
            raise ValueError(f"its unit is {unit}, not mm")
        entries = markup.get("controlPoints", [])
        points = np.full((len(entries), 3), np.nan)
        for point, entry in zip(points, entries, strict=True):
            if "position" in entry and entry.get("positionStatus", "defined") == "defined":
                point[:] = as_points(entry["position"])
        return points, markup.get("coordinateSystem", "LPS").lower()
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise RespMotionError(f"{path} is not a markups file with one list of points ({error}).") from error
