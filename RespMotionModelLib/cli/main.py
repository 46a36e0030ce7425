"""Running one command: its progress bar, its output's safety, its figures and its exit status."""

import contextlib
import functools
import gc
import importlib
import io
import json
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..core.kernels.misses import when_missing
from ..core.progress import Progress
from ..errors import RespMotionError
from ..io.atomic import one_run, whole_file
from .arguments import Arguments
from .outputs import check_outputs, inputs_of
from .parser import make_parser
from .signals import Terminated, interrupted_by_signals

Figures = dict[str, Any]

_ONLY_FIGURES = ("info", "compare")
_SOME_FAILED, _BAD_INPUT, _SIGNALLED = 1, 2, 128


def program() -> int:
    """`main` as a process of its own, in which collecting the objects of numba's modules would cost 0.3 s."""
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, on the cores that ours work on
    when_missing.append(_share_the_compiling)
    try:
        return main()
    finally:
        gc.freeze()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # its reader has gone, and Python's own flush at exit would complain
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@functools.cache  # which calls it once, and keeps the process's input open
def _share_the_compiling() -> object:
    """Give a second core the kernels that a command reaches last. Neither process waits for the other."""
    import numba

    from ..jobs.compiling import compile_elsewhere

    with contextlib.suppress(OSError):
        return compile_elsewhere("solver", "tracking") if numba.config.NUMBA_NUM_THREADS > 1 else None  # type: ignore[attr-defined]
    return None


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr is
    options = make_parser().parse_args(argv)
    try:
        with interrupted_by_signals():
            figures = run(options)
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(figures, indent=2) if options.json else "\n".join(_lines(figures)), flush=True)
    except (RespMotionError, OSError, MemoryError) as error:
        tell(options.command, str(error) or "Out of memory. Use fewer or smaller frames.")
        return _BAD_INPUT
    except KeyboardInterrupt as error:
        tell(options.command, "Interrupted.")
        return _SIGNALLED + (error.number if isinstance(error, Terminated) else signal.SIGINT.value)
    return _SOME_FAILED if figures.get("failed") else 0


def tell(command: str, message: str) -> None:
    """Give the user a message, if the terminal is still there."""
    with contextlib.suppress(OSError):
        print(f"respmotion {command}: {message}", file=sys.stderr, flush=True)


def run(options: Namespace) -> Figures:
    """Do what the parsed options ask, and return the figures as plain numbers, text, lists and dicts."""
    check_outputs(options)
    module, function = options.handler.split(".")
    handler = getattr(importlib.import_module(f".{module}", __package__), function)
    with one_run(inputs_of(options)), _progress_bar() as progress:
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
