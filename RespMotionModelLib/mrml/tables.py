"""Table nodes, to and from columns."""

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from ..core.grid import Array
from ..io.tables import Table
from .nodes import Node, add_node, require


def add_table(scene: Node, table: Table, name: str, kind: str | None = None, **links: Node) -> Node:
    node = add_node(scene, "vtkMRMLTableNode", name, kind, **links)
    for title, values in table.items():
        array = np.asarray(values)
        if array.dtype.kind == "U":
            column = vtk.vtkStringArray()
            for text in array.tolist():
                column.InsertNextValue(text)
        else:
            column = numpy_to_vtk(array.astype(float), deep=True)
        column.SetName(title)
        node.AddColumn(column)
    node.SetUseColumnTitleAsColumnHeader(True)
    return node


def columns_of(node: Node) -> dict[str, Array]:
    """A copy of each column of numbers."""
    table = require(node, "vtkMRMLTableNode", "a table").GetTable()
    columns = map(table.GetColumn, range(table.GetNumberOfColumns()))
    return {column.GetName(): vtk_to_numpy(column).copy() for column in columns if column.IsNumeric()}
