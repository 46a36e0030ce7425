"""The one chart of our layouts, with a cursor. Its nodes are used again for each result."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ...mrml.nodes import Node
from ...mrml.tables import set_table
from ..layouts import view_node
from .props import SHOWN, prop

_COLOURS = ((0.12, 0.47, 0.71), (0.17, 0.63, 0.17), (1.0, 0.6, 0.1), (0.58, 0.4, 0.74), (0.55, 0.34, 0.29))
_RED, _GREY = (0.84, 0.15, 0.16), (0.3, 0.3, 0.3)

Dots = tuple[str, ArrayLike, ArrayLike]
"""A name for the legend, and the x and y of red dots."""


class Chart:
    def __init__(self, owner: Node) -> None:
        self._owner, self._heights = owner, (0.0, 1.0)

    @property
    def node(self) -> Node:
        return prop(self._owner, SHOWN + "chart", "vtkMRMLPlotChartNode", "Chart")

    def draw(
        self,
        titles: tuple[str, str, str],
        x: ArrayLike,
        lines: Mapping[str, ArrayLike],
        dots: Dots | None = None,
        *,
        cursor: str = "",
        span: float = 0.0,
    ) -> None:
        """`titles` are those of the chart, x and y. `cursor` names a cursor, and the x axis is at least `span` long."""
        chart, across = self.node, np.asarray(x, float)
        # Slicer draws at once, and complains of a column that is missing. So all are always there.
        heights = [*lines.values(), *[across] * (len(_COLOURS) - len(lines))]
        table = self._table("lines", {"x": across, **{f"y{n}": line for n, line in enumerate(heights)}})
        wanted = [self._series(f"line {n}", name, table, f"y{n}", _COLOURS[n]) for n, name in enumerate(lines)]
        if dots is not None and np.size(dots[1]):
            wanted.append(self._series("dots", dots[0], self._table("dots", {"x": dots[1], "y": dots[2]}), "y", _RED))
        # Automatic ranges do not follow a table that grows, and would take in the cursor.
        values = np.concatenate([np.ravel(line) for line in lines.values()])
        low, high = (np.nanmin(values), np.nanmax(values)) if np.isfinite(values).any() else (0.0, 1.0)
        margin = 0.08 * (high - low) or 1.0
        self._heights = (low - margin, high + margin + (high - low) * 0.25 * (len(lines) > 1))  # room for the legend
        if cursor:
            wanted.append(self._series("cursor", cursor, self.move_cursor(across[0]), "y", _GREY))
        held = chart.StartModify()
        if [chart.GetNthPlotSeriesNode(n) for n in range(chart.GetNumberOfPlotSeriesNodes())] != wanted:
            chart.RemoveAllPlotSeriesNodeIDs()
            for series in wanted:
                chart.AddAndObservePlotSeriesNodeID(series.GetID())
        for setter, title in zip((chart.SetTitle, chart.SetXAxisTitle, chart.SetYAxisTitle), titles, strict=True):
            setter(title)
        for setter in (chart.SetAxisTitleFontSize, chart.SetAxisLabelFontSize, chart.SetLegendFontSize):
            setter(12)
        chart.SetTitleFontSize(15)
        chart.SetLegendVisibility(len(wanted) > 1)
        chart.SetXAxisRangeAuto(False)
        chart.SetYAxisRangeAuto(False)
        chart.SetXAxisRange(across.min(), across.min() + (max(np.ptp(across), span) or 1.0))
        chart.SetYAxisRange(*self._heights)
        chart.EndModify(held)
        if (view := view_node(chart.GetScene(), "P")) is not None:
            view.SetPlotChartNodeID(chart.GetID())

    def move_cursor(self, x: float) -> Node:
        return self._table("cursor", {"x": [x, x], "y": self._heights})

    def _table(self, role: str, columns: Mapping[str, ArrayLike]) -> Node:
        node = prop(self._owner, f"{SHOWN}{role} table", "vtkMRMLTableNode", f"Chart {role}", hidden=True)
        twice = 1 + (np.size(columns["x"]) == 1)  # Slicer warns of a line through one point
        return set_table(node, {name: np.repeat(np.asarray(values, float), twice) for name, values in columns.items()})

    def _series(self, role: str, name: str, table: Node, column: str, colour: tuple[float, ...]) -> Node:
        series = prop(self._owner, SHOWN + role, "vtkMRMLPlotSeriesNode", name, hidden=True)
        held = series.StartModify()
        series.SetName(name)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetPlotType(series.PlotTypeScatter)
        series.SetXColumnName("x")
        series.SetYColumnName(column)
        series.SetColor(*colour)
        series.SetLineStyle(series.LineStyleNone if role == "dots" else series.LineStyleSolid)
        series.SetMarkerStyle(series.MarkerStyleCircle if role == "dots" else series.MarkerStyleNone)
        series.EndModify(held)
        return series
