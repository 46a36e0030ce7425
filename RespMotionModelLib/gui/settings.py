"""The panel's controls, kept in a parameter node so that they are saved and restored with the scene."""

import json
from typing import Any

from ..options import RemodelOptions, SynthesizeOptions
from ..options.declaring import Option, Options
from .fields import Field, field_for

_MODULE = "RespMotionModel"
_STORED_AS = {"choose": "choice", "trace_offset": "trace_start", "moved": "passenger"}  # the names in format 1
_PROPERTIES = {"QCheckBox": ("checked", "toggled(bool)"), "QSpinBox": ("value", "valueChanged(int)")}


def name_of(option: Option) -> str:
    """An option's name in the panel. Three of synthesis have namesakes in other jobs."""
    of_synthesis = option in (*RemodelOptions.declared(), *SynthesizeOptions.declared())
    return f"synthesis_{option.key}" if of_synthesis and option.key in ("plane", "modes", "phases") else option.key


class Settings:
    """`settings[name]` is a control's value, or its node. Controls come from the `.ui` file and from `add_options`."""

    def __init__(self, scene: Any, widgets: dict[str, Any]) -> None:
        self._scene, self._widgets, self._showing = scene, widgets, False
        self._fields, self._defaults = dict[str, Field](), dict[str, Any]()
        self._options, self._selectors = dict[str, Option](), set[str]()
        for name, widget in widgets.items():
            if widget.className() == "qMRMLNodeComboBox":
                widget.setMRMLScene(scene)
                self._selectors.add(name)
                signals = [(widget, "currentNodeIDChanged(QString)")]
                self._add(name, Field(widget, widget.currentNode, widget.setCurrentNode, signals))
            elif widget.className() in _PROPERTIES:
                self._add(name, _field_of(widget, *_PROPERTIES[widget.className()]))

    def add_options(self, form: Any, *classes: type[Options]) -> None:
        """Add a row to a form layout for each of these options that has none yet."""
        for option in (option for options in classes for option in options.declared()):
            if (name := name_of(option)) not in self._fields:
                field, self._options[name] = field_for(option), option
                self._widgets[name] = field.widget
                form.addRow(f"{option.key.replace('_', ' ').capitalize()}:", field.widget)
                self._add(name, field)

    def options(self, options: type[Options]) -> dict[str, Any]:
        """The values of a job's options, checked, as its keywords."""
        return options.applicable({option.name: self[name_of(option)] for option in options.declared()})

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
        key = _STORED_AS.get(name, name)
        if name in self._selectors:
            return self.node.GetNodeReference(key)
        value = json.loads(self.node.GetParameter(key) or json.dumps(self._defaults[name]))
        automatic = name in self._options and type(value) is int and value < max(self._options[name].within[0], 0)
        return None if automatic else value  # format 1 stored a spin box's lowest step for None

    def __setitem__(self, name: str, value: Any) -> None:
        key = _STORED_AS.get(name, name)
        if name in self._selectors:
            self.node.SetNodeReferenceID(key, value and value.GetID())
        else:
            self.node.SetParameter(key, json.dumps(value))

    def show(self) -> None:
        """Make the controls agree with the parameter node, and disable those that do not apply."""
        self._showing = True
        try:
            for name, field in self._fields.items():
                field.set(self[name])
            for name, option in self._options.items():
                self._widgets[name].enabled = not option.only_with or self[option.only_with[0]] == option.only_with[1]
        finally:
            self._showing = False

    def _add(self, name: str, field: Field) -> None:
        def store() -> None:
            if not self._showing and not self._scene.IsBatchProcessing():
                self[name] = field.get()

        self._fields[name], self._defaults[name] = field, field.get()
        for widget, signal in field.signals:
            widget.connect(signal, store)


def _field_of(widget: Any, name: str, signal: str) -> Field:
    return Field(widget, lambda: getattr(widget, name), lambda value: setattr(widget, name, value), [(widget, signal)])
