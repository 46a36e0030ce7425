"""The Validation tab."""

from ... import options
from ..controls import Button, Buttons, Group, Holder, Nodes, Note, Selector, Values
from .shared import REGISTRATION, TRACE, VOLUMES, Controls, PanelOptions, ours, sample_button

_SEGMENTS = Nodes(("vtkMRMLSegmentationNode",))

CONTROLS: Controls = (
    Note("Measure how accurate the model is, on frames that it has not learned from."),
    sample_button("validation", "volumes"),
    VOLUMES,
    Button(
        "validate", "Validate", "Leave each frame out in turn, and compare the four techniques.", ("volumes",), True
    ),
    Group(
        "Check the registration on the lungs",
        Values(PanelOptions, "frame"),
        Buttons(
            Button("segment_lungs", "Segment lungs", "Find them in the reference and in this frame.", ("volumes",)),
            Button("compare_lungs", "Compare", "Measure Dice, and colour the surface by distance.", ("volumes",)),
        ),
        *(
            Selector(
                f"{name}_lungs",
                f"In the {name}",
                _SEGMENTS,
                f"The lungs, or any other organ, in the {name}.",
                "Find automatically",
                (Button(f"edit_lungs:{name}", "Edit", "Correct it on its own image.", ("volumes", f"{name}_lungs")),),
            )
            for name in ("reference", "frame")
        ),
        Values(PanelOptions, "registered"),
        Holder("editor_place"),
        folded=False,
    ),
    Group(
        "Leave-one-out test",
        Values(options.ValidateOptions),
        *TRACE,
        Selector(
            "landmarks",
            "Landmarks",
            ours("vtkMRMLTableNode", "Landmarks"),
            "The same landmarks in every frame.",
            buttons=(Button("load_landmarks", "Files", "Load a CSV or markups file for each frame."),),
        ),
        Values(options.LandmarkOptions),
        Values(PanelOptions, "reports"),
    ),
    REGISTRATION,
)
