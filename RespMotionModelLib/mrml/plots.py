"""Charts of table nodes."""

from collections.abc import Sequence

from .nodes import Node, add_node

_COLOURS = ((0.12, 0.47, 0.71), (1.0, 0.5, 0.05), (0.17, 0.63, 0.17), (0.58, 0.4, 0.74))
_RED = (0.84, 0.15, 0.16)


def add_chart(
    table: Node, x: str, columns: Sequence[str], title: str, unit: str, *, marks: tuple[Node, str] | None = None
) -> Node:
    """A chart with a line for each of the columns. `marks` is another table's column, drawn as red dots."""
    chart = add_node(table.GetScene(), "vtkMRMLPlotChartNode", title)
    chart.SetTitle(title)
    chart.SetXAxisTitle(x.replace("_", " "))
    chart.SetYAxisTitle(unit)
    for number, column in enumerate(columns):
        _add_series(chart, table, x, column, _COLOURS[number % len(_COLOURS)]).SetMarkerSize(3)
    if marks is not None:
        dots = _add_series(chart, marks[0], x, marks[1], _RED)
        dots.SetLineStyle(dots.LineStyleNone)
    return chart


def _add_series(chart: Node, table: Node, x: str, y: str, colour: tuple[float, ...]) -> Node:
    series = add_node(chart.GetScene(), "vtkMRMLPlotSeriesNode", y.replace("_", " "))
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetPlotType(series.PlotTypeScatter)
    series.SetXColumnName(x)
    series.SetYColumnName(y)
    series.SetColor(*colour)
    chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return series
