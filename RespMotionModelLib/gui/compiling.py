"""Compiling the kernels in other processes from the moment the module opens, while the user is still reading."""

import importlib.util
import subprocess

from ..jobs.compiling import compile_elsewhere

_SHARES = (("registration",), ("phantom", "solver", "tracking"))  # the samples need the phantom first

_processes: list[subprocess.Popen[bytes]] = []


def start_compiling() -> None:
    """Start, if numba is there and this has not been done. Each process ends when Slicer does."""
    if not _processes and importlib.util.find_spec("numba") is not None:
        _processes.extend(compile_elsewhere(*parts) for parts in _SHARES)


def is_compiling() -> bool:
    return any(process.poll() is None for process in _processes)
