"""The controls that several tabs have. Controls of one name show one setting."""

from dataclasses import dataclass

from ... import options
from ...options.declaring import Options, option
from ..controls import Button, Buttons, Control, Group, Nodes, Selector, Values

Controls = tuple[Control, ...]


@dataclass(frozen=True)
class PanelOptions(Options):
    mode: int = option(1, "The mode that the Weight slider moves", within=(1, options.MOST_MODES))
    frame: int = option(2, "The frame whose lungs are compared with the reference's")
    registered: bool = option(True, "Carry the reference's segments to the frame before comparing")
    reports: bool = option(False, "Also write an HTML report, and ask where")
    first_frame: int = option(0, "The frame at whose moment the volumes begin, counted from 0")
    frame_count: int = option(15, "How many frames' volumes to make", within=(1, 1000))
    later_offset: float | None = option(
        None, "What to add to the later trace's times to get the images'", unit="s", automatic="asked for if needed"
    )


def ours(class_name: str, kind: str) -> Nodes:
    return Nodes((class_name,), ("RespMotionModel.Kind", kind))


_SERIES = Nodes(("vtkMRMLSequenceNode",), ("DataNodeClassName", "vtkMRMLScalarVolumeNode"))
MOTION_NODES = ours("vtkMRMLSequenceNode", "Motion")
VOLUME_NODES = Nodes(("vtkMRMLScalarVolumeNode",))
_REGIONS = ("vtkMRMLMarkupsROINode", "vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")


def series_selector(name: str, label: str, tip: str) -> Selector:
    file = Button(f"load_file:{name}", "File", "Load a 4-D NIfTI, NRRD, MetaImage or DICOM file.")
    folder = Button(f"load_folder:{name}", "Folder", "Load a folder of DICOM files, or of one file for each frame.")
    return Selector(name, label, _SERIES, tip, buttons=(file, folder))


def sample_button(name: str, what: str) -> Button:
    return Button(f"load_sample:{name}", "Load sample", f"Make {what} of a breathing phantom, and choose them below.")


def target_controls(none: str, *buttons: Button) -> Controls:
    nodes, tip = Nodes(("vtkMRMLMarkupsFiducialNode", *_REGIONS)), "A point, a box or a segment to follow."
    place = Button("place_target", "Place", "Click a new point into a view.", ("volumes|model",))
    return Selector("target", "Target", nodes, tip, none, (place, *buttons)), Values(options.TargetOptions, "drawn_on")


VOLUMES = series_selector("volumes", "Volumes", "Volumes from all through the breathing, to learn the motion from.")
SLICES = series_selector("slices", "Slices", "Navigator slices: a 2-D cine, or a few planes.")
MODEL = Selector(
    "model",
    "Model",
    ours("vtkMRMLTextNode", "Model"),
    "The motion model in use.",
    "Build from the volumes",
    (
        Button("open_model", "Open", "Load a model file."),
        Button("save_model", "Save", "Save the model for Python and the command line.", ("model",)),
    ),
)
TRACK = Selector(
    "track",
    "Track",
    ours("vtkMRMLTableNode", "Track"),
    "The weights, expected error and alarm of each slice.",
    "Not tracked yet",
    (
        Button("show_track", "Play", "Show this track in the views.", ("track",)),
        Button("save_track", "Save", "Write it as a CSV file.", ("track",)),
    ),
)
TRACE = (
    Selector(
        "trace",
        "Trace",
        ours("vtkMRMLTableNode", "Trace"),
        "A belt's or a marker's breathing signal.",
        "None: use the images",
        (
            Button("load_trace", "File", "Load a .vxp, CSV or DICOM breathing trace."),
            Button("load_trace_folder", "Folder", "Load the respiratory waveform of a DICOM folder."),
        ),
    ),
    Values(options.TraceOptions),
)
REGISTRATION = Group(
    "Registration",
    Selector("motion", "Motion", MOTION_NODES, "The transform of each volume.", "Register when needed"),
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
    Values(PanelOptions, "reports"),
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
EXPORT = Group(
    "Export",
    Selector("exported", "Sequence", Nodes(("vtkMRMLSequenceNode",)), "Volumes, or a motion, to write as DICOM."),
    Button("export_dicom", "Export DICOM...", "Write it into the source images' study.", ("exported",)),
    Selector("field_grid", "Field grid", VOLUME_NODES, "Write fields on this volume's grid.", "The reference's"),
    Values(options.ExportOptions),
    Button("export_fields", "Export fields...", "Write the motion as ITK displacement fields.", ("motion",)),
)
LOADING = Group("Loading", Values(options.ReadOptions, "frame_time", "time_axis"))
