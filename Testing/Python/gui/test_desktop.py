"""The panel's tests in desktop Slicer, and what only a whole run of the application can show."""

import importlib.util
import re
import shutil
from pathlib import Path

import pytest
from desktop import EXECUTABLE, run_in_slicer

pytestmark = pytest.mark.skipif(not EXECUTABLE, reason="SLICER_EXECUTABLE names no desktop Slicer")

HERE = Path(__file__).parent

PYTEST = """
def main(*arguments):
    import pytest
    return pytest.main([*"-q --tb=short -p no:cacheprovider -p no:faulthandler --capture=sys".split(), *arguments])
"""

QUIT = """
def main():
    import qt, slicer
    slicer.util.selectModule("RespMotionModel")
    panel = slicer.util.getModuleWidget("RespMotionModel").panel
    panel.run("load_sample:validation")
    panel.run("register")
    qt.QTimer.singleShot(300, lambda: slicer.util.exit(0))
    panel.run("validate")
    print(panel.ui["status"].text, flush=True)
"""

SAVE_OR_LOAD = """
def main(path, step):
    import slicer
    if step == "save":
        source = slicer.modules.sampleDataSources["RespMotionModel"][0]
        source.customDownloader(source)
        slicer.util.getModuleWidget("RespMotionModel").panel.run("run_track")
        return not slicer.util.saveScene(path)
    slicer.util.loadScene(path)
    assert slicer.util.selectedModule() != "RespMotionModel"
    for item in (0, 10):
        slicer.util.getNode("Phantom slices browser").SetSelectedItemNumber(item)
        print("Height", slicer.util.getNode("Breathing").GetTransformToParent().TransformPoint(68, -6, -32)[2])
    slicer.app.processEvents()
    log = slicer.app.errorLogModel()
    bad = (n for n in range(log.logEntryCount()) if log.data(log.index(n, 2)) not in ("Info", "Debug"))
    print("Log", [log.logEntryDescription(n) for n in bad])
"""


@pytest.fixture
def run(tmp_path):
    def run(source, *arguments, **options):
        (tmp_path / "script.py").write_text(source)
        status, output = run_in_slicer(tmp_path / "script.py", *arguments, **options)
        assert status == 0, output
        return output

    return run


def test_the_panels_tests_pass_there(run, tmp_path):
    for name in ("pytest", "_pytest", "py", "pluggy", "iniconfig", "pygments"):  # pure Python, which Slicer lacks
        file = Path(importlib.util.find_spec(name).origin)
        source = file.parent if file.name == "__init__.py" else file
        shutil.copytree(source, tmp_path / "lent" / name) if source.is_dir() else shutil.copy(source, tmp_path / "lent")
    files = sorted(HERE.glob("test_panel*.py"))
    output = run(
        PYTEST,
        f"--confcutdir={HERE}",
        *files,
        paths=[tmp_path / "lent"],
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
    assert int(re.search(r"(\d+) passed", output)[1]) > 40, output


def test_quitting_stops_a_job(run):
    output = run(QUIT)
    assert "Cancelled." in output
    assert "Traceback" not in output


def test_a_saved_scene_breathes_before_the_module_is_opened(run, tmp_path):
    run(SAVE_OR_LOAD, tmp_path / "scene.mrb", "save")
    output = run(SAVE_OR_LOAD, tmp_path / "scene.mrb", "load")
    exhale, inhale = map(float, re.findall(r"Height (\S+)", output))
    assert exhale - inhale > 8
    assert "Log []" in output, output
