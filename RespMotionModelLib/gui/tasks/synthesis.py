"""The Synthetic 4D tab."""

from ... import options
from ..controls import Button, Group, Note, Selector, Slider, Values
from .shared import (
    EXPORT,
    MOTION_NODES,
    REGISTRATION,
    TRACE,
    VOLUME_NODES,
    Controls,
    PanelOptions,
    ours,
    sample_button,
    series_selector,
    target_controls,
)

CONTROLS: Controls = (
    Note("Turn multi-slice cine, or sorted phases with artefacts, into clean 4D-MRI."),
    sample_button("synthesis", "unsorted slices"),
    series_selector("images", "Images", "Unsorted slices, or the phases of one breath."),
    *target_controls("None"),
    Button("synthesize", "Synthesise", "Fit slices, or remodel phases, to make clean ones.", ("images",), True),
    Group(
        "Results",
        Selector("clean_motion", "Clean motion", MOTION_NODES, "The remodelled transforms."),
        Slider("phase", "Phase", (0, 99), "Move the reference through the clean breath.", ("clean_motion",)),
        folded=False,
    ),
    Group(
        "Sorting",
        *TRACE,
        Values(options.SortOptions),
        Selector(
            "peaks",
            "Peaks",
            ours("vtkMRMLTableNode", "Peaks"),
            "The moments of end-inhale. To correct them, edit this table and sort again.",
            "Find automatically",
        ),
        Button("sort_and_remodel", "Sort and remodel", "Make the phases by sorting, in place of a fit.", ("images",)),
        Button("sort_slices", "Sort only", "Sort into phases, and chart the breathing with its peaks.", ("images",)),
    ),
    Group(
        "Synthesis",
        Values(options.ArtefactOptions, but=["drawn_on"]),
        Selector("other_scan", "Other scan", VOLUME_NODES, "Move this scan of the reference state instead."),
        series_selector("cine", "Cine", "A cine through the target, to compare trajectories with."),
        Values(PanelOptions, "reports"),
        Button("synthesize_as_registered", "Without remodelling", "Synthesise from the motion as it is.", ("images",)),
    ),
    REGISTRATION,
    EXPORT,
)
