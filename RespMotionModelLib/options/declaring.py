"""How an option is declared and checked, and what a front end can learn about it."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from ..errors import RespMotionError, require_choice


@dataclasses.dataclass(frozen=True)
class Option:
    """One field of an options class. The first five entries come from the field's name, annotation and default."""

    name: str
    default: Any
    kind: type
    choices: tuple[str, ...]
    many: bool
    help: str
    unit: str = ""
    within: tuple[float, float] = (-math.inf, math.inf)
    automatic: str = ""
    """What None stands for."""
    only_with: tuple[str, str] | None = None
    """Another option, and the value that it must have for this one to apply."""
    alias: str = ""
    """Its name in a front end, where `name` alone would not be clear."""

    @property
    def key(self) -> str:
        return self.alias or self.name

    def applies(self, values: Mapping[str, Any]) -> bool:
        return self.only_with is None or values[self.only_with[0]] == self.only_with[1]

    def checked(self, value: Any) -> Any:
        """The value as a plain Python one."""
        if value is None and self.default is None:
            return None
        if not self.many:
            return self._checked_one(value)
        value = value.tolist() if hasattr(value, "tolist") else value
        values = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
        return tuple(map(self._checked_one, values or (None,)))

    def _checked_one(self, value: Any) -> Any:
        words, (low, high) = self.name.replace("_", " "), self.within
        if self.choices:
            require_choice(words, value, self.choices)
        elif self.kind is bool and value not in (True, False):
            raise RespMotionError(f"Found {value!r} for {words}. Expected True or False.")
        elif self.kind in (int, float) and not (
            isinstance(value, Integral if self.kind is int else Real) and low <= value <= high and math.isfinite(value)  # type: ignore[operator]
        ):
            limits = f" from {low:g} to {high:g} {self.unit}".rstrip() if math.isfinite(high) else ""
            raise RespMotionError(
                f"Found {value!r} for {words}. Expected a {'whole ' * (self.kind is int)}number{limits}."
            )
        return self.kind(value)


def option(default: Any, help: str, **details: Any) -> Any:
    """A dataclass field. `details` are those of `Option`."""
    return dataclasses.field(default=default, metadata={"help": help, **details})


@dataclasses.dataclass(frozen=True)
class Options:
    """The base of every options class. Making one checks each value, and refuses one that does not apply."""

    def __post_init__(self) -> None:
        for each in self.declared():
            object.__setattr__(self, each.name, each.checked(getattr(self, each.name)))
        for each in self.declared():
            if each.only_with and not each.applies(vars(self)) and getattr(self, each.name) != each.default:
                raise RespMotionError("Leave out {}: it applies only with {} '{}'.".format(each.name, *each.only_with))

    @classmethod
    def declared(cls) -> list[Option]:
        return [
            Option(each.name, each.default, *_parts(each.type), **each.metadata) for each in dataclasses.fields(cls)
        ]

    @classmethod
    def applicable(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of these values that apply beside the others, checked, as keywords for the job."""
        everything = {each.name: each.default for each in cls.declared()} | dict(values)
        names = [each.name for each in cls.declared() if each.name in values and each.applies(everything)]
        options = cls(**{name: values[name] for name in names})
        return {name: getattr(options, name) for name in names}


def _parts(annotation: Any) -> tuple[type, tuple[str, ...], bool]:
    """The type of one value, its choices, and whether there may be several."""
    if get_origin(annotation) in (Union, UnionType):
        (annotation,) = set(get_args(annotation)) - {NoneType}
    many = get_origin(annotation) is tuple
    annotation = get_args(annotation)[0] if many else annotation
    return (str, get_args(annotation), many) if get_origin(annotation) is Literal else (annotation, (), many)
