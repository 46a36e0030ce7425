"""Writing tables as CSV."""

import csv
from collections.abc import Iterable, Mapping
from typing import IO, Any

import numpy as np

from .atomic import PathLike, whole_file

Table = Mapping[str, Iterable[Any]]
"""Columns by name, all of one length."""


def write_table(table: Table, path: PathLike) -> None:
    """Write a table, whole or not at all. Text stays text when a spreadsheet opens it."""
    with whole_file(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([map(cell, row) for row in (table, *zip(*table.values(), strict=True))])


def record_row(file: IO[str], row: Mapping[str, Any], *, first: bool) -> None:
    """Add a row to an open CSV file, after the names if it is the first. It is flushed, so that a crash loses none."""
    csv.writer(file).writerows([map(cell, each) for each in ((row, row.values()) if first else (row.values(),))])
    file.flush()


def cell(value: object) -> object:
    """A value as a CSV cell."""
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    if isinstance(value, bool | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating):
        return round(float(value), 6) if np.isfinite(value) else ""
    return value
