"""Running one command: its progress bar, its output's safety, its figures and its exit status."""

import contextlib
import gc
import importlib
import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..core.progress import Progress
from ..errors import RespMotionError
from ..io.atomic import whole_file
from .arguments import Arguments
from .parser import make_parser

Figures = dict[str, Any]

_ONLY_FIGURES = ("info", "compare")
_SOME_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def program() -> int:
    """`main` as a process of its own, in which collecting the objects of numba's modules would cost 0.3 s."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(argv)
    try:
        figures = run(options)
    except (RespMotionError, OSError, MemoryError) as error:
        print(
            f"respmotion {options.command}: {str(error) or 'Out of memory. Use fewer or smaller frames.'}",
            file=sys.stderr,
        )
        return _BAD_INPUT
    except KeyboardInterrupt:
        print(f"respmotion {options.command}: Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    print(json.dumps(figures, indent=2) if options.json else "\n".join(_lines(figures)))
    return _SOME_FAILED if figures.get("failed") else 0


def run(options: Namespace) -> Figures:
    """Do what the parsed options ask, and return the figures as plain numbers, text, lists and dicts."""
    if options.output is not None:
        _check_output(options)
    module, function = options.handler.split(".")
    handler = getattr(importlib.import_module(f".{module}", __package__), function)
    with _progress_bar() as progress:
        figures = dict(plain(handler(Arguments(options), progress)))
    if options.output is not None and options.command in _ONLY_FIGURES:
        with whole_file(options.output) as scratch:
            scratch.write_text(json.dumps(figures, indent=2))
    return figures


def plain(value: Any) -> Any:
    """A value as JSON can hold it, with NaN as None."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if abs(value) < float("inf") else None
    return str(value) if isinstance(value, Path) else value


def _check_output(options: Namespace) -> None:
    output: Path = options.output
    inputs = [value for name, value in vars(options).items() if name != "output" and isinstance(value, Path)]
    if any(output.resolve() == path.resolve() for path in inputs):
        raise RespMotionError(f"{output} is an input of this command. Choose another output.")
    if output.exists() and output.is_dir() != options.writes_folder:
        kind = "folder" if options.writes_folder else "file"
        raise RespMotionError(f"{output} exists, and the output must be a {kind}. Choose another name.")
    resumes = options.command == "batch" and ((output / "summary.csv").is_file() or any(output.glob("*/*-done.json")))
    if not options.force and not resumes and output.exists() and (output.is_file() or any(output.iterdir())):
        raise RespMotionError(f"{output} already exists. Choose another name, or add --force to overwrite it.")


@contextlib.contextmanager
def _progress_bar() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=1.0, leave=False, bar_format="{desc} {percentage:3.0f}% {bar} {elapsed}") as bar:

        def show(fraction: float, message: str) -> None:
            bar.set_description_str(message, refresh=message != bar.desc)
            bar.update(fraction - bar.n)

        yield show


def _lines(figures: Figures, indent: str = "") -> Iterator[str]:
    width = max(map(len, figures), default=0)
    for name, value in figures.items():
        label = indent + name.replace("_", " ")
        if isinstance(value, dict):
            yield label
            yield from _lines(value, indent + "  ")
        else:
            yield f"{label:{len(indent) + width}}  {_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or "none"
    if isinstance(value, float):
        return f"{value:.4g}"
    return "not measured" if value is None else str(value)
