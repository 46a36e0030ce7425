"""How long a new process takes: to show its help, to compile, and to reach a first result."""

import tempfile
from pathlib import Path

import numpy as np
from common import SEED, command
from support import SMALL

import RespMotionModelLib as rmm


def measure():
    phantom = rmm.Phantom(SMALL, seed=SEED)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rmm.write_series(phantom.series([0, 1, 2]), folder / "scan.nii")
        rmm.write_series(phantom.series([5, 6], grid=phantom.plane()), folder / "slices.nii")
        lines = {
            "build, from three small frames": ["build", folder / "scan.nii", "-o", folder / "model.npz"],
            "track two slices": ["track", folder / "model.npz", folder / "slices.nii", "-o", folder / "track.csv"],
            "register two small frames": [
                "register",
                folder / "scan.nii",
                "--frames",
                "::2",
                "-o",
                folder / "motion.npz",
            ],
            "demo": ["demo", "-o", folder / "demo"],
        }
        yield "--help", f"{np.median([command('--help')[0] for _ in range(5)]):.2f} s"
        for title, line in lines.items():
            first, *later = (command(*line, "--force", NUMBA_CACHE_DIR=str(folder / "cache"))[0] for _ in range(4))
            yield title, f"{np.median(later):.2f} s; the first time, with what is not yet compiled, {first:.1f} s"
        yield "The demo's animation", f"{(folder / 'demo' / 'demo.gif').stat().st_size / 1e6:.1f} MB"
