"""A table of surrogate signals, with a row for each frame."""

import re

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError
from .atomic import PathLike
from .sheets import Sheet

_NO_SIGNAL = re.compile(r"(t|time|seconds|frame|slice|image|index|row|number)?(_(m?s|index|number|no\.?))?")


def read_signals(path: PathLike) -> Array:
    """Read surrogate signals for `fit_model`.

    Args:
        path: A text table with a row for each frame and a column for each signal, with or without heads. Columns of
            text are left out, and so are those with an empty head or one such as `time`, `frame`, `slice` or `index`.

    Returns:
        The values as [frame, signal], in the file's units.

    Raises:
        RespMotionError: If the file is missing, is not a table, holds no signal, or has a gap in one.
    """
    sheet = Sheet(path)
    named = [column for column, key in enumerate(sheet.keys) if not _NO_SIGNAL.fullmatch(key)]
    columns = [column for column in (named if sheet.names else range(sheet.width)) if sheet.is_numeric(column)]
    if not columns:
        raise RespMotionError(
            f"Found no signal in {path}, only: {', '.join(sheet.heads) or 'text'}. Expected a column of numbers."
        )
    return np.column_stack([sheet.numbers(column) for column in columns])
