"""The commands and their options. It imports nothing heavy, so that `--help` is instant."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from .. import __version__
from .options import (
    LPS,
    PLANES,
    SERIES,
    add_command,
    add_registration_options,
    add_series_options,
    add_trace_options,
    add_tracker_options,
)


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "respmotion",
        description="Learn how a patient breathes, and recover the 3-D motion from one slice. For research use only.",
        epilog="Example: respmotion demo -o demo-output",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add in (
        _demo,
        _info,
        _register,
        _build,
        _track,
        _validate,
        _sort,
        _synthesize,
        _correct,
        _export,
        _live,
        _batch,
    ):
        add(commands)
    return parser


def _demo(commands: Any) -> None:
    summary = "Model a breathing phantom, track unseen breaths, and show the errors."
    output = "for the picture, the animation and the sample data (default: demo-output)"
    command = add_command(
        commands, "demo.demo", summary, "-o demo-output", output, folder=True, default=Path("demo-output")
    )
    command.add_argument(
        "--size", type=int, nargs=3, default=(150, 49, 166), metavar="N", help="voxels (the paper's: 300 49 333)"
    )
    command.add_argument("--frames", type=int, default=30, metavar="N", help="volumes to learn from (default: 30)")
    command.add_argument("--seed", type=int, default=0, help="another patient")


def _info(commands: Any) -> None:
    summary = "Say what a series, a motion file or a model holds."
    command = add_command(
        commands, "modelling.info", summary, "scan.nii.gz", "also write the figures as JSON", default=None
    )
    add_series_options(command, meaning=f"{SERIES}; or a motion or model file")


def _register(commands: Any) -> None:
    summary = "Find how every point moves over a series."
    command = add_command(commands, "modelling.register", summary, "scan.nii.gz -o motion.npz", "the motion file")
    add_series_options(command)
    add_registration_options(command)


def _build(commands: Any) -> None:
    summary = "Build a motion model from a series or a motion file."
    command = add_command(
        commands, "modelling.build", summary, "scan.nii.gz --frames 0:80 -o model.npz", "the model file"
    )
    add_series_options(command, meaning=f"{SERIES}; or a motion file")
    add_registration_options(command)
    command.add_argument(
        "--modes", type=int, metavar="N", help="how many modes to use (default: chosen from the variance)"
    )
    command.add_argument(
        "--update", type=Path, metavar="MODEL", help="add the volumes to this model, and register only them"
    )


def _track(commands: Any) -> None:
    summary = "Recover the 3-D motion from each navigator slice."
    command = add_command(
        commands, "modelling.track", summary, "model.npz cine.nii.gz -o track.csv", "a CSV table, with a row a slice"
    )
    add_tracker_options(command)
    add_series_options(command, "slices", "the navigator slices, in any form that a series can have")
    command.add_argument("--slice", type=int, metavar="K", help="use only this plane of each frame, counted from 0")


def _validate(commands: Any) -> None:
    summary = "Test the model by leaving each frame out, and write a report."
    command = add_command(
        commands, "checking.validate", summary, "scan.nii.gz -o validation", "for the HTML and CSV files", folder=True
    )
    add_series_options(command)
    add_registration_options(command)
    add_trace_options(command)
    techniques = ("cycle-surrogate", "cycle-image", "pca-surrogate", "pca-image")
    command.add_argument(
        "--techniques", nargs="+", choices=techniques, default=techniques, help="which to compare (default: all)"
    )
    command.add_argument(
        "--landmarks", type=Path, nargs="+", metavar="FILE", help="a CSV or markups file for each frame"
    )
    command.add_argument("--plane", choices=PLANES, help="the navigator's orientation (default: coronal)")
    command.add_argument("--modes", type=int, metavar="N", help="modes for image-driven PCA")
    command.add_argument(
        "--lung-masks", type=Path, metavar="SERIES", help="a mask for each frame, in place of the automatic ones"
    )


def _sort(commands: Any) -> None:
    summary = "Sort multi-slice cine into the phases of one breath."
    command = add_command(
        commands, "sorting.sort", summary, "slices/ -o sorted", "for the phases, signal and peaks", folder=True
    )
    add_series_options(command, "slices", "a folder of single slices, in the order of acquisition or with times")
    command.add_argument("--phases", type=int, default=10, metavar="N", help="how many (default: 10)")
    command.add_argument(
        "--surrogate", choices=("image", "area"), default="image", help="the breathing signal (default: image)"
    )
    add_trace_options(command)
    command.add_argument(
        "--bins", choices=("phase", "amplitude"), default="phase", help="equal steps of what (default: phase)"
    )
    command.add_argument("--peaks", type=Path, metavar="FILE", help="a corrected peaks.csv from an earlier run")
    command.add_argument(
        "--drop", type=int, default=2, metavar="N", help="frames to leave out at each position (default: 2)"
    )


def _synthesize(commands: Any) -> None:
    summary = "Turn sorted phases with artefacts into clean synthetic ones."
    command = add_command(
        commands,
        "synthesising.synthesize",
        summary,
        "phases.seq.nrrd -o synthetic",
        "for the phases, motion and report",
        folder=True,
    )
    add_series_options(command, "phases")
    add_registration_options(command)
    command.add_argument(
        "--method", choices=("slabs", "polynomial"), default="slabs", help="'polynomial' is the published one"
    )
    command.add_argument("--plane", choices=PLANES, help="how the slices were acquired (default: the thickest axis)")
    command.add_argument("--modes", type=int, metavar="N", help="modes to keep (default: 3)")
    command.add_argument("--harmonics", type=int, metavar="N", help="slabs: harmonics of the cycle")
    command.add_argument("--degree", type=int, metavar="N", help="polynomial: over the phases (default: 4)")
    command.add_argument("--spatial-degree", type=int, metavar="N", help="polynomial: along image lines (default: 4)")
    command.add_argument(
        "--temporal-weight", type=float, metavar="W", help="polynomial: of the fit over phases (default: 0.8)"
    )
    command.add_argument("--phases", type=int, metavar="N", help="how many to write (default: as acquired)")
    command.add_argument(
        "--image", type=Path, metavar="FILE", help="another scan of the reference state, to move instead"
    )
    command.add_argument("--jacobian", action="store_true", help="darken tissue as it expands")
    command.add_argument(
        "--target", type=float, nargs=3, metavar=LPS, help="a point of the reference, whose trajectories to report"
    )
    command.add_argument("--cine", type=Path, metavar="SERIES", help="a cine through the target, to compare with")


def _correct(commands: Any) -> None:
    summary = "Correct PET frames for the motion that was tracked while they were acquired."
    command = add_command(
        commands, "correcting.correct", summary, "pet.nii.gz model.npz track.csv -o pet", "for the images", folder=True
    )
    add_series_options(command, "pet", "the PET frames, whose times are their starts")
    command.add_argument("model", metavar="MODEL", type=Path, help="a file from 'respmotion build'")
    command.add_argument("track", metavar="TRACK", type=Path, help="a table from 'respmotion track'")
    command.add_argument(
        "--offset", type=float, default=0.0, metavar="S", help="seconds from the PET's clock to the navigator's"
    )
    command.add_argument(
        "--durations",
        type=float,
        nargs="+",
        metavar="S",
        help="one for all frames, or one each (default: until the next)",
    )
    command.add_argument(
        "--attenuation", type=Path, metavar="FILE", help="an attenuation map of the reference, to move to each frame"
    )


def _export(commands: Any) -> None:
    summary = "Write fields, images and planning results for other programs."
    command = add_command(
        commands,
        "exporting.export",
        summary,
        "itv 4dct/ --reference 5 --labels gtv.nrrd -o plan",
        "for the files",
        folder=True,
    )
    kinds = (
        "fields",
        "sequence",
        "dicom",
        "registration",
        "contours",
        "trajectory",
        "itv",
        "mid-position",
        "average",
        "mip",
    )
    command.add_argument("what", choices=kinds, metavar="WHAT", help=", ".join(kinds))
    add_series_options(command, meaning=f"{SERIES}; or a motion file")
    add_registration_options(command)
    command.add_argument(
        "--labels", type=Path, metavar="FILE", help="a label image of the reference: for contours, trajectory, itv"
    )
    command.add_argument("--target", type=float, nargs=3, metavar=LPS, help="a point of the reference: for trajectory")
    command.add_argument(
        "--maps", choices=("reference-to-frame", "frame-to-reference"), default="reference-to-frame", help="for fields"
    )
    command.add_argument(
        "--grid", type=Path, metavar="SERIES", help="write fields on this image's grid, such as the PET's"
    )
    command.add_argument(
        "--like", type=Path, metavar="DICOM", help="the source images, whose study dicom and registration join"
    )
    command.add_argument("--format", choices=("nii.gz", "nii", "nrrd"), default="nii.gz", help="of images and fields")


def _live(commands: Any) -> None:
    summary = "Track slices as they arrive over OpenIGTLink, and send back the target's position."
    command = add_command(
        commands,
        "streaming.live",
        summary,
        "model.npz --replay cine.nii.gz -o run.csv",
        "a CSV record of the run",
        default=None,
    )
    add_tracker_options(command, "?")
    command.add_argument(
        "--host", default="127.0.0.1", help="default: this machine only. The protocol has no authentication"
    )
    command.add_argument("--port", type=int, default=18944, help="default: 18944")
    command.add_argument(
        "--predict", type=float, default=0.0, metavar="MS", help="also send the position this far ahead, up to 500"
    )
    command.add_argument(
        "--stale", type=float, default=1.0, metavar="S", help="say so after this long without a slice (default: 1)"
    )
    command.add_argument(
        "--replay",
        type=Path,
        metavar="SERIES",
        help="send these slices at their own rate; without MODEL, to a running server",
    )


def _batch(commands: Any) -> None:
    summary = "Run one job for each subject, resuming where it stopped."
    command = add_command(
        commands,
        "cohorts.batch",
        summary,
        "build subjects/ --options='--modes 5' -o results",
        "for a folder a subject, and the summary",
        folder=True,
    )
    command.add_argument(
        "job", choices=("register", "build", "validate", "sort", "synthesize"), help="the command to run"
    )
    command.add_argument(
        "subjects", type=Path, help="a folder of subjects, or a table with the columns subject, input and options"
    )
    command.add_argument("--options", default="", metavar="TEXT", help="options for every subject's job")
    command.add_argument("--scheduler", metavar="ADDRESS", help="run on this dask.distributed scheduler")
