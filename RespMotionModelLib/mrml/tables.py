"""Table nodes, to and from columns.

Slicer saves six significant digits, which is 0.1 s of a time of day. So times are also kept whole, in an attribute.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from ..breathing.trace import Trace
from ..core.clock import whole_days
from ..core.grid import Array
from ..errors import RespMotionError
from ..io.tables import Table
from ..options import TraceOptions
from ..tracking.track import Track
from .nodes import PREFIX, Node, add_node, linked, require

_TIMES = ("time", "clock_start")
_ROUNDING = 6e-6  # of a value, by six digits


def add_table(scene: Node, table: Table, name: str, kind: str | None = None, **links: Node) -> Node:
    node = set_table(add_node(scene, "vtkMRMLTableNode", name, kind, **links), table)
    keep_times(node)
    return node


def set_table(node: Node, table: Table) -> Node:
    """Put these columns in place of all that a table node holds."""
    cells = vtk.vtkTable()
    for title, values in table.items():
        array = np.asarray(values)
        if array.dtype.kind == "U":
            column = vtk.vtkStringArray()
            for text in array.tolist():
                column.InsertNextValue(text)
        else:
            column = numpy_to_vtk(array.astype(float), deep=True)
        column.SetName(title)
        cells.AddColumn(column)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.GetTable().ShallowCopy(cells)
    node.GetTable().Modified()
    return node


def append_row(node: Node, row: Mapping[str, Any]) -> None:
    """Add a row of numbers. The first makes the columns. Call `keep_times` before the scene is saved."""
    if node.GetNumberOfColumns() == 0:
        set_table(node, {name: [value] for name, value in row.items()})
        return
    for name, value in row.items():
        node.GetTable().GetColumnByName(name).InsertNextValue(float(value))
    node.GetTable().Modified()


def keep_times(node: Node) -> None:
    """Note the exact values of the table's times."""
    times = {name: column.tolist() for name, column in columns_of(node).items() if name in _TIMES}
    node.SetAttribute(PREFIX + "Times", json.dumps(times) if times else None)


def columns_of(node: Node) -> dict[str, Array]:
    """A copy of each column. Times get back the digits that saving lost, unless they have been edited."""
    table, columns = require(node, "vtkMRMLTableNode", "a table").GetTable(), dict[str, Array]()
    for column in map(table.GetColumn, range(table.GetNumberOfColumns())):
        texts = [] if column.IsNumeric() else list(map(column.GetValue, range(column.GetNumberOfValues())))
        columns[column.GetName()] = vtk_to_numpy(column).copy() if column.IsNumeric() else np.array(texts)
    for name, kept in json.loads(node.GetAttribute(PREFIX + "Times") or "{}").items():
        if kept and name in columns:
            shown, exact = columns[name].astype(float), np.array(kept)
            if len(exact) != len(shown):  # rows have come or gone
                exact = np.unique(exact)
                exact = exact[np.searchsorted((exact[1:] + exact[:-1]) / 2, shown)]
            columns[name] = np.where(np.isclose(shown, exact, _ROUNDING, 0), exact, shown)
    return columns


def add_track(scene: Node, track: Track, **links: Node) -> Node:
    node = add_table(scene, track.table(), "Track", "Track", **links)
    node.SetAttribute(PREFIX + "Stale", repr(track.stale))
    node.SetAttribute(PREFIX + "Notes", json.dumps(track.notes) if track.notes else None)
    return node


def track_of(node: Node) -> Track:
    track, notes = Track.from_table(columns_of(node)), json.loads(node.GetAttribute(PREFIX + "Notes") or "{}")
    return replace(track, stale=float(node.GetAttribute(PREFIX + "Stale") or track.stale), notes=notes)


def rows_of(track: Node) -> Node:
    """The sequence with an item for each row of a track: its slices, or the moments of its trace."""
    return track.GetNodeReference(PREFIX + "moments") or linked(track, "slices")


def add_trace(scene: Node, trace: Trace, name: str) -> Node:
    """Time stamps that hold a date count from their midnight."""
    return add_table(scene, {"time": trace.times - whole_days(trace.times[0]), "signal": trace.values}, name, "Trace")


def trace_of(node: Node, offset: float | None) -> Trace:
    columns, offset = columns_of(node), TraceOptions(offset=offset).offset
    return Trace(columns.get("time", []), columns.get("signal", []), own_clock=True).shifted(offset)


def with_trace(options: dict[str, Any]) -> dict[str, Any]:
    """A job's options, with a `surrogate` that is a table from `load_trace` as a trace, moved by `trace_offset`."""
    offset = options.pop("trace_offset", None)
    if isinstance(table := options.get("surrogate"), vtk.vtkObject):
        options["surrogate"] = trace_of(table, offset)
    elif offset is not None:
        raise RespMotionError("Leave out trace_offset: it applies only with a trace's table as the surrogate.")
    return options
