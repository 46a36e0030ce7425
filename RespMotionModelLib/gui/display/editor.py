"""Slicer's Segment Editor, inside the panel."""

from typing import Any

import slicer

from ...mrml.nodes import Node
from .props import prop


class Editor:
    """The panel chooses what is edited and on which image, so the editor's own selectors are hidden."""

    def __init__(self, place: Any) -> None:
        self._place = place

    @property
    def widget(self) -> Any:
        """None until its first use, since it takes a while to make."""
        return next((child for child in self._place.children() if child.isWidgetType()), None)

    def edit(self, owner: Node, segmentation: Node, volume: Node) -> None:
        if self.widget is None:
            self._place.layout().addWidget(slicer.qMRMLSegmentEditorWidget())
        widget = self.widget
        widget.segmentationNodeSelectorVisible = widget.sourceVolumeNodeSelectorVisible = False
        widget.autoShowSourceVolumeNode = widget.switchToSegmentationsButtonVisible = False
        widget.setMRMLScene(owner.GetScene())
        widget.setMRMLSegmentEditorNode(prop(owner, "editor", "vtkMRMLSegmentEditorNode", "Lung editor"))
        widget.setSegmentationNode(segmentation)
        widget.setSourceVolumeNode(volume)
        widget.visible = True

    def put_away(self) -> None:
        if (widget := self.widget) is not None:
            widget.setActiveEffect(None)
            widget.removeViewObservations()
            widget.visible = False
