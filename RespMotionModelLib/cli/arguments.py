"""From option classes to a command's arguments, and from what the user typed back to a job's keywords."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ..errors import RespMotionError
from ..options.declaring import Option, Options

_ALWAYS = ("command", "handler", "writes_folder", "output", "force", "json")


def add_options(command: ArgumentParser, *classes: type[Options]) -> None:
    """An argument for each option, with its choices, help and default."""
    for each in (option for options in classes for option in options.declared()):
        if each.kind is bool:
            help = f"do not {each.help.lower()}" if each.default else each.help.lower()
            command.add_argument(_flag(each), action="store_const", const=not each.default, help=help)
            continue
        default = " ".join(each.default) if isinstance(each.default, tuple) else each.default
        words = [each.help[0].lower() + each.help[1:], f", in {each.unit}" * bool(each.unit)]
        words += [f"; with --{each.only_with[0]} {each.only_with[1]}"] if each.only_with else []
        command.add_argument(
            _flag(each),
            type=each.kind,
            choices=each.choices or None,
            nargs="+" if each.many else None,
            metavar=None if each.choices else each.unit.upper() or {int: "N", float: "X", str: "NAME"}[each.kind],
            help=f"{''.join(words)} (default: {each.automatic if default is None else default})",
        )


def _flag(option: Option) -> str:
    return f"--{'no-' * (option.default is True)}{option.key.replace('_', '-')}"


class Arguments:
    """What the user typed. A command takes what applies, and then refuses the rest rather than ignore it."""

    def __init__(self, typed: Namespace) -> None:
        self.output, self.force = typed.output, typed.force
        self._left = {name: value for name, value in vars(typed).items() if name not in _ALWAYS and value is not None}

    def __contains__(self, name: str) -> bool:
        return name in self._left

    def peek(self, name: str) -> Any:
        return self._left.get(name)

    def take(self, name: str, default: Any = None) -> Any:
        return self._left.pop(name, default)

    def options(self, options: type[Options]) -> dict[str, Any]:
        """Those that were typed and that apply, checked, as keywords for the job."""
        names = {each.name: _flag(each)[2:].replace("-", "_") for each in options.declared()}
        taken = options.applicable({name: self._left[key] for name, key in names.items() if key in self._left})
        for name in taken:
            del self._left[names[name]]
        return taken

    def refuse_the_rest(self) -> None:
        if flags := [f"--{name.replace('_', '-')}" for name in self._left]:
            verb = "it does" if len(flags) == 1 else "they do"
            raise RespMotionError(f"Leave out {' and '.join(flags)}: {verb} not apply with these inputs and options.")
