"""The Belt tab."""

from dataclasses import replace

from ... import options
from ...options.surrogate import CalibrationOptions, SurrogateOptions
from ..controls import Button, Buttons, Group, Note, Selector, Values
from .shared import (
    MODEL,
    REGISTRATION,
    TRACE,
    TRACK,
    VOLUMES,
    Controls,
    PanelOptions,
    ours,
    sample_button,
    series_selector,
    target_controls,
)

CONTROLS: Controls = (
    Note("Learn from volumes and their trace, and follow a later trace."),
    sample_button("belt", "volumes, a lesion and two traces"),
    VOLUMES,
    replace(TRACE[0], tip="A belt's or a marker's signal during the volumes.", none="None"),
    TRACE[1],
    MODEL,
    Selector(
        "later_trace",
        "Later trace",
        ours("vtkMRMLTableNode", "Trace"),
        "The signal to follow, in any unit.",
        buttons=(Button("load_later_trace", "File", "Load a .vxp, CSV or DICOM breathing trace."),),
    ),
    *target_controls("Whole body"),
    Button(
        "track_trace",
        "Track",
        "Build a model if need be, calibrate the later trace, and play.",
        ("volumes|model", "trace|model", "later_trace"),
        True,
    ),
    Group(
        "Results",
        TRACK,
        Buttons(
            Button("export_track", "Make transforms", "Make a sequence with a transform for each row.", ("track",)),
            Button("report_track", "Report...", "Write the path, the alarms and the calibration.", ("track",)),
        ),
        folded=False,
    ),
    Group(
        "Calibration",
        series_selector(
            "calibration", "Images", "A few slices or volumes from during the later trace, which give its gain."
        ),
        Values(PanelOptions, "later_offset"),
        Values(CalibrationOptions),
        Values(options.TrackOptions, "tolerance", "label"),
    ),
    Group("Gating", Values(options.GateOptions)),
    Group(
        "Model",
        Values(SurrogateOptions),
        Values(options.ModelOptions),
        Button("build_surrogate_model", "Build model", "Learn the motion and the trace's delay.", ("volumes", "trace")),
    ),
    REGISTRATION,
)
