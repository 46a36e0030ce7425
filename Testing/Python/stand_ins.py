"""Stand-ins for what only desktop Slicer has: PythonQt, Slicer's Qt widgets and the application.

MRML stays real, and so do the slice views' pixels. Widgets are off-screen PySide6 behind a proxy that follows
PythonQt's rules. Slicer's widgets have only members that their headers expose, and the habits that were seen in the
application.
"""

import inspect
import os
import runpy
import sys
import types
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import scenes
import slicer
import slicer.util
from PySide6 import QtCore, QtGui, QtWidgets

APPLICATION = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
SLOT_ERRORS = []


def wrap(value):
    if isinstance(value, list):
        return tuple(map(wrap, value))
    return Proxy(value) if isinstance(value, QtCore.QObject) else value


def unwrap(value):
    return value.real if isinstance(value, Proxy) else value


class Proxy:
    """A property hides the getter of its name, no attribute can be added, and methods take no keywords."""

    def __init__(self, real):
        object.__setattr__(self, "real", real)

    def _is_property(self, name):
        return self.real.metaObject().indexOfProperty(name) >= 0

    def __getattr__(self, name):
        if name == "name" or self._is_property(name):
            return wrap(self.real.property("objectName" if name == "name" else name))
        if name.startswith("_"):
            raise AttributeError(name)
        method = getattr(self.real, {"exec_": "exec"}.get(name, name))
        return lambda *arguments: wrap(method(*map(unwrap, arguments)))

    def __setattr__(self, name, value):
        value = list(value) if isinstance(value, tuple) else value
        if not self._is_property(name) or not self.real.setProperty(name, value):
            raise AttributeError(f"{self.className()} has no property {name} that takes {value!r}")

    def className(self):
        return self.real.metaObject().className()

    def connect(self, signature, function):
        signature = signature.replace("vtkMRMLNode*", "PyObject")
        assert self.real.metaObject().indexOfSignal(signature) >= 0, f"{self.className()} has no signal {signature}"
        count = len(inspect.signature(function).parameters)

        def slot(*arguments):
            try:
                function(*arguments[:count])
            except Exception as error:  # PythonQt only prints these, so the tests look for them
                SLOT_ERRORS.append(error)

        getattr(self.real, signature.partition("(")[0]).connect(slot)
        return True


def stored(kind, name, default):
    return QtCore.Property(
        kind,
        lambda self: self.__dict__.get(f"_{name}", default),
        lambda self, value: self.__dict__.update({f"_{name}": value}),
    )


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    def _collapse(self, collapsed):
        self._collapsed = collapsed
        self.setMaximumHeight(22 if collapsed else 9999)

    text = QtCore.Property(str, QtWidgets.QGroupBox.title, QtWidgets.QGroupBox.setTitle)
    collapsed = QtCore.Property(bool, lambda self: self._collapsed, _collapse)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    """When its node is deleted it moves to a neighbour, which is no choice of the user's."""

    currentNodeIDChanged, nodeActivated = QtCore.Signal(str), QtCore.Signal(object)
    nodeTypes, noneDisplay = stored("QStringList", "types", ()), stored(str, "none", "None")
    noneEnabled, addEnabled, removeEnabled = (stored(bool, name, False) for name in ("may_be_none", "add", "remove"))

    def __init__(self):
        super().__init__()
        self._node, self._scene, self._filters = None, None, []

    def setMRMLScene(self, scene):
        self._scene = scene
        self._node = next(iter(self._offered()), None)
        scene.AddObserver(scene.NodeRemovedEvent, self._keep_a_node, 1.0)

    def addAttribute(self, node_type, name, value):
        self._filters.append((node_type, name, value))

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        assert node is None or node in self._offered(), f"The selector does not list {node.GetName()}"
        if node is not self._node:
            self._node = node
            self.currentNodeIDChanged.emit(node.GetID() if node else "")

    def _offered(self):
        return [
            node
            for node in self._scene.GetNodes()
            if any(map(node.IsA, self._types))
            and not node.GetHideFromEditors()
            and all(node.GetAttribute(name) == value for kind, name, value in self._filters if node.IsA(kind))
        ]

    def _keep_a_node(self, *_):
        if self._node is not None and not self._scene.IsNodePresent(self._node):
            self.setCurrentNode(next(iter(self._offered()), None))


class qMRMLSegmentEditorWidget(QtWidgets.QWidget):
    """It cannot be imitated usefully, so it only takes the calls that its header offers."""

    segmentationNodeSelectorVisible, sourceVolumeNodeSelectorVisible = (stored(bool, name, True) for name in "ab")
    autoShowSourceVolumeNode, switchToSegmentationsButtonVisible = (stored(bool, name, True) for name in "cd")

    def _take(self, *arguments):
        assert all(argument is None or argument.IsA("vtkObject") for argument in arguments)

    def setMRMLSegmentEditorNode(self, node):
        self._node = node

    def setSegmentationNode(self, node):
        self._node.SetAndObserveSegmentationNode(node)

    def setSourceVolumeNode(self, node):
        self._node.SetAndObserveSourceVolumeNode(node)

    setMRMLScene = setActiveEffect = removeViewObservations = _take


class QtClass:
    """Makes wrapped objects, and has Qt 5's unscoped enums."""

    def __init__(self, real):
        self._real = real

    def __call__(self, *arguments):
        return Proxy(self._real(*map(unwrap, arguments)))

    def __getattr__(self, name):
        member = getattr(self._real, name)
        return (lambda *arguments: wrap(member(*arguments))) if inspect.isbuiltin(member) else member


def module(name, **members):
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(members)


SAMPLES = {}


def register_sample(category, sampleName, uris=None, fileNames=None, thumbnailFileName=None, customDownloader=None):  # noqa: N803
    assert (category, len(uris), len(fileNames), Path(thumbnailFileName).is_file()) == ("RespMotionModel", 0, 0, True)
    SAMPLES[sampleName] = customDownloader


module(
    "qt",
    Qt=QtCore.Qt,
    QIcon=QtGui.QIcon,
    __getattr__=lambda name: QtClass(getattr(QtWidgets, name, None) or getattr(QtCore, name)),
)
module("ctk", ctkCollapsibleButton=QtClass(ctkCollapsibleButton))
module("SampleData", SampleDataLogic=types.SimpleNamespace(registerCustomSampleDataSource=register_sample))


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self):
        self.parent = Proxy(QtWidgets.QWidget())
        self.layout = Proxy(QtWidgets.QVBoxLayout(self.parent.real))

    def setup(self):
        pass


class Application:
    """Starts the module on a scene, as Slicer would. Each slice view of the layout gets a real slice logic."""

    def __init__(self, patch, scene, entry_file):
        self._scene, self._slices, self._layout, self._widget = scene, {}, slicer.vtkMRMLLayoutLogic(), None
        self._application, space, started = scenes.APPLICATIONS[scene], types.SimpleNamespace, []
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        self._layout.SetMRMLScene(scene)
        self._layout.GetLayoutNode().AddObserver("ModifiedEvent", self._make_views, -1.0)
        bases = space(
            ScriptedLoadableModule=ScriptedLoadableModule,
            ScriptedLoadableModuleWidget=ScriptedLoadableModuleWidget,
            ScriptedLoadableModuleTest=object,
        )
        patch.setitem(sys.modules, "slicer.ScriptedLoadableModule", bases)
        table = space(tableView=lambda: space(resizeColumnsToContents=lambda: None))
        members = {
            "modules": space(
                sequences=space(showSequenceBrowser=lambda browser: browser.GetID()),
                markups=space(logic=lambda: self._application.GetModuleLogic("Markups")),
            ),
            "app": space(
                processEvents=APPLICATION.processEvents,
                pauseRender=lambda: None,
                resumeRender=lambda: None,
                connect=lambda _, slot: started.append(slot),
                layoutManager=lambda: space(viewWidget=lambda node: node.GetID() and table),
                applicationLogic=lambda: space(GetSliceLogic=lambda view: self._slices[view.GetLayoutName()]),
            ),
            "qMRMLNodeComboBox": QtClass(qMRMLNodeComboBox),
            "qMRMLSegmentEditorWidget": QtClass(qMRMLSegmentEditorWidget),
        }
        for name, member in members.items():
            patch.setattr(slicer, name, member, raising=False)
        for name, function in {
            "mainWindow": lambda: None,
            "getModuleWidget": self.widget,
            "selectModule": self.widget,
        }.items():
            patch.setattr(slicer.util, name, function)
        self._entry = runpy.run_path(str(entry_file))
        assert not self._entry["RespMotionModel"](space()).parent.icon.isNull()
        started.pop()()

    def widget(self, _name=None):
        if self._widget is None:
            self._widget = self._entry["RespMotionModelWidget"]()
            self._widget.setup()
            self._widget.parent.resize(430, 700)
            self._widget.parent.show()
        return self._widget

    def quit(self):
        if self._widget is not None:
            self._widget.exit()
            self._widget.cleanup()
            self._widget.parent.close()
        for logic in (*self._slices.values(), self._layout):
            logic.SetMRMLScene(None)

    def _make_views(self, *_):
        shown = list(self._layout.GetViewNodes())
        for view in [node for node in self._scene.GetNodes() if node.IsA("vtkMRMLSliceNode")]:
            view.SetMappedInLayout(view in shown)
            if view.GetLayoutName() not in self._slices and view in shown:
                self._slices[view.GetLayoutName()] = logic = slicer.vtkMRMLSliceLogic()
                logic.SetMRMLApplicationLogic(self._application)
                logic.SetMRMLScene(self._scene)
                logic.SetSliceNode(view)
                logic.ResizeSliceNode(400, 400)
