"""Renew the manual's pictures: the demo's, and the screenshots from the desktop Slicer that `SLICER_EXECUTABLE` names.

The benchmarks draw their own charts, which are taken from build/benchmarks if they have run.
All go to docs/images, or to the folder that is given.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
CHARTS = {"peers.png": "peers", "uncertainty.png": "alarms"}

# Each picture's tab, the sample to load into an empty scene, the buttons to click, and the item to stop at.
# Without a sample, it goes on from the picture before.
SHOTS = {
    "tracking": ("tracking", "tracking", ["run_track"], 10),
    "compare": ("validation", None, ["compare_lungs"], None),
    "validation": ("validation", None, ["validate"], None),
    "registration": ("tracking", None, ["show_registration"], None),
    "pet": ("pet", "pet", ["correct_pet"], None),
    "gates": ("pet", "gates", ["correct_gates"], None),
    "planning": ("planning", "planning", ["plan"], 4),
    "plan": ("planning", None, ["plan_sample_export"], 4),
    "synthesis": ("synthesis", "synthesis", ["sort_and_remodel"], 1),
    "belt": ("belt", "belt", ["track_trace"], 252),
    "slices": ("slices", "slices", ["fit_model", "show_mean_breath"], 0),
}


def main(images):
    """Take the screenshots. This runs inside Slicer."""
    import qt
    import slicer

    from RespMotionModelLib.gui import dialogs

    def settle():
        loop = qt.QEventLoop()
        qt.QTimer.singleShot(150, loop.quit)
        loop.exec_()

    def grab(width):
        settle()
        with tempfile.TemporaryDirectory() as folder:
            slicer.util.mainWindow().grab().save(f"{folder}/window.png")
            picture = Image.open(f"{folder}/window.png").convert("RGB")
        return picture.resize((width, width * picture.height // picture.width), Image.LANCZOS)

    def bring_into_view(button):
        for group in slicer.util.findChildren(panel.widget, className="ctkCollapsibleButton"):
            if group.isAncestorOf(button):
                group.collapsed = False
        settle()
        panel.ui["tabs"].currentWidget().ensureWidgetVisible(button)

    slicer.util.selectModule("RespMotionModel")
    for show in ("DataProbe", "ApplicationLogo", "StatusBar", "MenuBars", "ModuleHelpSection"):
        getattr(slicer.util, f"set{show}Visible")(False)
    panel = slicer.util.getModuleWidget("RespMotionModel").panel
    scratch = tempfile.TemporaryDirectory(prefix="sample-")
    os.chdir(scratch.name)  # so that the pictures show a short path
    dialogs.folder, failures = lambda _: ".", []
    slicer.util.errorDisplay = lambda text, *_, **__: failures.append(text)  # a dialog would wait for a click
    for name, (task, sample, buttons, item) in SHOTS.items():
        if sample:
            slicer.mrmlScene.Clear(0)
        panel.open_task(task)
        for button in [f"load_sample:{sample}"] * bool(sample) + buttons:
            assert panel.ui[button].enabled, f"No picture of {name}: {panel.ui[button].toolTip}"
            panel.ui[button].click()
            assert not failures, f"No picture of {name}: {failures[0]}"
        bring_into_view(panel.ui[buttons[-1]])
        browser = slicer.modules.sequences.toolBar().activeBrowserNode()
        browser.SetPlaybackActive(False)
        if name == "tracking":
            frames = [(browser.SetSelectedItemNumber(row), grab(900))[1] for row in range(36, 84, 2)]
            save_animation(frames, Path(images, "tracking.gif"))
        if item is not None:
            browser.SetSelectedItemNumber(item)
        grab(1200).save(Path(images, f"{name}.jpg"), quality=72, subsampling=0, optimize=True)


def save_animation(frames, path):
    """With one palette for all frames, from a calm one and one under the alarm."""
    width, height = frames[0].size
    both = Image.new("RGB", (2 * width, height))
    both.paste(frames[0])
    both.paste(frames[17], (width, 0))
    palette = both.quantize(96, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(path, save_all=True, append_images=others, duration=200, loop=0, optimize=True)


def save_smaller(source, folder):
    picture = Image.open(source).convert("RGB").quantize(192, Image.Quantize.MAXCOVERAGE, kmeans=2)
    picture.save(folder / source.name, optimize=True)


def renew(images):
    from desktop import EXECUTABLE, run_in_slicer

    if EXECUTABLE is None:
        return "Set SLICER_EXECUTABLE to desktop Slicer's launcher."
    images.mkdir(parents=True, exist_ok=True)
    for name, benchmark in CHARTS.items():
        if (chart := ROOT / "build" / "benchmarks" / name).exists():
            save_smaller(chart, images)
        else:
            print(f"{name} stays as it is. To renew it, first run Testing/Benchmarks/run.py {benchmark}.")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "RespMotionModelLib.cli", "demo", "-o", folder], cwd=ROOT, check=True)
        save_smaller(Path(folder, "demo.png"), images)
    status, output = run_in_slicer(
        __file__, images, SLICER_BACKGROUND_THREAD_PRIORITY="0"
    )  # or it waits for other work
    print(output)
    return status


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT / "Testing" / "Python"))
    sys.exit(renew(Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "docs" / "images"))
