"""The manual: its examples run, and its links lead somewhere.

The recipes for a belt, planning, PET gates and unsorted slices need other inputs, and run in `jobs/`.
"""

import re
import runpy
import shlex
import shutil

import numpy as np
import pytest
from support import ROOT

import RespMotionModelLib as rmm

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
TASK_SECTIONS = ["In Slicer", "On the command line", "In Python", "In Slicer's console", "When to trust it"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    """Their folder, and the names of the example that wrote them."""
    folder = tmp_path_factory.mktemp("examples")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(blocks("phantom.md", "python")[0], names := {})
    return folder, names


@pytest.fixture
def follow(example_files, scene, respmotion, capsys, tmp_path, monkeypatch):
    """Run a page's commands and then its Python, beside the example files. Returns the Python's names."""
    monkeypatch.chdir(shutil.copytree(example_files[0], tmp_path / "examples"))

    def run(page):
        capsys.readouterr()
        for line in "".join(blocks(page, "sh")).splitlines():
            respmotion(*shlex.split(line)[1:])
        exec(blocks("console.md", "python")[0] + "".join(blocks(page, "python")), names := {})
        assert names["logic"].scene is scene
        return names

    return run


@pytest.mark.parametrize("page", ["tutorial.md", "console.md", "registration.md", "synthesis.md", "validation.md"])
def test_the_examples_run(page, follow):
    assert blocks(page, "python")
    follow(page)


def test_the_recipes_follow_the_lesion_and_correct_the_pet(follow, example_files):
    phantom, times = (example_files[1][name] for name in ("phantom", "times"))
    follow("tracking.md")
    heights = np.genfromtxt("track.csv", delimiter=",", names=True)["target_s"]
    assert np.abs(heights - [phantom.lesion(time)[2] for time in times]).mean() < 1.5
    assert len(follow("pet-frames.md")["result"].attenuation) == 3


def test_the_recipes_carry_the_contour(follow, example_files):
    names, phantom = follow("contours.md"), example_files[1]["phantom"]
    true_path = [phantom.lesion(time) for time in names["phases"].times]
    assert np.linalg.norm(names["each"].trajectory().positions - true_path, axis=1).mean() < 1.5


def test_each_task_has_the_same_sections_and_a_picture_that_is_renewed():
    table = (ROOT / "README.md").read_text().split("| Task |")[1].split("\n\n")[0]
    tasks = re.findall(r"\(docs/([\w-]+\.md)\)", table)
    assert len(tasks) >= 8
    shots = runpy.run_path(str(ROOT / "Testing" / "pictures.py"))["SHOTS"]
    for task in tasks:
        text = prose(DOCS / task)
        assert re.findall(r"^## (.*)$", text, re.MULTILINE)[:5] == TASK_SECTIONS, task
        picture = re.search(
            r"\*\*You need\*\*.*\*\*You get\*\*.*\(images/(\w+)\.jpg\)", text.split("\n## ")[0], re.DOTALL
        )
        assert picture[1] in shots, task


def test_the_other_example_files_are_made_by_names_that_exist():
    for line in re.findall(r"^from .*$", "".join(blocks("phantom.md", "python")), re.MULTILINE):
        exec(line, {})


def test_every_picture_is_renewed_and_small():
    script = runpy.run_path(str(ROOT / "Testing" / "pictures.py"))
    renewed = {*(f"{name}.jpg" for name in script["SHOTS"]), *script["CHARTS"], "demo.png", "tracking.gif"}
    assert {each.name for each in DOCS.glob("images/*")} == renewed
    assert sum(each.stat().st_size for each in DOCS.glob("images/*")) < 2.5e6


def test_the_reference_has_every_public_name():
    assert set(rmm.__all__) <= set(re.findall(r"`(\w+)`", (DOCS / "reference.md").read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    links = re.findall(r"\]\(([^):]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_a_link_to_a_missing_page_or_heading_is_found():
    found = [leads_somewhere(link, PAGES[0]) for link in ("#limits", "#limit", "docs/files.md#limits", "files.md")]
    assert found == [True, False, False, False]


def test_the_pages_that_the_code_names_exist():
    for source in (
        ROOT / "CMakeLists.txt",
        *ROOT.glob("RespMotionModel*/**/*.py"),
        *ROOT.glob("Testing/Benchmarks/*.py"),
    ):
        for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", source.read_text()):
            assert leads_somewhere(link, PAGES[0]), f"{source.name} names {link}"


def test_every_page_and_picture_is_linked_to():
    linked = {(page.parent / path).resolve() for page in PAGES for path in re.findall(r"\]\(([^):#]+)", prose(page))}
    assert {*DOCS.rglob("*.md"), *DOCS.glob("images/*")} <= linked
