"""What a user does and sees. It serves in desktop Slicer and on the stand-ins alike."""

import types

import numpy as np
import qt
import slicer
from vtk.util.numpy_support import vtk_to_numpy

from RespMotionModelLib.gui.layouts import view_node

RAS = np.array([-1, -1, 1])


class User:
    """Takes files from `paths`, yes or no from `consents`, and lists' and frames' numbers from `answers`."""

    def __init__(self, patch, panel):
        self.panel, self.scene, self.settings, self.ui = panel, panel.scene, panel.settings, panel.ui
        self.errors, self.paths, self.consents, self.answers, self.offered = [], [], [], [], []
        self.meanwhile, self._looks = lambda: None, 0

        def path(*_):
            entry = self.paths.pop(0)
            return tuple(map(str, entry)) if isinstance(entry, list) else str(entry)

        names = ("getOpenFileName", "getOpenFileNames", "getSaveFileName", "getExistingDirectory")
        patch.setattr(qt, "QFileDialog", types.SimpleNamespace(**dict.fromkeys(names, path)))
        patch.setattr(
            slicer.util,
            "errorDisplay",
            lambda text, *_, **more: self.errors.append(text + more.get("detailedText", "")),
        )
        for name in ("confirmOkCancelDisplay", "confirmYesNoDisplay"):
            patch.setattr(slicer.util, name, lambda _: self.consents.pop(0))
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._look)
        self._timer.start(15)

    def leave(self):
        self._timer.stop()

    def _look(self):
        dialog = qt.QApplication.activeModalWidget()
        if dialog is None or dialog.className() != "QInputDialog":
            self._looks = 0
            self.meanwhile()
        elif self._looks < 15:  # X complains if a dialog goes before it has come up
            self._looks += 1
        elif not self.answers:
            self.errors.append(f"Unexpected: {dialog.labelText()}")
            dialog.reject()
        else:
            self.offered, answer = list(dialog.comboBoxItems()), self.answers.pop(0)
            dialog.setTextValue(self.offered[answer]) if self.offered else dialog.setIntValue(answer)
            dialog.accept()

    def click(self, *names):
        for name in names:
            assert self.ui[name].enabled, self.ui[name].toolTip
            self.ui[name].click()

    def choose(self, **nodes):
        for name, node in nodes.items():
            self.ui[name].setCurrentNode(node)
            signal = (
                self.ui[name].real.nodeActivated.emit if hasattr(self.ui[name], "real") else self.ui[name].nodeActivated
            )
            signal(node)
            assert self.settings[name] is node

    def wait(self, milliseconds):
        loop, timer = qt.QEventLoop(), qt.QTimer()
        timer.connect("timeout()", lambda: loop.quit())  # noqa: PLW0108 (the stand-ins read its signature)
        timer.start(milliseconds)
        loop.exec_()
        timer.stop()

    @property
    def status(self):
        return self.ui["status"].text

    def node(self, name, class_name="vtkMRMLNode"):
        return next((each for each in self.scene.GetNodes() if each.GetName() == name and each.IsA(class_name)), None)

    def names(self):
        return sorted(
            f"{each.GetClassName()} {each.GetName()}"
            for each in self.scene.GetNodes()
            if each.IsA("vtkMRMLStorableNode")
        )

    def view(self, letter):
        view = view_node(self.scene, letter)
        assert view.IsMappedInLayout() or not view.IsA("vtkMRMLSliceNode"), f"View {letter} is not on the screen"
        return view

    def logic(self, letter):
        return slicer.app.applicationLogic().GetSliceLogic(self.view(letter))

    def shown(self, letters):
        """The names of the views' background volumes."""
        return [self.logic(letter).GetBackgroundLayer().GetVolumeNode().GetName() for letter in letters]

    def pixels(self, letter):
        """A slice view's [row, column, RGB], from the bottom up."""
        source = self.logic(letter).GetImageDataConnection().GetProducer()
        source.Update()
        image = source.GetOutputDataObject(0)
        return (
            vtk_to_numpy(image.GetPointData().GetScalars())
            .reshape(*image.GetDimensions()[1::-1], -1)[..., :3]
            .astype(float)
        )

    def points(self, letter):
        """Where each of those pixels is, in LPS."""
        width, height, _ = self.view(letter).GetDimensions()
        matrix = np.reshape(self.view(letter).GetXYToRAS().GetData(), (4, 4))
        rows, columns = np.indices((height, width))
        return (columns[..., None] * matrix[:3, 0] + rows[..., None] * matrix[:3, 1] + matrix[:3, 3]) * RAS

    def chart(self):
        """The x and y of each series in the plot view, by its name in the legend."""
        chart, found = self.view("P").GetPlotChartNode(), {}
        for series in map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes())):
            columns = map(
                series.GetTableNode().GetTable().GetColumnByName, (series.GetXColumnName(), series.GetYColumnName())
            )
            found[series.GetName()] = [vtk_to_numpy(column).copy() for column in columns]
        return found

    def figures(self):
        """The cells of the table view, by each row's title."""
        table = self.view("T").GetTableNode()
        rows = (
            [table.GetCellText(row, n) for n in range(table.GetNumberOfColumns())]
            for row in range(table.GetNumberOfRows())
        )
        return {title: cells for title, *cells in rows}
