"""Build the archive for "Install from file" in Slicer's Extensions Manager. It needs no Slicer build tree."""

import argparse
import re
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAME = "RespMotionModel"
RELEASES = ("5.10", "5.12")


def description() -> str:
    values = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', (ROOT / "CMakeLists.txt").read_text()))
    lines = [f"{key.lower()} {value}" for key, value in values.items() if value]
    return "\n".join(["scm git", "category Registration", "enabled 1", *lines, ""])


def build(output: Path, releases: list[str], macos_revision: str | None) -> None:
    top = f"{NAME}/Slicer.app/Contents/Extensions-{macos_revision}/{NAME}" if macos_revision else NAME
    files = {f"{NAME}.py": ROOT / NAME / f"{NAME}.py"}
    for path in (*ROOT.glob(f"{NAME}Lib/**/*.py"), ROOT / f"{NAME}Lib" / "py.typed", *ROOT.glob("Resources/**/*.*")):
        files[path.relative_to(ROOT).as_posix()] = path
    output.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for release in releases:
            archive.writestr(f"{top}/share/Slicer-{release}/{NAME}.s4ext", description())
            archive.write(ROOT / "LICENSE", f"{top}/share/Slicer-{release}/{NAME}/LICENSE")
            for name, path in sorted(files.items()):
                archive.write(path, f"{top}/lib/Slicer-{release}/qt-scripted-modules/{name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist" / f"{NAME}.zip")
    parser.add_argument("--slicer", nargs="+", default=RELEASES, metavar="X.Y", help="the releases to serve")
    parser.add_argument("--macos-revision", metavar="N", help="for macOS: slicer.app.revision of the Slicer to serve")
    options = parser.parse_args()
    build(options.output, options.slicer, options.macos_revision)
    print(options.output)
