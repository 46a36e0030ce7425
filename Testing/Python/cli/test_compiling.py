import os
import subprocess
import sys

from support import ROOT

from RespMotionModelLib.jobs.compiling import compile_elsewhere

TWO_KERNELS = """
import sys
import numpy as np
from RespMotionModelLib.cli import main
from RespMotionModelLib.core.kernels.filters import add_scaled

def job():
    for kind in (np.float32, np.float64):
        add_scaled(np.ones(2, kind), np.ones(2, kind), 1.0)

sys.addaudithook(lambda event, details: event == "subprocess.Popen" and print(details[1][2]))
main.main = job
main.program()
"""


def test_a_command_starts_one_other_compiler_only_if_it_lacks_a_kernel_and_may_use_two_cores(tmp_path):
    def started(cache, threads):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache), "NUMBA_NUM_THREADS": threads}
        return subprocess.check_output([sys.executable, "-c", TWO_KERNELS], cwd=ROOT, env=environment, text=True)

    assert started("first", "2").split() == ["RespMotionModelLib.jobs.warm_up"]
    assert not started("first", "2")
    assert not started("second", "1")


def test_the_other_compiler_ends_early_when_its_parent_has_gone(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    process = compile_elsewhere("solver", "tracking")
    process.communicate()
    assert process.returncode == 0
    assert not list(tmp_path.rglob("tiles.*"))
