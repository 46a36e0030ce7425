"""`respmotion plan`: its time and memory on ten phases of 512x512x150, and its ITV against the truth.

`plan:speed`, `plan:phantom` and `plan:real` each run one part.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import OUTPUT, SEED, command
from real_planning import shift, true_itv, write_real_export
from support import DATA, array, centred_grid, distances

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom.export import write_planning_export

PHANTOM = rmm.Phantom(breathing=rmm.Breathing("regular"), seed=SEED)


def by_plastimatch(out):
    line = (
        "plastimatch",
        "convert",
        "--input",
        out / "itv.dcm",
        "--fixed",
        out / "itv.nrrd",
        "--output-prefix",
        out / "p",
    )
    subprocess.run(line, check=True, capture_output=True)
    return rmm.read_image(next((out / "p").iterdir()))


def against(truth, out):
    theirs = by_plastimatch(out)
    covers, more = array(theirs)[truth].mean(), array(theirs).sum() / truth.sum() - 1
    return f"covers {covers:.1%} with {more:+.1%}, Dice {rmm.dice(theirs, rmm.read_image(out / 'itv.nrrd')):.3f}"


def speed(folder):
    if not (export := OUTPUT / "plan").exists():
        print(f"Drawing the inputs in {export}", file=sys.stderr)
        write_planning_export(
            export, PHANTOM, grid=centred_grid((512, 512, 150), (0.977, 0.977, 2.5), centre=(0, 0, -20))
        )
    figures = command("plan", export, "--label", "GTV", "-o", folder / "speed")
    yield "Ten phases of 512x512x150, DICOM to DICOM (target 40 s, 3 GB)", "{:.1f} s, {:.2f} GB".format(*figures)


def phantom(folder):
    for size, spacing in (((128, 128, 50), (1, 1, 2)), ((128, 128, 40), (1, 1, 2.5)), ((100, 100, 34), (1.4, 1.4, 3))):
        grid = centred_grid(size, spacing, centre=(-68, 4, -30))
        times = np.linspace(0, PHANTOM.breathing.period, 41)
        truth = np.any([array(PHANTOM.mask("lesion", time, grid=grid)) for time in times], axis=0)
        for drawn_on in (0, 5):
            out = folder / f"{spacing[2]}-{drawn_on}"
            write_planning_export(out / "export", PHANTOM, grid=grid, drawn_on=drawn_on)
            rmm.plan(out / "export", out / "plan")
            yield f"Phantom, {spacing} mm, drawn on {drawn_on} (target 98%, +15%, 0.97)", against(truth, out / "plan")


def real(folder):
    if not DATA.is_dir():
        return
    export = write_real_export(DATA, folder / "export")
    for name in ("Tumor_c40", "LN_c40"):
        result = rmm.plan(export, folder / name, label=name)
        mask = rmm.read_labels(export / "RS.dcm", label=name)[name]
        points = rmm.Grid.of(mask).points()[array(mask) > 0]
        path = [np.mean(points + shift(points, phase / 10), axis=0) for phase in range(10)]
        error = distances(result.target.trajectory.positions, path).max()
        found = against(true_itv(DATA, name, rmm.Grid.of(result.mid_position)), folder / name)
        yield f"Real CT under a known field, {name}", f"{found}, path within {error:.2f} mm"


def measure(only=None):
    for part in (speed, phantom, real):
        if only in (None, part.__name__):
            with tempfile.TemporaryDirectory() as folder:
                yield from part(Path(folder))
