"""The panel's controls, kept in a parameter node so that they are saved and restored with the scene."""

import json
from collections import defaultdict
from typing import Any

from ..options import RemodelOptions, SynthesizeOptions
from ..options.declaring import Option, Options
from .fields import Field

MODULE = "RespMotionModel"
_STORED_AS = {"trace_offset": "trace_start", "moved": "passenger"}  # the names in format 1

# What a change to each setting puts out of date. Those are emptied, and the next job that needs them fills them again.
_OUTDATES = {
    "volumes": ("motion", "model", "drawn_on", "reference_lungs", "frame_lungs", "clean_motion", "landmarks"),
    **dict.fromkeys(("region", "reference", "stiffness", "finest"), ("motion", "model")),
    "modes": ("model",),
    **dict.fromkeys(("model", "slices", "later_trace"), ("track",)),
    "target": ("drawn_on", "label"),
    **dict.fromkeys(("images", "trace", "trace_offset", "surrogate", "drop"), ("peaks",)),
}


def name_of(option: Option) -> str:
    """An option's name in the panel. Three of synthesis have namesakes in other jobs."""
    of_synthesis = option in (*RemodelOptions.declared(), *SynthesizeOptions.declared())
    return f"synthesis_{option.key}" if of_synthesis and option.key in ("plane", "modes", "phases") else option.key


def parameter_node(scene: Any) -> Any:
    return scene.GetSingletonNode(MODULE, "vtkMRMLScriptedModuleNode")


class Settings:
    """`settings[name]` is a control's value, or its node. Several tabs may each have a widget for one setting."""

    def __init__(self, scene: Any) -> None:
        self._scene, self._showing = scene, False
        self._fields, self._defaults = defaultdict[str, list[Field]](list), dict[str, Any]()
        self._options, self.selectors = dict[str, Option](), set[str]()

    def add(self, name: str, field: Field, option: Option | None = None) -> None:
        def store() -> None:
            if not self._showing and not self._scene.IsBatchProcessing():
                self.choose(name, field.get())

        self._fields[name].append(field)
        self._defaults[name] = field.get()
        if option is not None:
            self._options[name] = option
        elif field.widget.className() == "qMRMLNodeComboBox":
            self.selectors.add(name)
        for widget, signal in field.signals:
            widget.connect(signal, store)

    def options(self, options: type[Options]) -> dict[str, Any]:
        """The values of a job's options, checked, as its keywords."""
        named = {option.name: name_of(option) for option in options.declared()}
        return options.applicable({key: self[name] for key, name in named.items() if name in self._fields})

    @property
    def node(self) -> Any:
        node = parameter_node(self._scene)
        if node is None:
            node = self._scene.CreateNodeByClass("vtkMRMLScriptedModuleNode")
            node.UnRegister(None)
            node.SetSingletonTag(MODULE)
            node.SetName(MODULE)
            node = self._scene.AddNode(node)
        return node

    def __getitem__(self, name: str) -> Any:
        key = _STORED_AS.get(name, name)
        if name in self.selectors:
            return self.node.GetNodeReference(key)
        value = json.loads(self.node.GetParameter(key) or json.dumps(self._defaults[name]))
        automatic = name in self._options and type(value) is int and value < max(self._options[name].within[0], 0)
        return None if automatic else value  # format 1 stored a spin box's lowest step for None

    def __setitem__(self, name: str, value: Any) -> None:
        if value == self[name]:
            return
        key, node = _STORED_AS.get(name, name), self.node
        held = node.StartModify()
        for other in _OUTDATES.get(name, ()):
            self[other] = None
        if name in self.selectors:
            node.SetNodeReferenceID(key, value and value.GetID())
        else:
            node.SetParameter(key, json.dumps(value))
        node.EndModify(held)

    def choose(self, name: str, value: Any) -> None:
        """Take the user's choice. A result brings along what it was made from, so that the two cannot disagree."""
        if name in ("motion", "track") and value is not None and value is not self[name]:
            for role in ("volumes",) if name == "motion" else ("model", "slices"):
                self[role] = value.GetNodeReference(f"{MODULE}.{role}") or self[role]
            if name == "motion":
                self["model"] = None
        self[name] = value

    def show(self) -> None:
        """Make the controls agree with the parameter node, and disable those that do not apply."""
        self._showing = True
        try:
            for name, fields in self._fields.items():
                value, condition = self[name], self._options[name].only_with if name in self._options else None
                for field in fields:
                    if field.get() != value:
                        field.set(value)
                    if condition:
                        field.widget.enabled = self[condition[0]] == condition[1]
        finally:
            self._showing = False
