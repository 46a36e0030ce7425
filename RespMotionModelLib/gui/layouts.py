"""The layouts that results are shown in. They have views of their own, so Slicer's usual ones stay as they were."""

from itertools import groupby
from typing import Any

LAYOUTS = ("A", "P", "A/P", "AB", "AB/C", "AB/PP", "ABC/PPP", "ABC/PPD", "AB/CD", "AB/CD/PP", "AV/TT", "P/T")
"""Rows of views: slices A to D, a plot, a table and a 3-D view. Scenes store a layout's number: only append."""

_FIRST_NUMBER = 73_600
_CLASSES = {"P": "vtkMRMLPlotViewNode", "T": "vtkMRMLTableViewNode", "V": "vtkMRMLViewNode"}
_GROUP = 736  # views of one group can be linked


def view_name(letter: str) -> str:
    return f"RespMotion{letter}"


def view_node(scene: Any, letter: str) -> Any:
    return scene.GetSingletonNode(view_name(letter), _CLASSES.get(letter, "vtkMRMLSliceNode"))


def register_layouts(scene: Any) -> None:
    """Make them known, which a saved scene that uses one needs before it is loaded."""
    if (node := scene.GetFirstNodeByClass("vtkMRMLLayoutNode")) is not None:
        for number, layout in enumerate(LAYOUTS, _FIRST_NUMBER):
            if not node.IsLayoutDescription(number):
                node.AddLayoutDescription(number, _description(layout))


def use_layout(scene: Any, layout: str) -> None:
    register_layouts(scene)
    scene.GetFirstNodeByClass("vtkMRMLLayoutNode").SetViewArrangement(_FIRST_NUMBER + LAYOUTS.index(layout))


def _description(layout: str) -> str:
    def row(letters: str) -> str:
        views = "".join(_view(letter, len(list(repeats))) for letter, repeats in groupby(letters))
        height = 2 if set(letters) <= set("PT") else 3
        return f'<item splitSize="{100 * height}"><layout type="horizontal">{views}</layout></item>'

    return f'<layout type="vertical" split="true">{"".join(map(row, layout.split("/")))}</layout>'


def _view(letter: str, width: int) -> str:
    properties = {"viewlabel": " ", "viewcolor": "#A9C4DE", "viewgroup": _GROUP}
    inner = "".join(
        f'<property name="{name}" action="default">{value}</property>' for name, value in properties.items()
    )
    kind = _CLASSES.get(letter, "vtkMRMLSliceNode")
    attributes = f'class="{kind}" singletontag="{view_name(letter)}" horizontalStretch="{width}"'
    return f"<item><view {attributes}>{inner}</view></item>"
