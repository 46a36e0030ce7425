"""Installing, with consent, the Python packages that Slicer does not bundle."""

import importlib.metadata
import importlib.util
import re
import subprocess
from pathlib import Path

import slicer

from ..errors import Cancelled, RespMotionError


def ensure_installed(requirements: Path, package: str) -> None:
    """Return once `package`, which the requirements file lists, can be imported."""
    if importlib.util.find_spec(package) is not None:
        return
    (wanted,) = (line for line in requirements.read_text().split() if re.split(r"\W", line)[0] == package)
    if not slicer.util.confirmOkCancelDisplay(
        f"RespMotionModel needs the Python package {package}. Download and install it now?"
    ):
        raise Cancelled(f"{package} was not installed.")
    # NumPy is held at Slicer's own version, since other modules are built against it.
    if not _installed(wanted, f"numpy=={importlib.metadata.version('numpy')}"):
        question = (
            f"{package} could not be installed beside Slicer's NumPy. On Intel macOS with Slicer 5.12 it needs an "
            "older NumPy, which other extensions would then use too. Let it change NumPy, and restart Slicer?"
        )
        if not slicer.util.confirmYesNoDisplay(question):
            raise Cancelled(f"{package} was not installed.")
        if not _installed(wanted):
            raise RespMotionError(f"{package} could not be installed. Check the network, and see Slicer's log.")
        slicer.util.restart()
        raise Cancelled("Slicer must restart first.")
    importlib.invalidate_caches()


def _installed(*requirements: str) -> bool:
    try:
        slicer.util.pip_install(["--only-binary=:all:", *requirements])
    except subprocess.CalledProcessError:
        return False
    return True
