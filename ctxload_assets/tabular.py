"""CSV files as people save them: any separator and letter case, titles, blank rows, decimal commas."""

import csv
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
    lines: Sequence[int]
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
    lines = read_text(path, MAX_TABLE_BYTES).split("\n")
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
    body = (line + "\n" for line in lines[start + 1 :])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    rows, numbered = [], []
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if not any(cells) or cells == header or (cells[0].startswith("#") and not any(cells[1:])):
                continue
            if any(cells[len(header) :]):
                raise csv.Error(f"{len(cells)} cells under a header of {len(header)}")
            rows.append((cells + [""] * len(header))[: len(header)])
            numbered.append(start + 1 + reader.line_num)
    except csv.Error as error:
        hint = f"Put quotes around a value that holds {separator!r}, and close each quote."
        raise InputError(str(error), place=f"{path}:{start + 1 + reader.line_num}", hint=hint) from None
    columns = {name: [row[index] or None for row in rows] for index, name in enumerate(header) if name}
    return Table(path, pl.DataFrame(columns, dict.fromkeys(columns, pl.String)), numbered, separator)


def is_blank(texts: pl.Series) -> pl.Series:
    return texts.fill_null("").str.to_lowercase().is_in(_NO_VALUE)


def numbers(texts: pl.Series, separator: str = ",", *, place: object = None) -> pl.Series:
    """Read a column with a decimal point or comma and any digit grouping; other text becomes null."""
    plain = texts.str.normalize("NFKC").str.replace_all("[\\s'\u2019]", "").str.replace("\u2212", "-")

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
