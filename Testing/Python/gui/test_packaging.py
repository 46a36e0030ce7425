import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import ROOT

SHIPPED = {
    path.relative_to(ROOT).as_posix()
    for folder in ("RespMotionModelLib", "Resources")
    for path in (ROOT / folder).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
} | {"RespMotionModel.py"}

MAIN_JOB = """
import sys, pytest, scenes, stand_ins
# An editable install would find the checkout.
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in getattr(finder, "__module__", "")]
application = stand_ins.Application(pytest.MonkeyPatch(), scenes.new_scene(), sys.argv[1] + "/RespMotionModel.py")
panel = application.widget().panel
assert "numba" not in sys.modules
stand_ins.SAMPLES["Breathing phantom"](None)
panel.ui["run_track"].click()
assert sys.modules["RespMotionModelLib"].__file__.startswith(sys.argv[1])
print(panel.ui["status"].text, flush=True)
application.quit()
"""


def test_the_archive_is_complete_and_runs_the_main_job_by_itself(tmp_path):
    pytest.importorskip("stand_ins", reason="Qt cannot start here", exc_type=ImportError)
    subprocess.run([sys.executable, ROOT / ".ci" / "package.py", "-o", tmp_path / "a.zip"], check=True)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        archive.extractall(tmp_path)
    for release in ("5.10", "5.12"):
        modules = tmp_path / "RespMotionModel" / "lib" / f"Slicer-{release}" / "qt-scripted-modules"
        assert {path.relative_to(modules).as_posix() for path in modules.rglob("*.*")} == SHIPPED
        assert (
            "category Registration"
            in (tmp_path / f"RespMotionModel/share/Slicer-{release}/RespMotionModel.s4ext").read_text()
        )
    for code in (ROOT / "RespMotionModelLib").rglob("*.nbc"):  # test_kernel_cache.py compiles them all from nothing
        (modules / code.relative_to(ROOT)).parent.mkdir(exist_ok=True)
        shutil.copy(code, modules / code.relative_to(ROOT))
    environment = os.environ | {"PYTHONPATH": str(ROOT / "Testing" / "Python")}
    result = subprocess.run(
        [sys.executable, "-c", MAIN_JOB, str(modules)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Tracked 84 slices." in result.stdout, result.stderr


def test_cmake_hands_every_file_to_slicer_by_a_path_that_it_installs(tmp_path):
    (tmp_path / "nothing.cmake").touch()
    (tmp_path / "SlicerConfig.cmake").write_text(
        """
        foreach(name Slicer_USE_FILE Slicer_EXTENSION_GENERATE_CONFIG Slicer_EXTENSION_CPACK)
          set(${name} ${CMAKE_CURRENT_LIST_DIR}/nothing.cmake)
        endforeach()
        function(slicerMacroBuildScriptedModule)
          cmake_parse_arguments(MODULE WITH_GENERIC_TESTS NAME "SCRIPTS;RESOURCES" ${ARGN})
          file(APPEND ${CMAKE_BINARY_DIR}/files "${MODULE_SCRIPTS};${MODULE_RESOURCES};")
        endfunction()
        """
    )
    cmake = shutil.which("cmake", path=Path(sys.executable).parent) or "cmake"
    no_compiler = [
        f"-DCMAKE_{language}_COMPILER{key}"
        for language in ("C", "CXX")
        for key in (f"={sys.executable}", "_FORCED=1", "_ID_RUN=1")
    ]
    subprocess.run([cmake, "-S", ROOT, "-B", tmp_path / "build", f"-DSlicer_DIR={tmp_path}", *no_compiler], check=True)
    assert set((tmp_path / "build" / "files").read_text().split(";")) - {""} == SHIPPED
