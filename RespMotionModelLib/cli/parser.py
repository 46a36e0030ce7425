"""The commands and their arguments. It imports nothing heavy, so that `--help` is instant."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

from .. import __version__, options
from ..options.pet import GatedPetOptions
from ..options.planning import PlanOptions
from ..options.surrogate import CalibrationOptions, SurrogateOptions
from .arguments import add_options

_SERIES = "a 4-D NIfTI, .seq.nrrd or MetaImage file, or a folder of volumes or DICOM"
_MODEL = "a file from 'respmotion build'"
_LPS = ("L", "P", "S")
_EXPORTS = "fields sequence dicom registration contours trajectory itv mid-position average mip"


class _Command(ArgumentParser):
    """A command's parser, with the groups of arguments that several share."""

    def writes(self, kind: str, meaning: str, **details: Any) -> None:
        self.set_defaults(writes_folder=kind == "FOLDER")
        required = "default" not in details
        self.add_argument("-o", "--output", type=Path, required=required, metavar=kind, help=meaning, **details)
        self.add_argument("--force", action="store_true", help="overwrite the output if it exists")
        self.add_argument("--json", action="store_true", help="print the figures as JSON")

    def path(self, name: str, kind: str, meaning: str, **details: Any) -> None:
        self.add_argument(name, type=Path, metavar=kind, help=meaning, **details)

    def series(self, name: str = "INPUT", meaning: str = _SERIES) -> None:
        self.path("input", name, meaning)
        self.reading()

    def reading(self) -> None:
        self.add_argument("--frames", type=_frame_range, metavar="START:STOP", help="use only these, counted from 0")
        add_options(self, options.ReadOptions)

    def motion(self, name: str = "INPUT", meaning: str = _SERIES) -> None:
        self.series(name, meaning)
        self.path("--mask", "FILE", "match only within this label image or .seg.nrrd of the reference")
        self.add_argument(
            "--mask-label", metavar="NAME", help="the name or value of one label of --mask (default: all)"
        )
        self.add_argument("--roi", type=float, nargs=6, metavar=_LPS * 2, help="match only within this box, in mm")
        self.path("--fields", "FOLDER", "fields or DICOM registrations to use, in place of registering")
        add_options(self, options.RegisterOptions, options.ImportOptions)

    def target(self, purpose: str) -> None:
        self.add_argument("--target", type=float, nargs=3, metavar=_LPS, help=f"a point {purpose}, in mm")
        self.path("--labels", "FILE", "a label image, .seg.nrrd or RTSTRUCT, in place of that point")

    def label(self, files: str) -> None:
        self.add_argument("--label", metavar="NAME", help=f"the name or value of one label of {files} (default: all)")

    def landmarks(self) -> None:
        self.path("--landmarks", "FILE", "a CSV or markups file for each frame", nargs="+")
        add_options(self, options.LandmarkOptions)

    def trace(self, more: str = "", **details: Any) -> None:
        meaning = "a breathing trace (.vxp, CSV, or a DICOM file or folder) to use as the surrogate"
        self.path("--trace", "FILE", meaning + more, **details)
        add_options(self, options.TraceOptions)


def _frame_range(text: str) -> slice:
    parts = text.split(":")
    whole = all(part.removeprefix("-").isdecimal() or not part for part in parts)
    if len(parts) not in (2, 3) or not whole or parts[2:] == ["0"]:
        raise ArgumentTypeError(f"expected START:STOP or START:STOP:STEP, such as 0:80, and found '{text}'")
    return slice(*(int(part) if part else None for part in parts))


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "respmotion",
        description="Learn how a patient breathes, and recover the 3-D motion from one slice. For research use only.",
        epilog="Example: respmotion demo -o demo-output",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", parser_class=_Command)
    for declare, module, summary, example in _COMMANDS:
        name = declare.__name__.lstrip("_")
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example:\n  respmotion {name} {example}",
            formatter_class=RawDescriptionHelpFormatter,
        )
        command.set_defaults(handler=f"{module}.{name}")
        declare(command)
    return parser


def _demo(command: _Command) -> None:
    command.writes("FOLDER", "for the pictures and the sample data (default: demo-output)", default=Path("demo-output"))
    command.add_argument(
        "--size", type=int, nargs=3, default=(150, 49, 166), metavar="N", help="voxels (the paper's: 300 49 333)"
    )
    command.add_argument("--frames", type=int, default=12, metavar="N", help="volumes to learn from (default: 12)")
    command.add_argument("--seed", type=int, default=0, help="another patient")


def _info(command: _Command) -> None:
    command.writes("FILE", "also write the figures as JSON", default=None)
    command.series(meaning=f"{_SERIES}; or a motion or model file")
    command.target("of a model's reference, to place the navigator for")
    add_options(command, options.PlaneOptions)


def _register(command: _Command) -> None:
    command.writes("FILE", "the motion file")
    command.motion()
    command.label("--mask")


def _build(command: _Command) -> None:
    command.writes("FILE", "the model file")
    command.motion(meaning=f"{_SERIES}; a folder of unsorted slices; or a motion file")
    command.label("--mask")
    command.path("--update", "MODEL", "add the volumes to this model, and register only them")
    command.trace("; with unsorted slices, give it once for each trace", action="append")
    add_options(command, options.ModelOptions, SurrogateOptions)
    slices = command.add_argument_group("with unsorted slices")
    for name, meaning in {
        "--signals": "a table with a row for each frame and a column for each surrogate signal",
        "--report": "also write an HTML page: the reconstruction, predicted slices, the weights and the misfit",
        "--phases-to": "also write the phases of the mean breath, as .seq.nrrd or NIfTI",
        "--volumes-to": "also write the volume at each frame's moment, likewise",
    }.items():
        slices.add_argument(name, type=Path, metavar="FILE", help=meaning)
    slices.add_argument("--phases", type=int, metavar="N", help=f"how many (default: {options.SortOptions.phases})")
    slices.add_argument(
        "--volumes-of", type=_frame_range, metavar="START:STOP", help="only these frames' volumes, such as one breath's"
    )


def _track(command: _Command) -> None:
    command.writes("FILE", "a CSV table, with a row a slice")
    command.path("model", "MODEL", _MODEL)
    command.series("INPUT", "navigator slices in any form of a series; or a trace, for a model built with --trace")
    command.target("to favour and follow")
    command.path("--report", "FILE", "also write an HTML page: the path, the alarms, the gate and an animation")
    command.path("--outlines", "FILE", "also write the target in each slice, as a series of label images")
    command.path("--calibrate-on", "SERIES", "a few slices or volumes from during the trace, to calibrate it on")
    add_options(command, options.TrackOptions, options.TraceOptions, CalibrationOptions)


def _validate(command: _Command) -> None:
    command.writes("FOLDER", "for the HTML and CSV files")
    command.motion()
    command.trace()
    command.landmarks()
    command.path("--lung-masks", "SERIES", "a mask for each frame, in place of the automatic ones")
    command.label("--lung-masks, or else of --mask")
    add_options(command, options.ValidateOptions)


def _review(command: _Command) -> None:
    command.writes("FOLDER", "for the HTML and CSV files")
    command.motion()
    command.landmarks()
    command.path("--masks", "SERIES", "a mask of one structure for each frame")
    command.label("--masks, or else of --mask")
    command.add_argument("--target", type=float, nargs=3, metavar=_LPS, help="a point to show overlays at, in mm")


def _lungs(command: _Command) -> None:
    command.writes("FOLDER", "for the masks and their volumes")
    command.series(meaning=f"one volume, or {_SERIES}")


def _compare(command: _Command) -> None:
    command.writes("FILE", "also write the figures as JSON", default=None)
    command.path("first", "FIRST", "a mask; of the reference, with --motion")
    command.path("second", "SECOND", "the mask to compare it with")
    command.label("each file")
    command.add_argument("--second-label", metavar="NAME", help="that of the second file, if it is another")
    command.path("--motion", "FILE", "a motion file, to carry the first mask by")
    command.add_argument("--frame", type=int, metavar="N", help="the frame of that motion which the second is of")


def _sort(command: _Command) -> None:
    command.writes("FOLDER", "for the phases, signal and peaks")
    command.series("SLICES", "a folder of single slices, in the order of acquisition or with times")
    command.trace()
    command.path("--peaks", "FILE", "a corrected peaks.csv from an earlier run")
    add_options(command, options.SortOptions)


def _remodel(command: _Command) -> None:
    command.writes("FILE", "the clean motion file")
    command.motion("PHASES", f"{_SERIES}; or a motion file")
    command.label("--mask")
    add_options(command, options.RemodelOptions)


def _synthesize(command: _Command) -> None:
    command.writes("FOLDER", "for the phases, motion and report")
    command.motion("PHASES", f"{_SERIES}; or unsorted slices, which are fitted unless a --method is named")
    command.path("--image", "FILE", "another scan of the reference state, to move instead")
    command.target("whose trajectories to report")
    command.path("--cine", "SERIES", "a cine through the target, to compare with")
    add_options(command, options.ArtefactOptions)


def _correct(command: _Command) -> None:
    command.writes("FOLDER", "for the images")
    command.series("PET", "the PET's gates, or its frames, whose times are their starts")
    command.path("model", "MOTION|MODEL", f"for gates, a 4D-CT or 4D-MRI or its motion file; for frames, {_MODEL}")
    command.path("track", "TRACK", "for frames, a table from 'respmotion track'", nargs="?")
    command.path("--attenuation", "FILE", "an attenuation map of the reference, to move to each gate or frame")
    add_options(command, options.PetOptions, GatedPetOptions, options.RegisterOptions)


def _plan(command: _Command) -> None:
    command.writes("FOLDER", "for the DICOM files and the report")
    command.path("input", "FOLDER", "a planning system's export: the phases, a structure set, and anything else")
    command.path("--structures", "FILE", "the structure set, if it lies elsewhere or if several have the ROI")
    add_options(command, PlanOptions)


def _export(command: _Command) -> None:
    command.writes("FOLDER", "for the files")
    command.add_argument("what", choices=_EXPORTS.split(), metavar="WHAT", help=_EXPORTS.replace(" ", ", "))
    command.motion(meaning=f"{_SERIES}; or a motion file")
    command.target("whose trajectory to write")
    command.path("--grid", "SERIES", "write fields on this image's grid, such as the PET's")
    command.path("--like", "DICOM", "the source images, whose study dicom and registration join")
    command.add_argument("--format", choices=("nii.gz", "nii", "nrrd"), help="of images and fields (default: nii.gz)")
    add_options(command, options.TargetOptions, options.ExportOptions)


def _live(command: _Command) -> None:
    command.writes("FILE", "a CSV record of the run", default=None)
    command.path("model", "MODEL", _MODEL, nargs="?")
    command.target("to favour and follow")
    command.add_argument(
        "--host", default="127.0.0.1", help="default: this machine only. The protocol has no authentication"
    )
    command.add_argument("--port", type=int, default=18944, help="default: 18944")
    command.path("--replay", "SERIES", "send these slices at their own rate; without MODEL, to a running server")
    command.reading()
    add_options(command, options.LiveOptions)


def _batch(command: _Command) -> None:
    command.writes("FOLDER", "for a folder a subject, and the summary")
    command.add_argument("job", choices=("register", "build", "validate", "sort", "synthesize"), help="what to run")
    command.path("subjects", "SUBJECTS", "a folder of subjects, or a table with the columns subject, input and options")
    command.add_argument("--options", default="", metavar="TEXT", help="options for every subject's job")
    command.add_argument("--scheduler", metavar="ADDRESS", help="run on this dask.distributed scheduler")


# Each command's arguments, the module that has a function of its name, its summary and an example.
_COMMANDS = (
    (_demo, "demo", "Model a breathing phantom, track unseen breaths, and show the errors.", "-o demo-output"),
    (_info, "modelling", "Say what a series, a motion file or a model holds.", "scan.nii.gz"),
    (_register, "modelling", "Find how every point moves over a series.", "scan.nii.gz -o motion.npz"),
    (_build, "modelling", "Build a model from volumes, slices or a motion.", "scan.nii.gz --frames 0:80 -o model.npz"),
    (_track, "tracking", "Recover the 3-D motion from slices or a trace.", "model.npz cine.nii.gz -o track.csv"),
    (_review, "checking", "Check a registration, ours or another tool's, for signing.", "scan.nii.gz -o review"),
    (_validate, "checking", "Test the model by leaving each frame out.", "scan.nii.gz -o validation"),
    (_lungs, "checking", "Outline the lungs in each frame.", "scan.nii.gz -o lungs"),
    (_compare, "checking", "Measure how well two masks agree.", "a.nrrd b.nrrd --motion motion.npz --frame 5"),
    (_sort, "synthesising", "Sort multi-slice cine into the phases of one breath.", "slices/ -o sorted"),
    (_remodel, "synthesising", "Clean the motion of sorted phases.", "phases.seq.nrrd -o motion.npz"),
    (_synthesize, "synthesising", "Turn sorted phases with artefacts into clean ones.", "phases.seq.nrrd -o synthetic"),
    (_plan, "planning", "Make the ITV and mid-position of a 4D-CT, from DICOM to DICOM.", "ct/ --label GTV -o plan"),
    (_correct, "pet", "Correct PET gates by a 4D scan, or PET frames by a track.", "gates/ 4dct/ -o corrected"),
    (_export, "exporting", "Write results for other programs.", "itv ct/ --drawn-on 5 --labels gtv.nii -o itv"),
    (_live, "live", "Track slices that arrive over OpenIGTLink.", "model.npz --replay cine.nii.gz -o run.csv"),
    (_batch, "cohorts", "Run one job for each subject, resumably.", "build subjects/ --options='--modes 5' -o results"),
)  # fmt: skip
