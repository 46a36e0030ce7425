"""Showing tracking, from a table or live: the slice beside its prediction, the other planes, a chart and the light."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import vtk

from ...applications.targets import painted
from ...core.deformation import Deformation
from ...core.grid import AXIS_NAMES, Array, Grid
from ...core.kernels.filters import smooth
from ...core.targets import Structure, one_structure
from ...mrml.models import model_of
from ...mrml.nodes import FLIP, Node, to_matrix
from ...mrml.regions import aimed_at
from ...mrml.surfaces import set_points, surface_of
from ...mrml.volumes import image_of
from ...tracking.gating import Gate
from .props import SHOWN, prop
from .screen import Screen
from .views import PLANE_LABELS, PLANES, nearest_plane

_GREEN, _YELLOW, _RED = (0.2, 1.0, 0.3), (1.0, 0.85, 0.2), (1.0, 0.2, 0.2)
_WIDTH = 340.0  # mm in the views, at most
_BALL = 7.0  # mm, the radius of a point's outline


class TrackingDisplay:
    def __init__(self, screen: Screen, model: Node) -> None:
        self._screen, self._node, self._model = screen, model, model_of(model)
        self._plane: Grid | None = None
        self._focus: Array | None = None

    def arrange(
        self, navigator: Node, subject: Node, target: Node, aim: Mapping[str, Any], margin: float | None
    ) -> None:
        """`aim` has the target's `drawn_on` and `label`, and `margin` is the gate's. A trace has no `navigator`."""
        screen, grid = self._screen, Grid.of(self._model.reference)
        screen.stage.use(self._node, lambda: self._model.reference)
        is_volume = grid.plane_axis is None
        with_slices, without = ("ABC/PPD", "ABC/PPP") if is_volume else ("AB/PP", "A/P")
        screen.views.arrange(without if navigator is None else with_slices)
        screen.views.subject, self._plane = subject, None
        self.outline(target, aim, margin)
        if navigator is None:
            for letter, name in zip("ABC", PLANES if is_volume else [grid.plane_name], strict=False):
                screen.views.show(letter, PLANE_LABELS[name], screen.stage.anatomy)
                centre = self._centre() if is_volume else nearest_plane(grid, self._centre())
                screen.views.aim(letter, grid, name, centre, _WIDTH)
            return
        screen.views.show("A", "Slice", navigator)
        screen.views.show("B", "Model", screen.stage.anatomy)
        plane = self._follow_plane(navigator)
        for letter, other in zip(
            "CD" * (grid.plane_axis is None), (each for each in PLANES if each != plane), strict=False
        ):
            screen.views.show(letter, PLANE_LABELS[other], screen.stage.anatomy)
            screen.views.aim(letter, grid, other, self._centre(), _WIDTH)

    def outline(self, target: Node, aim: Mapping[str, Any], margin: float | None) -> None:
        """Draw the target's surface in the reference, where the stage's transform takes it along; and any gate."""
        if target is None:
            return
        options = aimed_at(target, self._model.reference_index, dict(aim))
        structure = one_structure(options["target"], Grid.of(self._model.reference), options.get("label"))
        mesh, points = _surface(structure)
        points = self._model.points_in_reference(points, options.get("drawn_on"))
        self._focus = points.mean(axis=0)
        own_shift = prop(self._screen.owner, SHOWN + "shift", "vtkMRMLLinearTransformNode", "The target's own shift")
        self._draw("Target outline", set_points(mesh, points)).SetAndObserveTransformNodeID(own_shift.GetID())
        own_shift.SetAndObserveTransformNodeID(self._screen.stage.transform.GetID())
        if margin is not None:
            gate = Gate(self._model.basis, structure, lambda points: points, margin)
            low, length = structure.points.min(axis=0) - margin - 6, np.ptp(structure.points, axis=0) + 2 * margin + 12
            box = Grid((40,) * 3, tuple(length / 39), tuple(low))
            beyond = gate.distance_beyond(box.points().reshape(-1, 3)).reshape(box.shape)
            self._draw("Gate", set_points(*surface_of(0.5 - beyond, box))).GetDisplayNode().SetColor(*_YELLOW)

    def _draw(self, name: str, mesh: vtk.vtkPolyData) -> Node:
        node = prop(self._screen.owner, SHOWN + name, "vtkMRMLModelNode", name)
        node.SetAndObservePolyData(mesh)
        display = self._screen.views.reveal(node)
        display.SetScalarRangeFlag(display.UseManualScalarRange)  # or Slicer logs an error for want of scalars
        display.SetScalarRange(0, 1)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(2)
        return node

    def move(self, deformation: Deformation, row: Mapping[str, Any], navigator: Node | None) -> None:
        """Show one row of a track. With the `navigator`, the first two views go to its plane."""
        screen, good = self._screen, bool(row["applicable"])
        screen.stage.use(self._node, lambda: self._model.reference)
        if navigator is not None:
            self._follow_plane(navigator)
        outline = screen.owner.GetNodeReference(SHOWN + "Target outline")
        if outline is not None and outline.GetParentTransformNode() is not None:
            matrix = np.eye(4)
            matrix[:3, 3] = [row.get(f"shift_{axis}", 0) for axis in "lps"] * FLIP[:3]
            outline.GetParentTransformNode().SetMatrixTransformToParent(to_matrix(matrix))
            outline.GetDisplayNode().SetColor(*_GREEN if good else _RED)
        screen.stage.move(deformation)
        words = ["The model applies." if good else f"Alarm: {row.get('reason') or 'the model does not apply'}."]
        words += [f"The target is {'seen' if row['seen'] else 'inferred'}."] if good and "seen" in row else []
        words += [f"Expected error {row['uncertainty']:.1f} mm."]
        words += [f"Beam {'on' if row['beam_on'] else 'off'}."] if "beam_on" in row else []
        screen.light(" ".join(words), good=good)

    def chart(self, columns: Mapping[str, Array], **details: Any) -> Array:
        """Chart the target's path, or else the first weights, with the alarms. Returns each row's x."""
        timed, alarmed = "time" in columns, columns["applicable"] == 0
        x = columns["time" if timed else "frame"]
        if "target_s" in columns:
            title = "The target's motion"
            lines = {
                name: columns[f"target_{'lps'[axis]}"] - self._centre(columns)[axis]
                for axis, name in AXIS_NAMES.items()
            }
        else:
            title = "The modes' weights"
            lines = {f"Mode {n}": columns[f"weight_{n}"] for n in (1, 2, 3) if f"weight_{n}" in columns}
        if "beam_on" in columns:
            lines["Beam on"] = max(line.max() for line in lines.values()) + 1 + 2 * columns["beam_on"]
        dots = "Alarm", x[alarmed], next(iter(lines.values()))[alarmed]
        self._screen.chart.draw((title, "Time (s)" if timed else "Slice", "mm"), x, lines, dots, **details)
        return x

    def _centre(self, columns: Mapping[str, Array] | None = None) -> Array:
        """The target in the reference, or else where its track began, or else the place that moves most."""
        if self._focus is not None:
            return self._focus
        if columns is not None:
            return np.array([columns[f"target_{axis}"][0] for axis in "lps"])
        return self._model.basis.busiest_point

    def _follow_plane(self, navigator: Node) -> str:
        """Turn the first two views to the navigator, if it has moved, as it does when planes take turns."""
        grid = Grid.of(image_of(navigator))
        if self._plane is None or not grid.matches(self._plane):
            self._plane = grid
            self._screen.views.aim("AB", grid, grid.plane_name, nearest_plane(grid, self._centre()), _WIDTH)
        return grid.plane_name


def _surface(structure: Structure) -> tuple[vtk.vtkPolyData, Array]:
    """That of a label, or of a ball around the centre of points."""
    if structure.grid is not None:
        voxels, box = painted([structure], structure.points, structure.grid)
        return surface_of(np.pad(0.4 * voxels + 0.6 * smooth(voxels, (0.8,) * 3), 1), box.padded())
    box = Grid((19,) * 3, (1,) * 3, tuple(structure.points.mean(axis=0) - 9))
    return surface_of(0.5 + _BALL - np.linalg.norm(box.points() - box.centre, axis=-1), box)
