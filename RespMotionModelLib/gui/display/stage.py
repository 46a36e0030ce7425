"""The moving anatomy, and the transform that carries other nodes along with it.

Under that transform, Slicer would invert the field at every pixel of every view. So the anatomy is a plain volume, of
which our kernels warp just the slabs that the views cut. The rest is warped once the motion pauses.
"""

from collections.abc import Callable

import numpy as np
import qt
import SimpleITK as sitk
import slicer

from ...core.deformation import INVERSE_SPACING, Deformation
from ...core.grid import Array, Grid
from ...core.kernels.inversion import inverse_field
from ...core.kernels.warping import warp
from ...mrml.nodes import PREFIX, Node, is_present
from ...mrml.transforms import set_deformation
from ...mrml.volumes import own_voxels, set_image
from .props import SHOWN, prop
from .views import Views

_PAUSE = 600  # ms
_SPACING_IN_MOTION = 5.0  # mm between the points at which the field is inverted


class Stage:
    def __init__(self, owner: Node, views: Views) -> None:
        self._owner, self._views = owner, views
        self._source: Node = None
        self._deformation: Deformation | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.complete)

    @property
    def transform(self) -> Node:
        return prop(self._owner, "breathing", "vtkMRMLGridTransformNode", "Breathing")

    @property
    def anatomy(self) -> Node:
        return prop(self._owner, "anatomy", "vtkMRMLScalarVolumeNode", "Moving anatomy")

    @property
    def grid(self) -> Grid:
        return own_voxels(self.anatomy)[1]

    def use(self, source: Node, reference: Callable[[], sitk.Image]) -> None:
        """Make the anatomy the reference of this model or motion, unless it is already."""
        anatomy = self.anatomy
        if source is not self._source or not is_present(anatomy.GetNodeReference(PREFIX + "at_rest")):
            at_rest = prop(self._owner, SHOWN + "at rest", "vtkMRMLScalarVolumeNode", "Anatomy at rest", hidden=True)
            image = sitk.Cast(reference(), sitk.sitkFloat32)
            set_image(at_rest, image)
            set_image(anatomy, image).SetAndObserveTransformNodeID(None)  # in format 1 it rode on the transform
            anatomy.SetNodeReferenceID(PREFIX + "at_rest", at_rest.GetID())
            if source is not self._owner.GetNodeReference("staged") and anatomy.GetDisplayNode() is not None:
                anatomy.GetDisplayNode().SetAutoWindowLevel(True)
            self._owner.SetNodeReferenceID("staged", source.GetID())
            self._source, self._deformation = source, None

    def move(self, deformation: Deformation) -> None:
        self._deformation, grid = deformation, self.grid
        boxes = {_box_of_plane(grid, *plane) for plane in self._views.planes_showing(self.anatomy)}
        slicer.app.pauseRender()  # or a view may draw between the two changes, and then again
        try:
            self._warp(boxes, deformation, _SPACING_IN_MOTION)
            set_deformation(self.transform, deformation)
        finally:
            slicer.app.resumeRender()
        self._timer.start(_PAUSE)

    def complete(self) -> None:
        """Bring the whole anatomy to the latest state."""
        self._timer.stop()
        if self._deformation is not None and is_present(self._owner.GetNodeReference("anatomy")):
            self._warp({((0, 0, 0), self.grid.size)}, self._deformation, INVERSE_SPACING)

    def close(self) -> None:
        self._timer.stop()

    def _warp(self, boxes: set[tuple[tuple[int, ...], ...]], deformation: Deformation, spacing: float) -> None:
        (at_rest, grid), shown = (
            own_voxels(self.anatomy.GetNodeReference(PREFIX + "at_rest")),
            own_voxels(self.anatomy)[0],
        )
        for start, stop in boxes:
            if np.all(np.less(start, stop)):
                box = grid.cropped(start, stop)
                nodes = box.coarsened(spacing)
                back = inverse_field(deformation.field, deformation.grid, nodes)
                shown[tuple(map(slice, start, stop))[::-1]] = warp(at_rest, grid, box, back, nodes)
        self.anatomy.GetImageData().GetPointData().GetScalars().Modified()
        self.anatomy.GetImageData().Modified()


def _box_of_plane(grid: Grid, point: Array, normal: Array) -> tuple[tuple[int, ...], ...]:
    """The first index, and that after the last, of the voxels between which a plane is interpolated."""
    slopes = normal @ grid.index_to_point[:3, :3]
    axis, corners = int(np.argmax(np.abs(normal @ grid.axes))), grid.indices_at(grid.corners)
    crossings = corners[:, axis] - (grid.corners - point) @ normal / slopes[axis]
    start, stop = [0, 0, 0], list(grid.size)
    start[axis] = max(int(np.floor(crossings.min() + 1e-3)), 0)
    stop[axis] = min(int(np.ceil(crossings.max() - 1e-3)) + 1, stop[axis])
    return tuple(start), tuple(stop)
