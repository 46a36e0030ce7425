"""The Slices tab."""

from dataclasses import replace

from ... import options
from ..controls import Button, Group, Note, Selector, Values
from .shared import EXPORT, MODEL, TRACE, Controls, PanelOptions, ours, sample_button, series_selector

CONTROLS: Controls = (
    Note("Fit a volume and its motion straight to unsorted slices."),
    sample_button("slices", "sagittal slices"),
    series_selector("images", "Images", "Slices or slabs of any orientations, over many breaths."),
    Button("fit_model", "Fit model", "Reconstruct the volume, and chart the breathing.", ("images",), True),
    Group(
        "Results",
        replace(MODEL, none="Fit when needed"),
        Button("report_fit", "Report...", "Write predicted slices, the weights and the misfit.", ("images",)),
        Values(options.SortOptions, "phases"),
        Button("show_mean_breath", "Mean breath", "Make its phases, and play them.", ("images|model",)),
        Values(PanelOptions, "first_frame", "frame_count"),
        Button("show_breath", "These moments", "Make the volume at each of these frames.", ("images|model",)),
        folded=False,
    ),
    Group(
        "Surrogate",
        *TRACE,
        Selector(
            "signals",
            "Signals",
            ours("vtkMRMLTableNode", "Signals"),
            "In place of a trace: a row for each frame, and a column for each signal.",
            buttons=(Button("load_signals", "File", "Load a table of signals."),),
        ),
    ),
    Group("Model", Values(options.ModelOptions)),
    EXPORT,
)
