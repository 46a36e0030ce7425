import re
import shlex

import numpy as np
import pytest
from support import ROOT, SMALL, centred_grid

import RespMotionModelLib as rmm
from RespMotionModelLib.phantom.acquisitions import STACK, multi_slice_cine
from RespMotionModelLib.phantom.pet import pet_frames


@pytest.mark.parametrize("page", ["python.md", "console.md"])
@pytest.mark.usefixtures("scene")
def test_the_examples_run_and_leave_a_model(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)), {})
    assert (tmp_path / "model.npz").stat().st_size > 0


def test_the_recipes_run_and_follow_the_lesion(respmotion, deep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    phantom, times = rmm.Phantom(SMALL, seed=5), np.arange(0, 4, 0.25)
    inputs = {
        "scan": phantom.series(0.9 * np.arange(8)),
        "cine": phantom.series(times, grid=phantom.plane()),
        "deep": deep.series([2, 3]),
        "two-planes": phantom.series(times[:12], grid=centred_grid((2, 80, 120), (60, 3, 3), centre=(-68, 0, 0))),
        "pet": pet_frames(phantom, [0, 1, 2], 1),
    }
    for name, series in inputs.items():
        rmm.write_series(series, f"{name}.nii.gz")
    for index, image in enumerate(multi_slice_cine(phantom, STACK.resized((64, 64, 8)))):
        rmm.write_image(image, f"slices/{index}.nrrd")
    rmm.write_image(phantom.mask("lesion", 0), "gtv.nrrd")
    for line in re.findall(r"^respmotion (.*)$", (ROOT / "docs" / "how-to.md").read_text(), re.MULTILINE):
        respmotion(*shlex.split(line))
    heights = np.genfromtxt("track.csv", delimiter=",", names=True)["target_s"]
    assert np.abs(heights - [phantom.lesion(time)[2] for time in times]).mean() < 1.5


def test_the_reference_has_every_public_name():
    assert set(rmm.__all__) <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "reference.md").read_text()))


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
