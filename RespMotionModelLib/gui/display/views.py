"""Filling the views of our layouts."""

from collections.abc import Callable, Sequence

import numpy as np
import slicer
from numpy.typing import ArrayLike

from ...core.grid import Array, Grid
from ...core.images import intensity_range
from ...mrml.nodes import FLIP, Node, nodes_of, referenced, remove_nodes, to_array, to_matrix
from ...mrml.tables import set_table
from ...mrml.volumes import own_voxels
from ...options import PlaneName
from ..layouts import use_layout, view_name, view_node
from .props import SHOWN, prop

PLANES: tuple[PlaneName, ...] = ("coronal", "sagittal", "axial")
PLANE_LABELS = {"coronal": "Cor", "sagittal": "Sag", "axial": "Axial"}
"""With three views in a row, Slicer cuts off a label of more than five letters."""


class Views:
    def __init__(self, owner: Node) -> None:
        self._owner, self._scene = owner, owner.GetScene()
        self.on_arranging: Callable[[], None] = lambda: None

    def arrange(self, layout: str) -> None:
        """Stop and hide what the last result showed, and change to one of `LAYOUTS`."""
        self.on_arranging()
        self.pause()
        for display in referenced(self._owner, SHOWN + "revealed"):
            display.SetVisibility(False)
        for letter in "ABCD":
            if (layers := self._layers(letter)) is not None:
                layers.SetLinkedControl(False)  # or one view's layers would spread to the others
                layers.SetBackgroundVolumeID(None)
                layers.SetForegroundVolumeID(None)
                layers.SetLabelVolumeID(None)
        remove_nodes(referenced(self._owner, SHOWN + "temporary"))
        for role in ("revealed", "temporary", "subject"):
            self._owner.RemoveNodeReferenceIDs(SHOWN + role)
        use_layout(self._scene, layout)
        slicer.app.processEvents()  # which gives the views their sizes

    def pause(self) -> None:
        for browser in nodes_of(self._scene, "vtkMRMLSequenceBrowserNode"):
            browser.SetPlaybackActive(False)

    @property
    def subject(self) -> Node:
        """The result that the views are arranged for, if it has said so."""
        return self._owner.GetNodeReference(SHOWN + "subject")

    @subject.setter
    def subject(self, node: Node) -> None:
        self._owner.SetNodeReferenceID(SHOWN + "subject", node.GetID())

    def reveal(self, node: Node) -> Node:
        """Make a node visible until the next arrangement, and return its display node."""
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetVisibility(True)
        if node.IsA("vtkMRMLSegmentationNode"):  # a view's controller may hide them when another one is removed
            node.GetDisplayNode().SetAllSegmentsVisibility(True)
        self._owner.AddNodeReferenceID(SHOWN + "revealed", node.GetDisplayNode().GetID())
        return node.GetDisplayNode()

    def temporary(self, node: Node) -> Node:
        """Remove a node at the next arrangement."""
        self._owner.AddNodeReferenceID(SHOWN + "temporary", node.GetID())
        return node

    def show(self, letter: str, label: str, volume: Node, *, added: Node = None, labels: Node = None) -> None:
        """Put a volume into a slice view, with another `added` to it and the outline of `labels`."""
        view, layers = view_node(self._scene, letter), self._layers(letter)
        view.SetLayoutLabel(label)
        view.SetUseLabelOutline(True)
        steady_window(volume)
        layers.SetBackgroundVolumeID(volume.GetID())
        layers.SetForegroundVolumeID(added and added.GetID())
        layers.SetLabelVolumeID(labels and labels.GetID())
        layers.SetCompositing(layers.Alpha if added is None else layers.Add)
        layers.SetForegroundOpacity(0 if added is None else 1)

    def aim(self, letters: str, grid: Grid, plane: PlaneName, through: ArrayLike, width: float | None = None) -> None:
        """Turn slice views to a grid's nearest plane through a point. They show all of it, or `width` mm there.

        Several are linked, so that they pan and zoom together. Call `show` for them first.
        """
        for letter in letters:
            view = view_node(self._scene, letter)
            self._layers(letter).SetLinkedControl(len(letters) > 1)
            self._layers(letter).SetHotLinkedControl(True)
            held = view.StartModify()
            view.SetOrientation(plane.capitalize())
            matrix = FLIP[:, None] * to_array(view.GetSliceToRAS())
            nearest = [grid.axis_along(direction) for direction in matrix[:3, :3].T]
            if len(set(nearest)) == 3:
                matrix[:3, :3] = grid.axes[:, nearest] * np.sign(np.sum(grid.axes[:, nearest] * matrix[:3, :3], axis=0))
            place = np.subtract(through, grid.centre) @ matrix[:3, :3]
            needed = np.abs(matrix[:3, :2].T @ grid.axes) @ grid.extent
            if width is None:
                place[:2] = 0
            else:
                place[:2], needed = (
                    place[:2].clip(*np.outer([-0.5, 0.5], np.maximum(needed - width, 0))),
                    np.minimum(needed, width),
                )
            matrix[:3, 3] = grid.centre + matrix[:3, :3] @ place
            pixels = np.array(view.GetDimensions()[:2])
            view.GetSliceToRAS().DeepCopy(to_matrix(FLIP[:, None] * matrix))
            view.SetXYZOrigin(0, 0, 0)
            view.SetFieldOfView(*pixels * np.max(needed / pixels), view.GetFieldOfView()[2])
            view.UpdateMatrices()
            view.EndModify(held)

    def show_planes(
        self, volume: Node, grid: Grid, through: ArrayLike | None = None, *, chart: bool = False, **more: Node
    ) -> None:
        """Arrange for one volume, in three planes or in its own. `more` takes `labels` and `width`."""
        if through is None:  # the right lung, and not the spine
            through = grid.centre - [0.17 * np.ptp(grid.corners[:, 0]), 0, 0]
        if grid.plane_axis is None:
            cuts = [(PLANE_LABELS[plane], plane, np.asarray(through)) for plane in PLANES]
        else:
            cuts = [(grid.plane_name.capitalize(), grid.plane_name, point) for point in plane_centres(grid)[:2]]
        self.arrange((("A/P", "AB/PP", "ABC/PPP") if chart else ("A", "AB", "AB/C"))[len(cuts) - 1])
        for letter, (label, plane, point) in zip("ABC", cuts, strict=False):
            self.show(letter, label, volume, labels=more.get("labels"))
            self.aim(letter, grid, plane, point, more.get("width"))

    def show_pair(
        self,
        pair: dict[str, Node],
        grid: Grid,
        through: ArrayLike,
        *,
        across: PlaneName = "axial",
        chart: bool = False,
        width: float | None = None,
    ) -> None:
        """Arrange for two volumes side by side, by their labels, in the planes other than `across` or in their own."""
        planes = [plane for plane in PLANES if plane != across] if grid.plane_axis is None else [grid.plane_name]
        rows = ["AB", "CD"][: len(planes)]
        self.arrange("/".join(rows + ["PP"] * chart))
        for row, plane in zip(rows, planes, strict=True):
            for letter, (label, volume) in zip(row, pair.items(), strict=True):
                self.show(letter, label, volume)
            self.aim(row, grid, plane, through if grid.plane_axis is None else nearest_plane(grid, through), width)
        share_window(*pair.values())

    def show_figures(self, columns: dict[str, Sequence[str]]) -> None:
        table = set_table(prop(self._owner, SHOWN + "figures", "vtkMRMLTableNode", "Figures"), columns)
        table.SetLocked(True)
        table.SetUseFirstColumnAsRowHeader(True)
        view_node(self._scene, "T").SetTableNodeID(table.GetID())
        slicer.app.layoutManager().viewWidget(view_node(self._scene, "T")).tableView().resizeColumnsToContents()

    def show_surface(self, model: Node, title: str) -> None:
        """Show a coloured model from the front in the 3-D view, with its legend."""
        view, display, bounds = view_node(self._scene, "V"), self.reveal(model), [0.0] * 6
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        view.SetBackgroundColor(0.1, 0.1, 0.12)
        view.SetBackgroundColor2(0.1, 0.1, 0.12)
        legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
        legend.SetTitleText(title)
        legend.SetLabelFormat("%.1f")
        legend.SetSize(0.1, 0.45)
        legend.SetViewNodeIDs([view.GetID()])
        display.SetAmbient(0.25)
        model.GetRASBounds(bounds)
        ends = np.reshape(bounds, (3, 2))
        if (camera := self._scene.GetSingletonNode(view_name("V"), "vtkMRMLCameraNode")) is not None:
            camera.SetFocalPoint(ends.mean(axis=1))
            camera.SetPosition(ends.mean(axis=1) + np.array([0, 2.6, 0.5]) * np.ptp(ends, axis=1).max())
            camera.SetViewUp(0, 0, 1)
            camera.ResetClippingRange()

    def planes_showing(self, volume: Node) -> list[tuple[Array, Array]]:
        """A point and the normal, in LPS, of each slice view on the screen that shows a volume."""
        found = []
        for view in nodes_of(self._scene, "vtkMRMLSliceNode"):
            layers = self._scene.GetSingletonNode(view.GetLayoutName(), "vtkMRMLSliceCompositeNode")
            shown = () if layers is None else (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID())
            if view.IsMappedInLayout() and volume.GetID() in shown:
                matrix = FLIP[:, None] * to_array(view.GetSliceToRAS())
                found.append((matrix[:3, 3], matrix[:3, 2]))
        return found

    def _layers(self, letter: str) -> Node:
        return self._scene.GetSingletonNode(view_name(letter), "vtkMRMLSliceCompositeNode")


def plane_centres(grid: Grid) -> Array:
    """The middle of each of a few separate planes."""
    axis = grid.slice_axis
    return np.array([grid.slice_at(axis, index).centre for index in range(grid.size[axis])])


def nearest_plane(grid: Grid, point: ArrayLike) -> Array:
    """The point, moved onto the nearest of a few separate planes."""
    indices, axis = grid.indices_at(point), grid.slice_axis
    indices[axis] = np.clip(round(indices[axis]), 0, grid.size[axis] - 1)
    return grid.points_at(indices)


def well_inside(grid: Grid, point: ArrayLike) -> Array:
    """The nearest point in the middle half of a grid. Tissue often moves most at the edge, or beyond it."""
    last = np.array(grid.size) - 1
    return grid.points_at(np.clip(grid.indices_at(point), 0.25 * last, 0.75 * last))


def steady_window(volume: Node) -> None:
    """End automatic windowing, which makes playback flicker and costs a histogram for each frame."""
    volume.CreateDefaultDisplayNodes()
    if volume.GetDisplayNode().GetAutoWindowLevel():
        set_window(volume, *intensity_range(own_voxels(volume)[0]))


def set_window(volume: Node, low: float, high: float) -> None:
    volume.CreateDefaultDisplayNodes()
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevelMinMax(low, high)


def share_window(source: Node, other: Node) -> None:
    set_window(other, source.GetDisplayNode().GetWindowLevelMin(), source.GetDisplayNode().GetWindowLevelMax())
