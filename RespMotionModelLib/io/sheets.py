"""Reading tables as people and spreadsheets save them."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError
from .atomic import PathLike

_MOST_BYTES = 200_000_000
_SEPARATORS = (";", "\t", ",", "|", " ")
_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?", re.IGNORECASE)
_GAPS = frozenset(("", "nan", "na", "n/a", "#n/a"))
_UNIT = re.compile(r"[(\[]?(-*|m?s|sec|[cm]m|%|a\.?u\.?)[)\]]?", re.IGNORECASE)
_NOT_DATA = re.compile(r"#( .*)?|(grand )?total:?|sum:?|mean:?|average:?", re.IGNORECASE)
_SAMPLE_LINES = 200
_BLOCK = 4000  # cells

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def each_line(path: PathLike) -> Iterator[str]:
    file = Path(path)
    if not file.is_file():
        raise RespMotionError(f"There is no file {file}.")
    if file.stat().st_size > _MOST_BYTES:
        raise RespMotionError(f"{file} is larger than the limit of {_MOST_BYTES // 10**6} MB for a table.")
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        for line in text:
            if "\0" in line:
                raise RespMotionError(
                    f"{file} is not UTF-8 text; it may be UTF-16 or a workbook. Save it as CSV UTF-8."
                )
            yield line.rstrip("\n").replace("\N{MINUS SIGN}", "-")


def read_lines(path: PathLike) -> list[str]:
    return list(each_line(path))


class Sheet:
    """The rows of a delimited text file, below any title. `names` are its column heads in lower case, if it has any.

    With `text_columns`, the table need hold no numbers, but it must have heads, and spaces do not separate its cells.
    A column is kept as blocks of joined text, since a string for each cell would take 25 times the file's size.
    """

    def __init__(
        self,
        path: PathLike,
        lines: Iterable[str] | None = None,
        names: Sequence[str] | None = None,
        *,
        text_columns: bool = False,
    ) -> None:
        self.path = Path(path)
        numbered = (each for each in enumerate(each_line(path) if lines is None else lines, 1) if each[1].strip())
        sample = list(islice(numbered, _SAMPLE_LINES))
        separators, evidence = (_SEPARATORS[:-1], _divided_rows) if text_columns else (_SEPARATORS, _evidence)
        try:
            separator = max(separators, key=lambda each: evidence(list(_split(sample, each))))
            rows = _split(chain(sample, numbered), separator)
            top = list(islice(rows, _SAMPLE_LINES))
            first, heads = (_above_text if text_columns else _above_numbers)(top)
            if first is None:
                raise RespMotionError(
                    f"Found no rows{' of numbers' * (not text_columns)} in {self.path}. Expected CSV."
                )
            self.heads = list(names or _joined_heads(heads))
            self.names = [name.lstrip("# ").casefold() for name in self.heads]
            self.width = len(self.names) or len(top[first][1])
            below = (row for row in chain(top[first:], rows) if row[1] not in heads)
            self._keep(row for row in below if not _is_remark(row[1], text_columns))
        except csv.Error as error:
            raise RespMotionError(f"{self.path} is not a table ({error}). Expected CSV.") from error

    def _keep(self, rows: Iterator[Row]) -> None:
        self._lines, self._blocks = array("I"), [list[str]() for _ in range(self.width)]
        while block := list(islice(rows, _BLOCK // self.width + 1)):
            for line, cells in block:
                if self.names and any(cells[self.width :]):
                    raise RespMotionError(
                        f"Line {line} of {self.path} has more cells than the {self.width} column heads. "
                        "If commas are decimal marks there, separate the columns with semicolons."
                    )
                self._lines.append(line)
                cells.extend([""] * (self.width - len(cells)))
            if len(self) * self.width > _MOST_BYTES:
                raise RespMotionError(f"{self.path} has more than the limit of {_MOST_BYTES:,} cells for a table.")
            for column, blocks in enumerate(self._blocks):
                blocks.append("\0".join([cells[column] for _, cells in block]))

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def keys(self) -> list[str]:
        """The names without a unit in brackets, and with underscores between their words."""
        return ["_".join(re.sub(r"[(\[].*", "", name).split()) for name in self.names]

    def find(self, *patterns: str) -> int | None:
        """The first column whose key matches the first pattern that any does. Its name must not be repeated."""
        keys = self.keys
        column = next((n for pattern in patterns for n, key in enumerate(keys) if re.fullmatch(pattern, key)), None)
        if column is not None and self.names.count(self.names[column]) > 1:
            raise RespMotionError(f"{self.path} has several columns called '{self.heads[column]}'. Keep only one.")
        return column

    def require_unit(self, column: int, unit: str) -> None:
        """Refuse a column of seconds or mm whose head names another unit of time or length."""
        found = re.search(r"[(\[] *(m?s|min|[cm]?m)[ )\]]", "".join(self.names[column : column + 1]))
        if found and found[1] != unit:
            raise RespMotionError(
                f"The column '{self.heads[column]}' of {self.path} is in {found[1]}. Expected {unit}."
            )

    def texts(self, column: int) -> list[str]:
        return list(self._cells(column))

    def is_numeric(self, column: int) -> bool:
        return _count_numbers(self._cells(column)) > len(self) / 2

    def numbers(self, column: int, *, gaps: bool = False) -> Array:
        """A column of numbers, with a point or a comma as the decimal mark. With `gaps`, an empty cell is NaN."""
        mixed = any("." in block for block in self._blocks[column])

        def number(line: int, text: str) -> float:
            if _NUMBER.fullmatch(text) and not (mixed and "," in text):
                return float(text.replace(",", "."))
            if gaps and text.lower() in _GAPS:
                return np.nan
            raise RespMotionError(
                f"Line {line} of {self.path} has '{text[:30]}' in column {column + 1}. "
                "Expected a plain number, with no thousands separator. Correct or remove that line."
            )

        return np.fromiter(map(number, self._lines, self._cells(column)), float, len(self))

    def _cells(self, column: int) -> Iterator[str]:
        return chain.from_iterable(block.split("\0") for block in self._blocks[column])


def _split(lines: Iterable[tuple[int, str]], separator: str) -> Iterator[Row]:
    number = 0

    def texts() -> Iterator[str]:
        nonlocal number
        for place, line in lines:
            number = place
            yield line

    for row in csv.reader(texts(), delimiter=separator, skipinitialspace=True):
        if any(cells := [cell.strip() for cell in row]):
            yield number, cells


def _count_numbers(cells: Iterable[str]) -> int:
    """A word for a missing number counts as one."""
    return sum(1 for cell in cells if cell and (_NUMBER.fullmatch(cell) or cell.lower() in _GAPS))


def _evidence(rows: list[Row]) -> float:
    """How much a separator looks like the right one: it leaves numbers, in more than one column, and little else."""
    return sum(_count_numbers(cells) / sum(map(bool, cells)) for _, cells in rows if len(cells) > 1)


def _divided_rows(rows: list[Row]) -> float:
    return sum(len(cells) > 1 for _, cells in rows)


def _is_units(cells: list[str]) -> bool:
    return all(map(_UNIT.fullmatch, cells))


def _above_numbers(rows: list[Row]) -> tuple[int | None, list[list[str]]]:
    """The first row of data, and the rows above it that could be heads. An index column may have no name."""
    counts = [_count_numbers(cells) for _, cells in rows]
    usual = int(np.median([count for count in counts if count] or [1]))
    first = next((n for n, count in enumerate(counts) if count > usual / 2), None)
    if first is None:
        return None, []
    width = len(rows[first][1])
    while first and counts[first - 1] and len(rows[first - 1][1]) == width:
        first -= 1  # a row of data with gaps in it
    above = [cells for _, cells in rows[:first]]
    heads = [n for n, cells in enumerate(above) if 1 + sum(map(bool, cells[1:])) >= usual or _is_units(cells)]
    while heads and first > heads[-1] + 1 and len(above[first - 1]) == width:
        first -= 1  # one with a name, and no numbers
    return first, [above[n] for n in heads]


def _above_text(rows: list[Row]) -> tuple[int | None, list[list[str]]]:
    """Likewise. The heads are the first row that is as wide as most, and is not a title alone in its row."""
    usual = np.median([len(cells) for _, cells in rows] or [0])
    for n, (_, cells) in enumerate(rows):
        if len(cells) >= usual and sum(map(bool, cells)) >= min(2, usual) and not _NOT_DATA.fullmatch(cells[0]):
            return n + 1, [cells]
    return None, []


def _is_remark(cells: list[str], text_columns: bool) -> bool:
    """A comment or a total. In a table of text, a row with more text in it is data, whatever its name."""
    has_text = text_columns and not cells[0].startswith("#") and _count_numbers(cells) < sum(map(bool, cells[1:]))
    return bool(_NOT_DATA.fullmatch(cells[0])) and not has_text


def _joined_heads(heads: list[list[str]]) -> list[str]:
    """The last row of names, with the units of a row below it."""
    named = [cells for cells in heads if not _is_units(cells)]
    if heads and heads[-1] not in named:
        pairs = zip_longest(named[-1] if named else [], heads[-1], fillvalue="")
        return [f"{name} ({unit})" if unit else name for name, unit in pairs]
    return named[-1] if named else []
