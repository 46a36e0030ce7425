"""The Tracking tab."""

from ... import options
from ..controls import Button, Buttons, Group, Nodes, Note, Selector, Slider, Values
from .shared import (
    MODEL,
    REGISTRATION,
    SLICES,
    TRACK,
    VOLUME_NODES,
    VOLUMES,
    Controls,
    PanelOptions,
    sample_button,
    series_selector,
    target_controls,
)

_MOVABLE = ("vtkMRMLScalarVolumeNode", "vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode", "vtkMRMLModelNode")

CONTROLS: Controls = (
    Note("Recover the whole 3-D motion from one slice after another."),
    sample_button("tracking", "volumes, navigator slices and a lesion"),
    VOLUMES,
    MODEL,
    SLICES,
    *target_controls("Whole body"),
    Button(
        "run_track",
        "Track",
        "Build a model if need be, fit it to each slice, and play.",
        ("volumes|model", "slices"),
        True,
    ),
    Group(
        "Results",
        TRACK,
        Selector(
            "moved",
            "Also move",
            Nodes(_MOVABLE),
            "A volume, segmentation, markup or model of the reference state.",
            buttons=(Button("attach", "Attach", "Make it breathe with the anatomy.", ("moved",)),),
        ),
        Buttons(
            Button("export_track", "Make transforms", "Make a sequence with a transform for each slice.", ("track",)),
            Button(
                "outline_track", "Make outlines", "Make a label map of the target in each slice.", ("track", "target")
            ),
            Button("report_track", "Report...", "Write the path, the alarms, the gate and an animation.", ("track",)),
        ),
        folded=False,
    ),
    Group(
        "Live",
        Selector(
            "live",
            "Live slice",
            VOLUME_NODES,
            "With a model, track this volume whenever its image changes, as when OpenIGTLinkIF feeds it.",
            "Off",
            (Button("record_live", "Record", "Write this run to a CSV file, from its start.", ("model", "live")),),
        ),
    ),
    Group("Gating", Values(options.GateOptions)),
    Group(
        "Model",
        Values(options.ModelOptions),
        Button("build_model", "Build model", "Learn the motion, and chart each mode's share.", ("volumes",)),
        Values(PanelOptions, "mode"),
        Slider("weight", "Weight", (-30, 30), "Move through this mode, by up to 3 standard deviations.", ("model",)),
        Values(options.PlaneOptions),
        Button("find_plane", "Find the best navigator plane", "Show it, and chart every position's score.", ("model",)),
        series_selector("more_volumes", "New volumes", "Volumes of breathing that the model has not seen."),
        Button("update_model", "Add them to the model", "Teach it these too.", ("model", "more_volumes")),
    ),
    Group("Tracker", Values(options.TrackerOptions), Values(options.TrackOptions, "label", "slice")),
    REGISTRATION,
)
