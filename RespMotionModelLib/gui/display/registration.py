"""Showing a registration: a frame over the reference, before and after, and the field."""

import numpy as np

from ...core.body import busiest_point
from ...core.deformation import Deformation
from ...core.grid import Grid
from ...core.motion import Motion
from ...model.motion_model import moving_nodes
from ...mrml.nodes import Node, add_node, linked
from ...mrml.sequences import browser_of, play
from ...mrml.transforms import set_deformation
from ...mrml.volumes import add_volume, set_image
from ..layouts import view_node
from .screen import Screen
from .views import nearest_plane, share_window


def show_registration(screen: Screen, transforms: Node, motion: Motion) -> tuple[int, float]:
    """Go to the frame that moves most. Returns it, and the 95th percentile of its displacements in mm."""
    views, scene, volumes = screen.views, transforms.GetScene(), linked(transforms, "volumes")
    grid, body = Grid.of(motion.reference), moving_nodes(motion)
    travel = [np.linalg.norm(field[body], axis=-1) for field in motion.fields]
    deepest = int(np.argmax([each.mean() for each in travel]))
    centre = busiest_point(np.linalg.norm(motion.fields[deepest], axis=-1) * body, motion.grid)

    views.arrange("AB/CD" if grid.plane_axis is None else "AB/C")
    names = {"Reference, green": "Green", "Frame, magenta": "Magenta", "Registered frame, magenta": "Magenta"}
    reference, before, after = (views.temporary(add_volume(scene, motion.reference, name)) for name in names)
    for volume, colour in zip((reference, before, after), names.values(), strict=True):
        volume.GetDisplayNode().SetAndObserveColorNodeID(f"vtkMRMLColorTableNode{colour}")
    views.show("A", "Before", reference, added=before)
    views.show("B", "After", reference, added=after)
    for other in (before, after):
        share_window(reference, other)
    fields = "CD" if grid.plane_axis is None else "C"
    for letter in fields:
        views.show(letter, "Field", play(volumes))
    if grid.plane_axis is None:
        views.aim("ABC", grid, "coronal", centre)
        views.aim("D", grid, "sagittal", centre)
    else:
        views.aim("ABC", grid, grid.plane_name, nearest_plane(grid, centre))

    field = views.temporary(add_node(scene, "vtkMRMLGridTransformNode", "Field in the body", "Display"))
    arrows = add_node(scene, "vtkMRMLTransformDisplayNode", "Arrows")
    arrows.SetViewNodeIDs([view_node(scene, letter).GetID() for letter in fields])
    arrows.SetGlyphSpacingMm(float(grid.extent.max()) / 24)
    arrows.SetGlyphScalePercent(150)
    arrows.SetVisibility2D(True)
    arrows.SetVisibility(True)
    field.SetAndObserveDisplayNodeID(arrows.GetID())  # last, since a view reads its view IDs only once

    def overlay(frame: int) -> None:
        in_body = np.pad(
            motion.fields[frame] * body[..., None], [(1, 1)] * 3 + [(0, 0)]
        )  # still at the edge, and beyond
        set_deformation(field, Deformation(in_body, motion.grid.padded()))
        set_image(before, motion.frames[frame])
        set_image(after, motion[frame].to_reference(motion.frames[frame], interpolation="linear"))

    browser_of(volumes).SetSelectedItemNumber(deepest)
    screen.browse(volumes, overlay)
    return deepest, float(np.percentile(travel[deepest], 95))
