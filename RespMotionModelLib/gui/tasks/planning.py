"""The Planning tab."""

from ... import options
from ..controls import Button, Buttons, Group, Note, Values
from .shared import EXPORT, REGISTRATION, VOLUMES, Controls, sample_button, target_controls

CONTROLS: Controls = (
    Note("Carry a contour through a 4D-CT or 4D-MRI, for its ITV and its path."),
    Group(
        "From a planning system, and back to it",
        Buttons(
            Button("plan_export", "Plan from an export...", "Take DICOM phases and a structure set, and write DICOM."),
            Button("plan_sample_export", "Plan a sample...", "Write the phantom's export to a folder, and plan that."),
        ),
        folded=False,
    ),
    sample_button("planning", "a 4D-CT and a lesion"),
    VOLUMES,
    *target_controls("None", Button("load_structures", "RTSTRUCT", "Load an ROI of an RT structure set.")),
    Values(options.TargetOptions, "label"),
    Button("plan", "Follow the target", "Register, and make its contours, ITV and path.", ("volumes", "target"), True),
    Group(
        "More results",
        Button("mid_position", "Mid-position", "Put all tissue at its mean position.", ("volumes",)),
        Button("combine_frames", "Average and MIP", "Combine the volumes as they lie.", ("volumes",)),
        folded=False,
    ),
    REGISTRATION,
    EXPORT,
)
