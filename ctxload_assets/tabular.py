"""CSV files as people save them: any separator and letter case, titles, blank rows, decimal commas."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ctxload_assets.documents import read_text
from ctxload_assets.errors import InputError
from ctxload_assets.times import parse_times

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30
MAX_TABLE_BYTES = 512 * 2**20
TIME_COLUMNS = ("time", "timestamp", "datetime", "date_time", "date", "day", "ds")
# Polars takes texts from Python far faster than lists of them.
_CELL_END = "\x00"
_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "nan", "null")


def column_key(name: str) -> str:
    """
    >>> column_key(" User-Agent ")
    'user_agent'
    """
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")


def find_header(
    lines: Sequence[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str, list[str]] | None:
    """The index, separator and cells of the first line whose column keys satisfy `is_header`."""
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:
                continue
            if is_header([column_key(cell) for cell in cells]):
                return index, separator, [cell.strip() for cell in cells]
    return None


@dataclass(frozen=True)
class Table:
    """Text cells under the header's names, with empty cells as null, and each row's line in the file."""

    path: Path
    rows: pl.DataFrame
    lines: pl.Series
    separator: str

    def column(self, *keys: str) -> str | None:
        """The name of the first of these columns that the table has."""
        names = {column_key(name): name for name in self.rows.columns}
        return next((names[key] for key in keys if key in names), None)

    def refuse(self, column: str, bad: pl.Series, what: str, hint: str | None = None) -> None:
        """Raise for the first row that `bad` marks, if there is one."""
        if bad.any():
            row = bad.arg_true()[0]
            cause = f"{self.rows[column][row] or ''!r} in column {column!r} {what}"
            raise InputError(cause, place=f"{self.path}:{self.lines[row]}", hint=hint)

    def times(self, column: str, zone: str, *, optional: bool = False) -> pl.Series:
        times = parse_times(self.rows[column], zone, place=self.path)
        bad = times.is_null() & (self.rows[column].is_not_null() | (not optional))
        self.refuse(column, bad, "is not a time", "Write it like 2025-11-28T09:00.")
        return times

    def numbers(self, column: str) -> pl.Series:
        values = numbers(self.rows[column], self.separator, place=self.path)
        self.refuse(column, values.is_null() & ~is_blank(self.rows[column]), "is not a number")
        return values


def read_table(path: Path, anchors: Sequence[str] | None = TIME_COLUMNS) -> Table:
    """Read the table whose header has one of the `anchors` and at least one more column.

    Without anchors, the header is the first row with several columns, or else the first row.
    """
    text = read_text(path, MAX_TABLE_BYTES)
    lines = text.split("\n", HEADER_WITHIN)
    found = find_header(
        lines, lambda keys: sum(map(bool, keys)) > 1 and bool(set(keys) & set(anchors or keys))
    )
    found = found or (None if anchors else find_header(lines, any))
    if found is None:
        needs = f"It needs a column named {anchors[0]!r} and one more." if anchors else "The file is empty."
        raise InputError(f"found no header row in the first {HEADER_WITHIN} lines", place=path, hint=needs)
    start, separator, header = found
    named = [column_key(name) for name in header if name]
    if repeated := [key for key in named if named.count(key) > 1]:
        raise InputError(f"column {repeated[0]!r} appears twice", place=f"{path}:{start + 1}")
    body = text.split("\n", start + 1)[start + 1 :]
    records = _records("".join(body), separator, path, start + 2)
    cells = [
        pl.col("cells").list.get(at, null_on_oob=True).str.strip_chars().replace("", None).alias(str(at))
        for at in range(len(header))
    ]
    beyond = pl.col("cells").list.slice(len(header)).list.join("").str.strip_chars() != ""
    rows = records.select("line", *cells, beyond=beyond, count=pl.col("cells").list.len())
    first, *others = columns = [pl.col(str(at)) for at in range(len(header))]
    alone = pl.all_horizontal(~pl.col("beyond"), *(cell.is_null() for cell in others))
    is_header = pl.all_horizontal(
        cell.eq_missing(pl.lit(name or None)) for cell, name in zip(columns, header, strict=True)
    )
    rows = rows.filter(~(alone & first.str.starts_with("#").fill_null(True)), ~is_header)
    for line, count in rows.filter("beyond").head(1).select("line", "count").rows():
        raise _bad_quoting(f"{count} cells under a header of {len(header)}", separator, f"{path}:{line}")
    named_cells = (cell.alias(name) for cell, name in zip(columns, header, strict=True) if name)
    return Table(path, rows.select(named_cells), rows["line"], separator)


def _records(body: str, separator: str, path: Path, first_line: int) -> pl.DataFrame:
    """Each record's `cells` and `line`. Without quotes a record is a line, which Polars splits ten times as fast."""
    if '"' not in body:
        cells = pl.Series("cells", [body]).str.split("\n").explode().str.split(separator)
        return cells.to_frame().with_row_index("line", first_line)
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        records = [(first_line - 1 + reader.line_num, _CELL_END.join(cells)) for cells in reader]
    except csv.Error as error:
        raise _bad_quoting(str(error), separator, f"{path}:{first_line - 1 + reader.line_num}") from None
    joined = pl.DataFrame(records, {"line": pl.UInt32, "cells": pl.String}, orient="row")
    return joined.with_columns(pl.col("cells").str.split(_CELL_END))


def _bad_quoting(cause: str, separator: str, place: str) -> InputError:
    hint = f"Put quotes around a value that holds {separator!r}, and close each quote."
    return InputError(cause, place=place, hint=hint)


def is_blank(texts: pl.Series) -> pl.Series:
    return texts.fill_null("").str.to_lowercase().is_in(_NO_VALUE)


def numbers(texts: pl.Series, separator: str = ",", *, place: object = None) -> pl.Series:
    """Read a column with a decimal point or comma and any digit grouping; other text becomes null."""
    direct = texts.cast(pl.Float64, strict=False)
    if separator != ";" and direct.is_finite().sum() == texts.count():
        return direct
    plain = texts.str.normalize("NFKC").str.replace_all("[\\s'\u2019]", "").str.replace("\u2212", "-")
    # Accounting formats write a negative number as (5) or 5-.
    plain = plain.str.replace(r"^\(([0-9.,]+)\)$|^([0-9.,]+)-$", "-${1}${2}")

    def read(decimal: str, group: str) -> pl.Series:
        grouped = plain.str.contains(rf"^[+-]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{decimal}]\d*)?$")
        digits = plain.str.replace_all(group, "", literal=True).str.replace(decimal, ".", literal=True)
        values = digits.cast(pl.Float64, strict=False)
        valid = (grouped | ~plain.str.contains(group, literal=True)) & values.is_finite()
        return values.set(~valid.fill_null(False), None)

    point, comma = read(".", ","), read(",", ".")
    if point.null_count() != comma.null_count():
        return min(point, comma, key=pl.Series.null_count)
    differing = texts.filter(point != comma)
    # Only files with semicolons come from places that group digits with dots.
    if differing.is_empty() or (separator != ";" and "," not in differing[0]):
        return point
    raise InputError(
        f"cannot tell whether {differing[0]!r} in column {texts.name!r} is a fraction or thousands",
        place=place,
        hint="Save the numbers without digit grouping, or as a comma-separated file with decimal points.",
    )
