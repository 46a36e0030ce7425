"""Compiling the kernels in other processes from the moment the module opens, while the user is still reading."""

import importlib.util
import subprocess
import sys
from pathlib import Path

_PARTS = ("registration", "tracking")  # of `jobs.warm_up`, which share few kernels

_processes: list[subprocess.Popen[bytes]] = []


def start_compiling() -> None:
    """Start, if numba is there and this has not been done. Each process ends when Slicer does."""
    if not _processes and importlib.util.find_spec("numba") is not None:
        for part in _PARTS:
            _processes.append(
                subprocess.Popen(
                    [sys.executable, "-m", "RespMotionModelLib.jobs.warm_up", part],
                    cwd=Path(__file__).parents[2],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,  # what fails there is compiled by the job that needs it
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            )


def is_compiling() -> bool:
    return any(process.poll() is None for process in _processes)
