"""What the benchmarks share."""

import functools
import os
import subprocess
import sys
import time

import numpy as np
from support import ROOT, Case

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom import PAPER_SIZE

SEED = int(os.environ.get("RESPMOTION_SEED", "41"))
"""A patient that the registration and the tracker were not tuned on."""

OUTPUT = ROOT / "build" / "benchmarks"
PATTERNS = ("normal", "fast", "deep")


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def fastest(function, *arguments):
    """The seconds of the fastest of five calls."""
    return min(timed(function, *arguments)[1] for _ in range(5))


def paper_phantom(patterns=PATTERNS, duration=94.5, breaths=SEED):
    return rmm.Phantom(PAPER_SIZE, breathing=rmm.Breathing(patterns, duration=duration, seed=breaths), seed=SEED)


@functools.cache
def paper_case():
    """The paper's acquisition: 35 volumes each of normal, fast and deep breathing."""
    return Case(paper_phantom(), 0.9 * np.arange(105))


# A child inherits its parent's peak memory, so a small process in between does the measuring.
_MEASURED = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


def command(*arguments, **environment):
    """Run `respmotion` in a new process. Returns its seconds and its peak memory in GB."""
    line = [sys.executable, "-c", _MEASURED, sys.executable, "-m", "RespMotionModelLib.cli", *map(str, arguments)]
    as_installed = {"PYTHONDONTWRITEBYTECODE": ""}
    peak, seconds = timed(subprocess.check_output, line, cwd=ROOT, env=os.environ | as_installed | environment)
    return seconds, int(peak) / 1e9
