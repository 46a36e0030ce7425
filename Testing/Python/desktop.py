"""Running a script in the desktop Slicer that `SLICER_EXECUTABLE` names. That needs a display, and numba."""

import os
import subprocess
import tempfile
from pathlib import Path

from support import ROOT

EXECUTABLE = os.environ.get("SLICER_EXECUTABLE")

# The script starts once Slicer's own start is over, and its result becomes the exit status.
_STARTER = """
import runpy, sys, traceback, qt, slicer

def start():
    sys.path[:0] = {paths!r}
    slicer.util.mainWindow().setGeometry(0, 0, 1600, 1000)
    slicer.util.setPythonConsoleVisible(False)
    try:
        status = runpy.run_path({script!r})["main"](*{arguments!r})
    except BaseException:
        traceback.print_exc()
        status = 1
    slicer.util.exit(int(status or 0))

qt.QTimer.singleShot(500, start)
"""


def run_in_slicer(script, *arguments, paths=(), timeout=1500, **environment):
    """Call a script's `main` there. Returns the exit status and all that was printed."""
    paths = [str(path) for path in (ROOT / "Testing" / "Python", *paths)]
    code = _STARTER.format(paths=paths, script=str(script), arguments=list(map(str, arguments)))
    line = [EXECUTABLE, "--no-splash", "--disable-settings", "--ignore-slicerrc"]
    line += ["--additional-module-paths", str(ROOT / "RespMotionModel"), "--python-script"]
    with tempfile.TemporaryDirectory() as folder:
        starter = Path(folder, "starter.py")
        starter.write_text(code)
        result = subprocess.run(
            [*line, starter],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
            check=False,
        )
    return result.returncode, result.stdout
