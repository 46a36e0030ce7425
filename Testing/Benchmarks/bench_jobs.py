"""Every job through Python, MRML and the command line. `jobs:SIZE` takes one size, and `jobs:SIZE:JOB,JOB` some jobs.

Python and MRML start from data in memory. A command also starts up, reads, writes and, if it takes frames, registers.
`plan` goes from DICOM to DICOM in all three.
"""

import tempfile
from pathlib import Path

from common import command, timed
from job_inputs import SIZES, Files, Nodes, Objects

import RespMotionModelLib as rmm

MAPS = "reference-to-frame"


def jobs(files, objects, nodes, out):
    """Each job's call in Python, its call in MRML, and its command."""
    motion, logic, volumes = objects.motion, nodes.logic, [files.volumes, "--reference", 0]
    return {
        "read": (
            lambda: rmm.read_series(files.volumes).loaded(),
            lambda: logic.load_series(files.volumes),
            ["info", files.volumes],
        ),
        "register": (
            lambda: rmm.register(objects.volumes),
            lambda: logic.register(nodes.volumes),
            ["register", files.volumes],
        ),
        "build": (lambda: rmm.build_model(motion), lambda: logic.build_model(nodes.motion), ["build", files.motion]),
        "plane": (objects.model.best_plane, lambda: logic.best_plane(nodes.model), ["info", files.model]),
        "track": (
            lambda: objects.model.tracker().track(objects.slices),
            lambda: logic.track(nodes.model, nodes.slices),
            ["track", files.model, files.slices],
        ),
        "lungs": (lambda: rmm.segment_lungs(motion.reference), lambda: logic.segment_lungs(nodes.volumes, 0), None),
        "review": (
            lambda: rmm.review_registration(motion),
            lambda: logic.review_registration(nodes.motion),
            ["review", *volumes],
        ),
        "validate": (lambda: rmm.validate(motion), lambda: logic.validate(nodes.motion), ["validate", *volumes]),
        "correct": (
            lambda: rmm.match_pet(objects.pet, objects.model, objects.track).corrected(),
            lambda: logic.correct_pet(nodes.pet, nodes.track),
            ["correct", files.pet, files.model, files.track],
        ),
        "gates": (
            lambda: rmm.correct_gated_pet(objects.gates, motion),
            lambda: logic.correct_gated_pet(nodes.gates, nodes.motion),
            ["correct", files.gates, files.motion],
        ),
        "belt-model": (
            lambda: rmm.build_surrogate_model(motion, objects.belt),
            lambda: logic.build_surrogate_model(nodes.motion, nodes.belt),
            ["build", files.motion, "--trace", files.belt],
        ),
        "belt-track": (
            lambda: rmm.track(objects.belt_model, objects.belt),
            lambda: logic.track_trace(nodes.belt_model, nodes.belt),
            ["track", files.belt_model, files.belt],
        ),
        "fit": (lambda: rmm.fit_model(objects.sweeps), lambda: logic.fit_model(nodes.sweeps), ["build", files.sweeps]),
        "plan": (
            lambda: rmm.plan(files.export, out / "plan"),
            lambda: logic.plan(files.export, out / "plan"),
            ["plan", files.export],
        ),
        "sort": (lambda: rmm.sort_slices(objects.cine), lambda: logic.sort_slices(nodes.cine), ["sort", files.cine]),
        "remodel": (lambda: rmm.remodel(motion), lambda: logic.remodel(nodes.motion), None),
        "synthesize": (
            lambda: rmm.synthesize(motion),
            lambda: logic.synthesize(nodes.motion),
            ["synthesize", *volumes],
        ),
        "itv": (
            lambda: rmm.itv(motion, objects.lesion),
            lambda: logic.itv(nodes.motion, nodes.lesion),
            ["export", "itv", files.motion, "--labels", files.lesion],
        ),
        "trajectory": (
            lambda: rmm.trajectory(motion, objects.lesion),
            lambda: logic.trajectory(nodes.motion, nodes.lesion),
            ["export", "trajectory", files.motion, "--labels", files.lesion],
        ),
        "mid-position": (
            lambda: rmm.mid_position(motion),
            lambda: logic.mid_position(nodes.motion),
            ["export", "mid-position", *volumes],
        ),
        "mip": (
            lambda: rmm.maximum_image(objects.volumes),
            lambda: logic.combine_frames(nodes.volumes, "mip"),
            ["export", "mip", files.volumes],
        ),
        "fields": (
            lambda: rmm.write_fields(motion, out / "fields", maps=MAPS),
            lambda: logic.export_fields(nodes.motion, out / "fields", maps=MAPS),
            ["export", "fields", files.motion],
        ),
    }


def measure(only_size=None, only_jobs=None):
    for size in [only_size] if only_size else SIZES:
        files = Files(size)
        objects = Objects(files)
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder)
            for name, (python, mrml, arguments) in jobs(files, objects, Nodes(objects), out).items():
                if only_jobs and name not in only_jobs.split(","):
                    continue
                if size == "small":
                    python()  # so that no import is timed
                figures = f"Python {timed(python)[1]:6.2f} s, MRML {timed(mrml)[1]:6.2f} s"
                if arguments:
                    figures += ", command {:6.2f} s, {:.2f} GB".format(
                        *command(*arguments, "-o", out / name, "--force")
                    )
                yield f"{size}: {name}", figures
