import ast
import importlib
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

from RespMotionModelLib.core.kernels.cache import kernel_sources

SAMPLE = """
import numpy as np
from RespMotionModelLib import Grid
from RespMotionModelLib.core.kernels import warping
grid = Grid((2, 1, 1), (1, 1, 1))
print(warping.sample(np.array([[[0, 8]]]), grid, np.array([0.25, 0, 0])), len(warping._sample.stats.cache_hits))
"""


@pytest.fixture
def installed(tmp_path):
    """A copy of the package, and a function that interpolates with it: the value, and whether it came cached."""
    package = tmp_path / "RespMotionModelLib"
    shutil.copytree(ROOT / package.name, package, ignore=shutil.ignore_patterns("__pycache__"))
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    line = [sys.executable, "-B", "-c", SAMPLE]
    return package, lambda: subprocess.check_output(line, cwd=tmp_path, env=environment, text=True).split()


def test_a_change_to_a_helper_in_another_file_reaches_the_kernel_and_leaves_no_old_code(installed):
    package, run = installed
    assert [run(), run()] == [["2.0", "0"], ["2.0", "1"]]
    helper = package / "core" / "kernels" / "interpolation.py"
    helper.write_text(helper.read_text().replace("first + fraction *", "first + 2 * fraction *"))
    assert run() == ["4.0", "0"]
    assert len(list(package.rglob("*.nbc"))) == 1


@pytest.mark.parametrize("damage", [lambda code: code[: len(code) // 2], lambda code: code[:999] + code[999:][::-1]])
def test_a_damaged_cache_file_is_compiled_again(installed, damage):
    package, run = installed
    run()
    (file,) = package.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [["2.0", "0"], ["2.0", "1"]]


def test_kernels_use_nothing_from_a_file_that_the_cache_does_not_watch():
    watched, checked = kernel_sources(), 0
    for path, text in watched.items():
        tree, package = ast.parse(text), ".".join(path.relative_to(ROOT).parts[:-1])
        bodies = [
            statement
            for node in tree.body
            if {"kernel", "inlined"} & set(map(ast.unparse, getattr(node, "decorator_list", [])))
            for statement in node.body
        ]
        used = {node.id for body in bodies for node in ast.walk(body) if isinstance(node, ast.Name)}
        for node in tree.body:
            if isinstance(node, ast.ImportFrom) and node.level and used & {alias.name for alias in node.names}:
                source = importlib.import_module("." * node.level + node.module, package).__file__
                assert source in map(str, watched), f"{path.name} compiles a name from {source}"
                checked += 1
    assert checked > 10


WARM = """
import subprocess, sys
from numba.core import event
import RespMotionModelLib as rmm
from RespMotionModelLib.core.kernels.cache import other_compilers
from RespMotionModelLib.gui import compiling
from RespMotionModelLib.phantom.sample import SAMPLES

compiling.start_compiling()
other_compilers.append(compiling.is_compiling)
with event.install_recorder("numba:compile") as compiled:
    volumes, slices, lesion = (part.make(None) for part in SAMPLES["tracking"])
    model = rmm.build_model(rmm.register(volumes))
    rmm.track(model, slices, target=lesion, drawn_on=0)
    model.deformation(model.weights[0]).to_frame(model.reference)
print({entry.data["dispatcher"].py_func.__name__ for _, entry in compiled.buffer})
"""


def test_the_panels_compilers_make_every_kernel_that_tracking_the_sample_needs(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", WARM], cwd=ROOT, env=environment, text=True) == "set()\n"
