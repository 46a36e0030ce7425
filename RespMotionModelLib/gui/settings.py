"""The panel's controls, kept in a parameter node so that they are saved and restored with the scene."""

import json
from typing import Any

_MODULE = "RespMotionModel"
_NODE_SELECTOR = "qMRMLNodeComboBox"

# Each kind of control: the property that holds its value, and the signal of a change.
_KINDS = {
    _NODE_SELECTOR: ("currentNodeID", "currentNodeIDChanged(QString)"),
    "QCheckBox": ("checked", "toggled(bool)"),
    "QComboBox": ("currentText", "currentTextChanged(QString)"),
    "QDoubleSpinBox": ("value", "valueChanged(double)"),
    "QSpinBox": ("value", "valueChanged(int)"),
}


class Settings:
    """`settings[name]` is a control's value, or its node. The `.ui` file gives the names and the defaults."""

    def __init__(self, scene: Any, widgets: dict[str, Any]) -> None:
        self._scene, self._showing = scene, False
        self._controls = {name: widget for name, widget in widgets.items() if widget.className() in _KINDS}
        self._defaults = {
            name: getattr(widget, _KINDS[widget.className()][0]) for name, widget in self._controls.items()
        }
        for name, widget in self._controls.items():
            if self._is_node(name):
                widget.setMRMLScene(scene)
            widget.connect(_KINDS[widget.className()][1], self._on_change(name))

    @property
    def node(self) -> Any:
        node = self._scene.GetSingletonNode(_MODULE, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = self._scene.CreateNodeByClass("vtkMRMLScriptedModuleNode")
            node.UnRegister(None)
            node.SetSingletonTag(_MODULE)
            node.SetName(_MODULE)
            node = self._scene.AddNode(node)
        return node

    def __getitem__(self, name: str) -> Any:
        if self._is_node(name):
            return self.node.GetNodeReference(name)
        return json.loads(self.node.GetParameter(name) or json.dumps(self._defaults[name]))

    def __setitem__(self, name: str, value: Any) -> None:
        if self._is_node(name):
            self.node.SetNodeReferenceID(name, value and value.GetID())
        else:
            self.node.SetParameter(name, json.dumps(value))

    def show(self) -> None:
        """Make the controls agree with the parameter node."""
        self._showing = True
        try:
            for name, widget in self._controls.items():
                if self._is_node(name):
                    widget.setCurrentNode(self[name])
                else:
                    setattr(widget, _KINDS[widget.className()][0], self[name])
        finally:
            self._showing = False

    def _is_node(self, name: str) -> bool:
        return bool(self._controls[name].className() == _NODE_SELECTOR)

    def _on_change(self, name: str) -> Any:
        def store(value: Any) -> None:
            if not self._showing and not self._scene.IsBatchProcessing():
                self[name] = self._controls[name].currentNode() if self._is_node(name) else value

        return store
