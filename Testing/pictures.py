"""Renew the manual's screenshots and the README's animation, in the desktop Slicer that `SLICER_EXECUTABLE` names.

They go to docs/images, or to the folder that is given.
"""

import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
IMAGES = HERE.parent / "docs" / "images"

# Each picture's task, the buttons to click, and the item to stop at.
SHOTS = {
    "tracking": ("tracking", ["run_track"], 10),
    "registration": ("tracking", ["show_registration"], None),
    "pet": ("pet", ["correct_pet"], None),
    "gates": ("pet", ["load_sample:gates", "correct_gates"], None),
    "compare": ("validation", ["compare_lungs"], None),
    "validation": ("validation", ["validate"], None),
    "planning": ("planning", ["plan"], 4),
    "plan": ("planning", ["plan_sample_export"], 4),
    "synthesis": ("synthesis", ["sort_and_remodel"], 1),
    "belt": ("belt", ["track_trace"], 252),
    "slices": ("slices", ["fit_model", "show_mean_breath"], 0),
}


def main(images=IMAGES):
    import qt
    import slicer
    from PIL import Image

    from RespMotionModelLib.gui import dialogs

    def grab(width):
        loop = qt.QEventLoop()
        qt.QTimer.singleShot(150, loop.quit)
        loop.exec_()
        with tempfile.TemporaryDirectory() as folder:
            slicer.util.mainWindow().grab().save(f"{folder}/window.png")
            picture = Image.open(f"{folder}/window.png").convert("RGB")
        return picture.resize((width, width * picture.height // picture.width), Image.LANCZOS)

    slicer.util.selectModule("RespMotionModel")
    slicer.util.setDataProbeVisible(False)
    slicer.util.setApplicationLogoVisible(False)
    panel = slicer.util.getModuleWidget("RespMotionModel").panel
    scratch = tempfile.TemporaryDirectory(prefix="sample-")
    dialogs.folder, failures = lambda _: scratch.name, []
    slicer.util.errorDisplay = lambda text, *_, **__: failures.append(text)  # a dialog would wait for a click
    for name, (task, buttons, item) in SHOTS.items():
        panel.open_task(task)
        for button in (f"load_sample:{task}", *buttons):
            panel.ui[button].click()
        if failures:
            raise RuntimeError(f"No picture of {name}: {failures[0]}")
        browser = slicer.modules.sequences.toolBar().activeBrowserNode()
        browser.SetPlaybackActive(False)
        if name == "tracking":
            frames = [(browser.SetSelectedItemNumber(row), grab(1000))[1] for row in range(36, 84, 2)]
            both = Image.new("RGB", (2000, frames[0].height))
            both.paste(frames[0])
            both.paste(frames[17], (1000, 0))
            palette = both.quantize(96, Image.Quantize.MAXCOVERAGE, kmeans=2)
            first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
            first.save(
                Path(images, "tracking.gif"), save_all=True, append_images=others, duration=200, loop=0, optimize=True
            )
        if item is not None:
            browser.SetSelectedItemNumber(item)
        grab(1280).save(Path(images, f"{name}.jpg"), quality=85, subsampling=0)


if __name__ == "__main__":
    sys.path.insert(0, str(HERE / "Python"))
    from desktop import run_in_slicer

    status, output = run_in_slicer(__file__, *(Path(each).resolve() for each in sys.argv[1:]))
    print(output)
    sys.exit(status)
