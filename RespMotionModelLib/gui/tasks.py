"""The panel's tabs. Each has its inputs, one main button that does every missing step, its results and settings."""

from dataclasses import dataclass, replace

from .. import options
from ..options.declaring import Options, option
from ..options.pet import GatedPetOptions
from ..options.surrogate import CalibrationOptions, SurrogateOptions
from .controls import Button, Buttons, Control, Group, Holder, Nodes, Note, Selector, Slider, Values

Controls = tuple[Control, ...]


@dataclass(frozen=True)
class _PanelOptions(Options):
    mode: int = option(1, "The mode that the Weight slider moves", within=(1, options.MOST_MODES))
    frame: int = option(2, "The frame whose lungs are compared with the reference's")
    registered: bool = option(True, "Carry the reference's segments to the frame before comparing")
    reports: bool = option(False, "Also write an HTML report, and ask where")
    first_frame: int = option(0, "The frame at whose moment the volumes begin, counted from 0")
    frame_count: int = option(15, "How many frames' volumes to make", within=(1, 1000))
    later_offset: float | None = option(
        None, "What to add to the later trace's times to get the images'", unit="s", automatic="asked for if needed"
    )


def _ours(class_name: str, kind: str) -> Nodes:
    return Nodes((class_name,), ("RespMotionModel.Kind", kind))


_SERIES = Nodes(("vtkMRMLSequenceNode",), ("DataNodeClassName", "vtkMRMLScalarVolumeNode"))
_MOTIONS = _ours("vtkMRMLSequenceNode", "Motion")
_VOLUME, _SEGMENTS = Nodes(("vtkMRMLScalarVolumeNode",)), Nodes(("vtkMRMLSegmentationNode",))
_REGIONS = ("vtkMRMLMarkupsROINode", "vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")
_MOVABLE = ("vtkMRMLScalarVolumeNode", "vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode", "vtkMRMLModelNode")


def _series(name: str, label: str, tip: str) -> Selector:
    file = Button(f"load_file:{name}", "File", "Load a 4-D NIfTI, NRRD, MetaImage or DICOM file.")
    folder = Button(f"load_folder:{name}", "Folder", "Load a folder of DICOM files, or of one file for each frame.")
    return Selector(name, label, _SERIES, tip, buttons=(file, folder))


def _sample(name: str, what: str) -> Button:
    return Button(f"load_sample:{name}", "Load sample", f"Make {what} of a breathing phantom, and choose them below.")


def _target(none: str, *buttons: Button) -> Controls:
    nodes, tip = Nodes(("vtkMRMLMarkupsFiducialNode", *_REGIONS)), "A point, a box or a segment to follow."
    place = Button("place_target", "Place", "Click a new point into a view.", ("volumes|model",))
    return Selector("target", "Target", nodes, tip, none, (place, *buttons)), Values(options.TargetOptions, "drawn_on")


_VOLUMES = _series("volumes", "Volumes", "Volumes from all through the breathing, to learn the motion from.")
_SLICES = _series("slices", "Slices", "Navigator slices: a 2-D cine, or a few planes.")
_MODEL = Selector(
    "model",
    "Model",
    _ours("vtkMRMLTextNode", "Model"),
    "The motion model in use.",
    "Build from the volumes",
    (
        Button("open_model", "Open", "Load a model file."),
        Button("save_model", "Save", "Save the model for Python and the command line.", ("model",)),
    ),
)
_TRACK = Selector(
    "track",
    "Track",
    _ours("vtkMRMLTableNode", "Track"),
    "The weights, expected error and alarm of each slice.",
    "Not tracked yet",
    (
        Button("show_track", "Play", "Show this track in the views.", ("track",)),
        Button("save_track", "Save", "Write it as a CSV file.", ("track",)),
    ),
)
_TRACE = (
    Selector(
        "trace",
        "Trace",
        _ours("vtkMRMLTableNode", "Trace"),
        "A belt's or a marker's breathing signal.",
        "None: use the images",
        (
            Button("load_trace", "File", "Load a .vxp, CSV or DICOM breathing trace."),
            Button("load_trace_folder", "Folder", "Load the respiratory waveform of a DICOM folder."),
        ),
    ),
    Values(options.TraceOptions),
)
_REGISTRATION = Group(
    "Registration",
    Selector("motion", "Motion", _MOTIONS, "The transform of each volume.", "Register when needed"),
    Buttons(
        Button("register", "Register", "Find how every point moves, and show before and after.", ("volumes",)),
        Button(
            "show_registration",
            "Before and after",
            "Overlay a frame on the reference, and show the field.",
            ("motion",),
        ),
    ),
    Button("review", "Review", "Test the motion against evidence that the registration did not use.", ("volumes",)),
    Values(_PanelOptions, "reports"),
    Selector("region", "Region", Nodes(_REGIONS), "Match only within this box or segment.", "Whole body"),
    Values(options.RegisterOptions),
    Values(options.ReadOptions, "leave_out"),
    Button("drop_frames", "Go on without these frames", "Choose a copy of the volumes that lacks them.", ("volumes",)),
    Group(
        "Use another tool's fields",
        Values(options.ImportOptions),
        Button(
            "load_fields",
            "Load fields...",
            "Take a folder of fields or DICOM registrations as the motion. Set Reference first.",
            ("volumes",),
        ),
    ),
)
_EXPORT = Group(
    "Export",
    Selector("exported", "Sequence", Nodes(("vtkMRMLSequenceNode",)), "Volumes, or a motion, to write as DICOM."),
    Button("export_dicom", "Export DICOM...", "Write it into the source images' study.", ("exported",)),
    Selector("field_grid", "Field grid", _VOLUME, "Write fields on this volume's grid.", "The reference's"),
    Values(options.ExportOptions),
    Button("export_fields", "Export fields...", "Write the motion as ITK displacement fields.", ("motion",)),
)

_TRACKING: Controls = (
    Note("Recover the whole 3-D motion from one slice after another."),
    _sample("tracking", "volumes, navigator slices and a lesion"),
    _VOLUMES,
    _MODEL,
    _SLICES,
    *_target("Whole body"),
    Button(
        "run_track",
        "Track",
        "Build a model if need be, fit it to each slice, and play.",
        ("volumes|model", "slices"),
        True,
    ),
    Group(
        "Results",
        _TRACK,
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
            _VOLUME,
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
        Values(_PanelOptions, "mode"),
        Slider("weight", "Weight", (-30, 30), "Move through this mode, by up to 3 standard deviations.", ("model",)),
        Values(options.PlaneOptions),
        Button("find_plane", "Find the best navigator plane", "Show it, and chart every position's score.", ("model",)),
        _series("more_volumes", "New volumes", "Volumes of breathing that the model has not seen."),
        Button("update_model", "Add them to the model", "Teach it these too.", ("model", "more_volumes")),
    ),
    Group("Tracker", Values(options.TrackerOptions), Values(options.TrackOptions, "label", "slice")),
    _REGISTRATION,
)

_SYNTHESIS: Controls = (
    Note("Turn multi-slice cine, or sorted phases with artefacts, into clean 4D-MRI."),
    _sample("synthesis", "unsorted slices"),
    _series("images", "Images", "Unsorted slices, or the phases of one breath."),
    *_target("None"),
    Button("synthesize", "Synthesise", "Fit slices, or remodel phases, to make clean ones.", ("images",), True),
    Group(
        "Results",
        Selector("clean_motion", "Clean motion", _MOTIONS, "The remodelled transforms."),
        Slider("phase", "Phase", (0, 99), "Move the reference through the clean breath.", ("clean_motion",)),
        folded=False,
    ),
    Group(
        "Sorting",
        *_TRACE,
        Values(options.SortOptions),
        Selector(
            "peaks",
            "Peaks",
            _ours("vtkMRMLTableNode", "Peaks"),
            "The moments of end-inhale. To correct them, edit this table and sort again.",
            "Find automatically",
        ),
        Button("sort_and_remodel", "Sort and remodel", "Make the phases by sorting, in place of a fit.", ("images",)),
        Button("sort_slices", "Sort only", "Sort into phases, and chart the breathing with its peaks.", ("images",)),
    ),
    Group(
        "Synthesis",
        Values(options.ArtefactOptions, but=["drawn_on"]),
        Selector("other_scan", "Other scan", _VOLUME, "Move this scan of the reference state instead."),
        _series("cine", "Cine", "A cine through the target, to compare trajectories with."),
        Values(_PanelOptions, "reports"),
        Button("synthesize_as_registered", "Without remodelling", "Synthesise from the motion as it is.", ("images",)),
    ),
    _REGISTRATION,
    _EXPORT,
)

_PLANNING: Controls = (
    Note("Carry a contour through a 4D-CT or 4D-MRI, for its ITV and its path."),
    Group(
        "From a planning system, and back to it",
        Buttons(
            Button("plan_export", "Plan from an export...", "Take DICOM phases and a structure set, and write DICOM."),
            Button("plan_sample_export", "Plan a sample...", "Write the phantom's export to a folder, and plan that."),
        ),
        folded=False,
    ),
    _sample("planning", "a 4D-CT and a lesion"),
    _VOLUMES,
    *_target("None", Button("load_structures", "RTSTRUCT", "Load an ROI of an RT structure set.")),
    Values(options.TargetOptions, "label"),
    Button("plan", "Follow the target", "Register, and make its contours, ITV and path.", ("volumes", "target"), True),
    Group(
        "More results",
        Button("mid_position", "Mid-position", "Put all tissue at its mean position.", ("volumes",)),
        Button("combine_frames", "Average and MIP", "Combine the volumes as they lie.", ("volumes",)),
        folded=False,
    ),
    _REGISTRATION,
    _EXPORT,
)

_PET: Controls = (
    Note("Correct PET frames for breathing, by navigator slices from the same time."),
    _sample("pet", "volumes, navigator slices and PET frames"),
    _series("pet", "PET frames", "Short PET frames, whose times are their starts."),
    _VOLUMES,
    _MODEL,
    _SLICES,
    Button(
        "correct_pet",
        "Correct PET",
        "Track if need be, bring each frame back to the reference, and average.",
        ("pet", "volumes|model", "slices|track"),
        True,
    ),
    Group(
        "Gated PET",
        Note("Correct gates by the motion of the Volumes above: a 4D-CT or 4D-MRI."),
        _sample("gates", "a 4D-CT and PET gates"),
        _series("gates", "Gates", "The PET's respiratory gates, in order."),
        Values(GatedPetOptions),
        Button(
            "correct_gates",
            "Correct gates",
            "Register if need be, place each gate in the breath, bring it back to the reference, and average.",
            ("gates", "volumes"),
            True,
        ),
        folded=False,
    ),
    Group(
        "Results",
        Selector(
            "corrected_pet",
            "Corrected",
            _VOLUME,
            "The corrected PET.",
            buttons=(Button("export_pet", "DICOM", "Write it with the source PET's SUV.", ("corrected_pet",)),),
        ),
        _TRACK,
        Selector("attenuation", "Attenuation", _VOLUME, "An attenuation map of the reference state."),
        Button(
            "move_attenuation", "Move it to each frame", "Make a map for each frame.", ("attenuation", "pet", "track")
        ),
        folded=False,
    ),
    Group("Timing", Values(options.PetOptions)),
    _REGISTRATION,
    _EXPORT,
)

_VALIDATION: Controls = (
    Note("Measure how accurate the model is, on frames that it has not learned from."),
    _sample("validation", "volumes"),
    _VOLUMES,
    Button(
        "validate", "Validate", "Leave each frame out in turn, and compare the four techniques.", ("volumes",), True
    ),
    Group(
        "Check the registration on the lungs",
        Values(_PanelOptions, "frame"),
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
        Values(_PanelOptions, "registered"),
        Holder("editor_place"),
        folded=False,
    ),
    Group(
        "Leave-one-out test",
        Values(options.ValidateOptions),
        *_TRACE,
        Selector(
            "landmarks",
            "Landmarks",
            _ours("vtkMRMLTableNode", "Landmarks"),
            "The same landmarks in every frame.",
            buttons=(Button("load_landmarks", "Files", "Load a CSV or markups file for each frame."),),
        ),
        Values(options.LandmarkOptions),
        Values(_PanelOptions, "reports"),
    ),
    _REGISTRATION,
)

_BELT: Controls = (
    Note("Learn from volumes and their trace, and follow a later trace."),
    _sample("belt", "volumes, a lesion and two traces"),
    _VOLUMES,
    replace(_TRACE[0], tip="A belt's or a marker's signal during the volumes.", none="None"),
    _TRACE[1],
    _MODEL,
    Selector(
        "later_trace",
        "Later trace",
        _ours("vtkMRMLTableNode", "Trace"),
        "The signal to follow, in any unit.",
        buttons=(Button("load_later_trace", "File", "Load a .vxp, CSV or DICOM breathing trace."),),
    ),
    *_target("Whole body"),
    Button(
        "track_trace",
        "Track",
        "Build a model if need be, calibrate the later trace, and play.",
        ("volumes|model", "trace|model", "later_trace"),
        True,
    ),
    Group(
        "Results",
        _TRACK,
        Buttons(
            Button("export_track", "Make transforms", "Make a sequence with a transform for each row.", ("track",)),
            Button("report_track", "Report...", "Write the path, the alarms and the calibration.", ("track",)),
        ),
        folded=False,
    ),
    Group(
        "Calibration",
        _series("calibration", "Images", "A few slices or volumes from during the later trace, which give its gain."),
        Values(_PanelOptions, "later_offset"),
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
    _REGISTRATION,
)

_FITTING: Controls = (
    Note("Fit a volume and its motion straight to unsorted slices."),
    _sample("slices", "sagittal slices"),
    _series("images", "Images", "Slices or slabs of any orientations, over many breaths."),
    Button("fit_model", "Fit model", "Reconstruct the volume, and chart the breathing.", ("images",), True),
    Group(
        "Results",
        replace(_MODEL, none="Fit when needed"),
        Button("report_fit", "Report...", "Write predicted slices, the weights and the misfit.", ("images",)),
        Values(options.SortOptions, "phases"),
        Button("show_mean_breath", "Mean breath", "Make its phases, and play them.", ("images|model",)),
        Values(_PanelOptions, "first_frame", "frame_count"),
        Button("show_breath", "These moments", "Make the volume at each of these frames.", ("images|model",)),
        folded=False,
    ),
    Group(
        "Surrogate",
        *_TRACE,
        Selector(
            "signals",
            "Signals",
            _ours("vtkMRMLTableNode", "Signals"),
            "In place of a trace: a row for each frame, and a column for each signal.",
            buttons=(Button("load_signals", "File", "Load a table of signals."),),
        ),
    ),
    Group("Model", Values(options.ModelOptions)),
    _EXPORT,
)

_LOADING = Group("Loading", Values(options.ReadOptions, "frame_time", "time_axis"))

TASKS: dict[str, tuple[str, Controls]] = {
    "tracking": ("Tracking", (*_TRACKING, _LOADING)),
    "synthesis": ("Synthetic 4D", (*_SYNTHESIS, _LOADING)),
    "planning": ("Planning", (*_PLANNING, _LOADING)),
    "pet": ("PET", (*_PET, _LOADING)),
    "validation": ("Validation", (*_VALIDATION, _LOADING)),
    "belt": ("Belt", (*_BELT, _LOADING)),
    "slices": ("Slices", (*_FITTING, _LOADING)),
}
