"""Set up a virtual environment and run the tests in it. It needs only Python 3.11 or later.

Options that it does not know go to pytest.
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# What each Slicer release bundles, with the nearest slicer-core.
SETUPS = {
    "5.12": ["slicer-core==5.12.4.0", "numpy==2.4.6", "scipy==1.17.1", "SimpleITK==2.5.5", "pydicom==3.0.2"],
    "5.10": ["slicer-core==5.11.0.6", "numpy==2.0.2", "scipy==1.13.1", "SimpleITK==2.5.2", "pydicom==2.4.4"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slicer", choices=SETUPS, default="5.12", help="whose library versions to test with")
    parser.add_argument("--lint", action="store_true", help="run ruff, mypy and import-linter first")
    options, for_pytest = parser.parse_known_args()

    folder = ROOT / f".venv-{options.slicer}"
    scripts = folder / ("Scripts" if os.name == "nt" else "bin")
    if not list(scripts.glob("pip*")):
        venv.create(folder, with_pip=True)
    extras = "test,lint" if options.lint else "test"
    commands = [["python", "-m", "pip", "install", "--quiet", "--editable", f".[{extras}]", *SETUPS[options.slicer]]]
    if options.lint:
        commands += [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]
    for program, *arguments in [*commands, ["python", "-m", "pytest", *for_pytest]]:
        if status := subprocess.call([scripts / program, *arguments], cwd=ROOT):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
