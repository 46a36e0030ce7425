import re

import pytest
from support import ROOT


@pytest.mark.parametrize("page", ["python.md", "console.md"])
@pytest.mark.usefixtures("scene")
def test_the_examples_run_and_leave_a_model(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)), {})
    assert (tmp_path / "model.npz").stat().st_size > 0


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
