"""What a user's editor shows of the package: the docstrings and the types."""

import dataclasses
import dis
import inspect
import re
import subprocess
import sys
from functools import cached_property
from typing import get_args, get_type_hints

import pytest
from support import ROOT

import RespMotionModelLib as rmm
from RespMotionModelLib import options
from RespMotionModelLib.core.clock import Timing
from RespMotionModelLib.model.pca import Components
from RespMotionModelLib.options.surrogate import TraceTrackOptions
from RespMotionModelLib.phantom import acquisitions, anatomy, pet, thorax
from RespMotionModelLib.validation.leave_one_out import Example
from RespMotionModelLib.validation.review import WorstCase

BY_PATH = (pet.pet_frames, pet.pet_gates, acquisitions.multi_slice_cine, acquisitions.stitched_phases)
IN_RESULTS = (Components, Example, Timing, WorstCase)
MADE_BY_CALLS = (rmm.MotionModel, rmm.SortedSeries, rmm.Tracker)
"""Classes whose constructors are not for users. They describe the attributes that those set."""

USER_SCRIPT = """\
import RespMotionModelLib as rmm

series = rmm.read_series("scan.nii")
reveal_type(rmm.register(series))
rmm.sort_slices(series, bins="amplitude")
rmm.sort_slices(series, bins="time")
rmm.regster(series)
rmm.Phantom().image(0, contrast="xray")
rmm.register(series)[0].to_frame(series[0], interpolation="cubic")
"""


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith(rmm.__name__)


def members(cls):
    """A class's public methods and properties, and those of our classes that it inherits from, as functions."""
    for name, member in (each for base in cls.__mro__ if is_ours(base) for each in vars(base).items()):
        function = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        function = getattr(function, "__func__", function)
        if not name.startswith("_") and inspect.isfunction(function):
            yield function


def classes_in(annotation):
    if inspect.isclass(annotation) and is_ours(annotation):
        yield annotation
    for part in get_args(annotation):
        yield from classes_in(part)


def public_api():
    """The public names, the members of the classes among them, and the classes that any of their calls return."""
    found, waiting = [], [*(getattr(rmm, name) for name in rmm.__all__), *BY_PATH, *IN_RESULTS]
    while waiting:
        if (thing := waiting.pop()) not in found:
            found.append(thing)
            if inspect.isclass(thing):
                waiting += members(thing)
            elif parameters(thing):
                waiting += classes_in(get_type_hints(thing).get("return"))
    return sorted(found, key=lambda thing: thing.__qualname__)


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


def fields(cls):
    """The names that a class's docstring must describe."""
    if dataclasses.is_dataclass(cls):
        return [each.name for each in dataclasses.fields(cls)]
    if cls in MADE_BY_CALLS:
        return [each.argval for each in dis.get_instructions(cls.__init__) if each.opname == "STORE_ATTR"]
    if inspect.isfunction(vars(cls).get("__init__")):  # an inherited one is described by the base
        return parameters(cls.__init__)
    return [*getattr(cls, "_fields", ()), *inspect.get_annotations(cls)]


def section(thing, title):
    match = re.search(rf"^{title}:\n((?: {{4}}.*\n?)+)", inspect.cleandoc(thing.__doc__), re.MULTILINE)
    return match[1] if match else ""


def described(thing, title):
    return re.findall(r"^ {4}\**(\w+): \S", section(thing, title), re.MULTILINE)


def faults(thing):
    """What is wrong with a function's or a class's docstring."""
    if not thing.__doc__:
        return ["no docstring"]
    if inspect.isclass(thing):
        named = described(thing, "Args") + described(thing, "Attributes")
        return [f"{name} is not described" for name in fields(thing) if name[0] != "_" and name not in named]
    names, named = parameters(thing), described(thing, "Args")
    found = [f"{name} is not described" for name in names if name not in named]
    found += [f"{name} is no parameter" for name in named if name not in names]
    if names and inspect.signature(thing).return_annotation not in (None, "None") and not section(thing, "Returns"):
        found.append("no Returns")
    if "progress" in names and "Cancelled" not in described(thing, "Raises"):
        found.append("no Cancelled")
    return found


def test_every_public_docstring_describes_the_parameters_and_the_result():
    assert {thing.__qualname__: faults(thing) for thing in public_api() if faults(thing)} == {}


def test_the_walk_reaches_methods_properties_and_returned_types():
    names = {thing.__qualname__ for thing in public_api()}
    assert names >= {"register", "Grid.of", "Lattice.shape", "Deformation.inverse", "Tracker.update", "State"}


def test_the_checker_rejects_bad_docstrings():
    def shift(points, distance, *, progress=None) -> list:
        """Move `points` by `distance`, which prose alone does not describe.

        Args:
            points: In LPS mm.
            length: In mm.
            progress: A callback.
        """

    @dataclasses.dataclass
    class Result:
        """A result.

        Attributes:
            mean: In mm.
        """

        mean: float
        rms: float

    assert faults(shift) == ["distance is not described", "length is no parameter", "no Returns", "no Cancelled"]
    assert faults(Result) == ["rms is not described"]
    assert faults(lambda: None) == ["no docstring"]


@pytest.mark.parametrize(
    ("call", "declared"),
    [
        (rmm.track, options.TrackOptions),
        (rmm.track_trace, TraceTrackOptions),
        (rmm.LiveSession, options.LiveOptions),
        (rmm.remove_artefacts, options.ArtefactOptions),
        (rmm.correct_pet_by_track, options.PetOptions),
    ],
)
def test_a_call_with_open_options_names_each_that_it_takes(call, declared):
    named = re.findall(r"`(\w+)`", section(call, "Args").partition("**options:")[2])
    assert {each.name for each in declared.declared()} <= set(named)


def test_the_phantoms_types_list_the_choices_that_it_has():
    assert (get_args(thorax.Contrast), get_args(thorax.Organ)) == (tuple(anatomy.CONTRASTS), tuple(anatomy.ORGANS))


def test_mypy_knows_the_results_and_catches_a_users_slips(tmp_path, monkeypatch):
    pytest.importorskip("mypy")
    (tmp_path / "script.py").write_text(USER_SCRIPT)
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    command = [sys.executable, "-m", "mypy", "--config-file=", "--follow-imports=silent", "script.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert re.search(r'^script.py:4: note: Revealed type is "[\w.]+\.Motion"', output, re.MULTILINE), output
    errors = re.findall(r"^script.py:(\d+): error: .*\[([\w-]+)\]$", output, re.MULTILINE)
    assert errors == [("6", "arg-type"), ("7", "attr-defined"), ("8", "arg-type"), ("9", "arg-type")], output


def test_importing_the_package_loads_neither_numpy_nor_numba():
    script = "import sys, RespMotionModelLib; print(sorted({'numpy', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "[]"
