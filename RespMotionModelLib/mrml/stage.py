"""Showing results in Slicer's views: sequence browsers, and one anatomy that one transform moves."""

import numpy as np
import SimpleITK as sitk

from ..core.deformation import Deformation
from .models import model_of
from .nodes import Node, add_node, linked
from .sequences import browser_of, items_of
from .tables import track_of
from .transforms import deformation_of, set_deformation
from .volumes import add_volume, set_image

_FRAMES_A_SECOND = 8


def play(sequence: Node, *, beside: Node = None) -> Node:
    """Have a browser play a sequence, that of `beside` if given, and return the node that shows its current item."""
    browser = browser_of(beside or sequence)
    if browser is None:
        browser = add_node(
            sequence.GetScene(), "vtkMRMLSequenceBrowserNode", f"{(beside or sequence).GetName()} browser"
        )
        browser.SetAndObserveMasterSequenceNodeID((beside or sequence).GetID())
        browser.SetPlaybackRateFps(_FRAMES_A_SECOND)
    if not browser.IsSynchronizedSequenceNode(sequence, True):
        browser.AddSynchronizedSequenceNode(sequence)
    return browser.GetProxyNode(sequence)


def show_volume(volume: Node) -> None:
    volume.CreateDefaultDisplayNodes()
    for node in volume.GetScene().GetNodes():
        if node.IsA("vtkMRMLSliceCompositeNode"):
            node.SetBackgroundVolumeID(volume.GetID())


def show_plane(scene: Node, plane: str, centre: list[float]) -> None:
    """Bring the views of this orientation to a point in RAS, and show their slice in 3-D."""
    for node in scene.GetNodes():
        if node.IsA("vtkMRMLSliceNode") and node.GetOrientation().lower() == plane:
            node.JumpSliceByOffsetting(*centre)
            node.SetSliceVisible(True)


class Stage:
    """The moving anatomy and its transform. `owner` refers to both, so that they come back with a saved scene."""

    def __init__(self, owner: Node) -> None:
        self._owner, self._scene = owner, owner.GetScene()

    @property
    def transform(self) -> Node:
        if self._owner.GetNodeReference("breathing") is None:
            self._owner.SetNodeReferenceID(
                "breathing", add_node(self._scene, "vtkMRMLGridTransformNode", "Breathing").GetID()
            )
        return self._owner.GetNodeReference("breathing")

    def holds(self, source: Node) -> bool:
        """Whether the anatomy is that of this model or motion."""
        return (
            self._owner.GetNodeReference("anatomy") is not None
            and self._owner.GetNodeReferenceID("staged") == source.GetID()
        )

    def set_anatomy(self, image: sitk.Image, source: Node) -> Node:
        volume = self._owner.GetNodeReference("anatomy")
        volume = add_volume(self._scene, image, "Moving anatomy") if volume is None else set_image(volume, image)
        volume.SetAndObserveTransformNodeID(self.transform.GetID())
        self._owner.SetNodeReferenceID("anatomy", volume.GetID())
        self._owner.SetNodeReferenceID("staged", source.GetID())
        return volume

    def show_model(self, model: Node) -> None:
        if not self.holds(model):
            self.set_anatomy(model_of(model).reference, model)
        show_volume(self._owner.GetNodeReference("anatomy"))

    def move_to_mode(self, model: Node, mode: int, deviations: float) -> None:
        learned = model_of(model)
        mode = min(mode, learned.mode_count - 1)
        weights = deviations * np.sqrt(learned.variances) * (np.arange(learned.mode_count) == mode)
        set_deformation(self.transform, learned.deformation(weights))

    def move_to_row(self, track: Node, row: int) -> None:
        model = model_of(linked(track, "model"))
        states = track_of(track).states(model.mode_count)
        state = states[min(max(row, 0), len(states) - 1)]
        set_deformation(self.transform, model.deformation(*state))

    def move_to_phase(self, transforms: Node, place: float) -> None:
        """`place` runs from 0 to 1 over a closed cycle."""
        items = items_of(transforms, "vtkMRMLTransformNode", "transforms")
        whole, part = divmod(place * len(items), 1)
        first, second = (deformation_of(items[(int(whole) + step) % len(items)]) for step in (0, 1))
        set_deformation(self.transform, Deformation(first.field + part * (second.field - first.field), first.grid))
