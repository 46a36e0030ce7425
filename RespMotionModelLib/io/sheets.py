"""Reading tables of numbers as people and spreadsheets save them."""

import csv
import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError
from .atomic import PathLike

_MOST_BYTES = 200_000_000
_SEPARATORS = (";", "\t", ",", "|", " ")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[]?(-*|m?s|sec|[cm]m|%|a\.?u\.?)[)\]]?", re.IGNORECASE)
_NOT_DATA = re.compile(r"#( .*)?|(grand )?total:?|sum:?|mean:?|average:?", re.IGNORECASE)
_SAMPLE_LINES = 200

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def read_lines(path: PathLike) -> list[str]:
    file = Path(path)
    if not file.is_file():
        raise RespMotionError(f"There is no file {file}.")
    if file.stat().st_size > _MOST_BYTES:
        raise RespMotionError(f"{file} is larger than the limit of {_MOST_BYTES // 10**6} MB for a table.")
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise RespMotionError(f"{file} is not UTF-8 text; it may be UTF-16 or a workbook. Save it as CSV UTF-8.")
    return text.replace("\N{MINUS SIGN}", "-").split("\n")


class Sheet:
    """The rows of a delimited text file, below any title. `names` are its column heads in lower case, if it has any.

    With `text_columns`, the table need hold no numbers, but it must have heads, and spaces do not separate its cells.
    """

    def __init__(
        self,
        path: PathLike,
        lines: Sequence[str] | None = None,
        names: Sequence[str] | None = None,
        *,
        text_columns: bool = False,
    ) -> None:
        self.path = Path(path)
        numbered = [
            (n, line) for n, line in enumerate(read_lines(path) if lines is None else lines, start=1) if line.strip()
        ]
        separators, evidence = (_SEPARATORS[:-1], _divided_rows) if text_columns else (_SEPARATORS, _evidence)
        try:
            separator = max(separators, key=lambda each: evidence(_split(numbered[:_SAMPLE_LINES], each)))
            rows = _split(numbered, separator)
        except csv.Error as error:
            raise RespMotionError(f"{self.path} is not a table ({error}). Expected CSV.") from error
        first, heads = (_above_text if text_columns else _above_numbers)(rows[:_SAMPLE_LINES])
        if first is None:
            raise RespMotionError(f"Found no rows{' of numbers' * (not text_columns)} in {self.path}. Expected CSV.")
        named = [cells for cells in heads if not all(map(_UNIT.fullmatch, cells))]
        self.heads = list(names or (named[-1] if named else []))
        if heads and not names and heads[-1] not in named:  # a row of units below the names
            self.heads = [f"{name} ({unit})" for name, unit in zip_longest(self.heads, heads[-1], fillvalue="")]
        self.names = [name.lstrip("# ").casefold() for name in self.heads]
        self.rows = [row for row in rows[first:] if row[1] not in heads and not _NOT_DATA.fullmatch(row[1][0])]
        for line, cells in self.rows if self.names else ():
            if any(cells[len(self.names) :]):
                raise RespMotionError(
                    f"Line {line} of {self.path} has more cells than the {len(self.names)} column heads. "
                    "If commas are decimal marks there, separate the columns with semicolons."
                )

    @property
    def width(self) -> int:
        return len(self.names) or len(self.rows[0][1])

    @property
    def keys(self) -> list[str]:
        """The names without a unit in brackets, and with underscores between their words."""
        return ["_".join(re.sub(r"[(\[].*", "", name).split()) for name in self.names]

    def find(self, pattern: str) -> int | None:
        """The first column whose key matches."""
        return next((column for column, key in enumerate(self.keys) if re.fullmatch(pattern, key)), None)

    def require_unit(self, column: int, unit: str) -> None:
        """Refuse a column of seconds or mm whose head names another unit of time or length."""
        found = re.search(r"[(\[] *(m?s|min|[cm]?m)[ )\]]", "".join(self.names[column : column + 1]))
        if found and found[1] != unit:
            raise RespMotionError(
                f"The column '{self.heads[column]}' of {self.path} is in {found[1]}. Expected {unit}."
            )

    def texts(self, column: int) -> list[str]:
        return [cells[column] if column < len(cells) else "" for _, cells in self.rows]

    def is_numeric(self, column: int) -> bool:
        return _count_numbers(self.texts(column)) > len(self.rows) / 2

    def numbers(self, column: int) -> Array:
        """A column of numbers, with a point or a comma as the decimal mark."""
        texts = self.texts(column)
        mixed = any("." in text for text in texts)
        for (line, _), text in zip(self.rows, texts, strict=True):
            if not _NUMBER.fullmatch(text) or (mixed and "," in text):
                raise RespMotionError(
                    f"Line {line} of {self.path} has '{text[:30]}' in column {column + 1}. "
                    "Expected a plain number, with no thousands separator. Correct or remove that line."
                )
        return np.array([text.replace(",", ".") for text in texts], float)


def _split(lines: Sequence[tuple[int, str]], separator: str) -> list[Row]:
    reader = csv.reader((line for _, line in lines), delimiter=separator, skipinitialspace=True)
    rows = ((lines[reader.line_num - 1][0], [cell.strip() for cell in cells]) for cells in reader)
    return [row for row in rows if any(row[1])]


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)


def _evidence(rows: list[Row]) -> float:
    """How much a separator looks like the right one: it leaves numbers, in more than one column, and little else."""
    return sum(_count_numbers(cells) / sum(map(bool, cells)) for _, cells in rows if len(cells) > 1)


def _divided_rows(rows: list[Row]) -> float:
    return sum(len(cells) > 1 for _, cells in rows)


def _above_numbers(rows: list[Row]) -> tuple[int | None, list[list[str]]]:
    """The first row of data, and the rows above it that could be heads."""
    counts = [_count_numbers(cells) for _, cells in rows]
    usual = int(np.median([count for count in counts if count] or [1]))
    first = next((n for n, count in enumerate(counts) if count > usual / 2), None)
    while first and counts[first - 1] and len(rows[first - 1][1]) == len(rows[first][1]):
        first -= 1  # a row of data with gaps in it
    return first, [cells for _, cells in rows[:first] if sum(map(bool, cells)) >= usual]


def _above_text(rows: list[Row]) -> tuple[int | None, list[list[str]]]:
    """Likewise. The heads are the first row that is as wide as most, and is not a title alone in its row."""
    usual = np.median([len(cells) for _, cells in rows] or [0])
    for n, (_, cells) in enumerate(rows):
        if len(cells) >= usual and sum(map(bool, cells)) >= min(2, usual) and not _NOT_DATA.fullmatch(cells[0]):
            return n + 1, [cells]
    return None, []
