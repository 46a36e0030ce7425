"""The errors that the library raises."""

from collections.abc import Collection


class RespMotionError(ValueError):
    """Bad input. The message says what was found, what was expected and what to do."""


class Cancelled(Exception):  # noqa: N818 (a request, not a fault)
    """A progress callback asked for the job to stop."""


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise RespMotionError(f"Unknown {name} {value!r}. Use one of: {', '.join(choices)}.")
