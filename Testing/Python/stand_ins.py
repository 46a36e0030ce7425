"""Stand-ins for what only desktop Slicer has: PythonQt, Slicer's Qt widgets and the application. MRML stays real.

Widgets are off-screen PySide6 behind a proxy that follows PythonQt's rules. Slicer's widgets have only members that
their headers expose.
"""

import inspect
import os
import sys
import types

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import slicer
import slicer.util
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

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
        method = getattr(self.real, name)
        return lambda *arguments: wrap(method(*map(unwrap, arguments)))

    def __setattr__(self, name, value):
        if not self._is_property(name) or not self.real.setProperty(name, value):
            raise AttributeError(f"{self.className()} has no property {name} that takes {value!r}")

    def className(self):
        return self.real.metaObject().className()

    def connect(self, signature, function):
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
    currentNodeIDChanged = QtCore.Signal(str)
    nodeTypes, noneDisplay = stored("QStringList", "types", ()), stored(str, "none", "None")
    noneEnabled, addEnabled, removeEnabled = (stored(bool, name, False) for name in ("may_be_none", "add", "remove"))
    currentNodeID = QtCore.Property(str, lambda self: self._node.GetID() if self._node else "")

    def __init__(self, parent):
        super().__init__(parent)
        self._node, self._scene, self._filters, self._box = None, None, [], QtWidgets.QComboBox()
        QtWidgets.QHBoxLayout(self).addWidget(self._box)
        self.layout().setContentsMargins(0, 0, 0, 0)

    def setMRMLScene(self, scene):
        self._scene = scene

    def addAttribute(self, node_type, name, value):
        self._filters.append((node_type, name, value))

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        if node is not None:
            assert node.GetScene() is self._scene
            assert not node.GetHideFromEditors()
            assert any(map(node.IsA, self._types)), f"{self.objectName()} does not list {node.GetClassName()}"
            assert all(node.GetAttribute(name) == value for kind, name, value in self._filters if node.IsA(kind))
        changed, self._node = node is not self._node, node
        self._box.clear()
        self._box.addItem(node.GetName() if node else self.property("noneDisplay"))
        if changed:
            self.currentNodeIDChanged.emit(self.property("currentNodeID"))


class qMRMLSegmentEditorWidget(QtWidgets.QWidget):
    """It cannot be imitated usefully, so it only takes the calls that its header offers."""

    def _take(self, *arguments):
        assert all(argument is None or argument.IsA("vtkObject") for argument in arguments)

    setMRMLScene = setMRMLSegmentEditorNode = setSegmentationNode = setSourceVolumeNode = _take
    setActiveEffect = removeViewObservations = _take


class Loader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        if class_name not in globals():
            return super().createWidget(class_name, parent, name)
        widget = globals()[class_name](parent)
        widget.setObjectName(name)
        return widget


QT = types.ModuleType("qt")
QT.Qt = types.SimpleNamespace(PlainText=0)
QT.QIcon = QtGui.QIcon
QT.QFileDialog = types.SimpleNamespace()
QT.QTimer = lambda: Proxy(QtCore.QTimer())


class QtClass:
    """Makes wrapped objects, and has Qt 5's unscoped enums."""

    def __init__(self, real):
        self._real = real

    def __call__(self, *arguments):
        return Proxy(self._real(*map(unwrap, arguments)))

    def __getattr__(self, name):
        return getattr(self._real, name)


QT.__getattr__ = lambda name: QtClass(getattr(QtWidgets, name))
sys.modules["qt"] = QT


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self):
        self.parent = Proxy(QtWidgets.QWidget())
        self.layout = Proxy(QtWidgets.QVBoxLayout(self.parent.real))

    def setup(self):
        pass


class Desktop:
    """The application's side: it records dialogs and charts, and answers questions and file dialogs from lists."""

    def __init__(self, patch):
        self.errors, self.charts, self.answers, self.paths, self.on_events = [], [], [], [], lambda: None
        space = types.SimpleNamespace
        bases = space(
            ScriptedLoadableModule=ScriptedLoadableModule,
            ScriptedLoadableModuleWidget=ScriptedLoadableModuleWidget,
            ScriptedLoadableModuleTest=object,
        )
        patch.setitem(sys.modules, "slicer.ScriptedLoadableModule", bases)
        plots = space(logic=lambda: space(ShowChartInLayout=self.charts.append))
        patch.setattr(
            slicer,
            "modules",
            space(plots=plots, sequences=space(showSequenceBrowser=lambda browser: browser.GetID())),
            raising=False,
        )
        patch.setattr(slicer, "app", space(processEvents=self._process_events, connect=lambda *_: True), raising=False)
        for name, function in {
            "loadUI": lambda path: Proxy(Loader().load(path)),
            "errorDisplay": lambda text, *_, **options: self.errors.append(text + options.get("detailedText", "")),
            "confirmOkCancelDisplay": lambda _: self.answers.pop(0),
            "confirmYesNoDisplay": lambda _: self.answers.pop(0),
            "resetSliceViews": lambda: None,
        }.items():
            patch.setattr(slicer.util, name, function)
        for name in ("getOpenFileName", "getSaveFileName", "getExistingDirectory"):
            patch.setattr(QT.QFileDialog, name, lambda *_: str(self.paths.pop(0)), raising=False)

    def _process_events(self):
        APPLICATION.processEvents()
        self.on_events()
