"""Filling the kernels' cache from another process, since numba compiles on one core only."""

import subprocess
import sys
from pathlib import Path


def compile_elsewhere(*parts: str) -> subprocess.Popen[bytes]:
    """Start these parts of `warm_up`, in this order. The process ends with them, or when this one does."""
    return subprocess.Popen(
        [sys.executable, "-m", "RespMotionModelLib.jobs.warm_up", *parts],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,  # what fails there is compiled by the job that needs it
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
