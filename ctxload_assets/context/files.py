"""Facets from CSV files, and the choice of reader for any context file."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from ctxload_assets.context.calendars import MAX_CALENDAR_BYTES, read_calendar
from ctxload_assets.context.facets import TRUTHS, Facets
from ctxload_assets.context.records import read_records
from ctxload_assets.context.series import facet_rows, series_rows
from ctxload_assets.documents import read_text
from ctxload_assets.errors import InputError, naming
from ctxload_assets.tabular import MAX_TABLE_BYTES, TIME_COLUMNS, Table, is_blank, numbers, read_table
from ctxload_assets.time_spellings import with_date

_FROM, _TO = ("from", "start", "start_time"), ("to", "end", "until", "end_time")


def read_facets(path: Path, zone: str) -> Facets:
    with naming(path):
        if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
            facets = read_records(read_text(path, MAX_TABLE_BYTES), zone)
        elif path.suffix.lower() in (".ics", ".ical"):
            facets = read_calendar(read_text(path, MAX_CALENDAR_BYTES), path.stem, zone)
        else:
            facets = Facets.of(_table_rows(read_table(path, (*TIME_COLUMNS, *_FROM)), zone))
        if facets.rows.is_empty():
            raise InputError("the file holds no facet values", hint="docs/context.md shows the layouts.")
    return facets


def _table_rows(table: Table, zone: str) -> list[pl.DataFrame]:
    start, end = table.column(*_FROM, *TIME_COLUMNS), table.column(*_TO)
    assert start is not None
    if (day := table.column("date", "day")) and day != start:
        dated = table.rows.select(with_date(start, day)).to_series()
        if not dated.equals(table.rows[start]):
            table = replace(table, rows=table.rows.with_columns(dated).drop(day))
    starts, ends = _spans(table, start, end, zone)

    def rows(name: str, column: str, mine: pl.Series) -> pl.DataFrame:
        lines = table.lines.filter(mine)
        values = _typed(replace(table, rows=table.rows.filter(mine), lines=lines), column)
        if ends is None:
            return series_rows(name, starts.filter(mine), values)
        return facet_rows(name, starts.filter(mine), ends.filter(mine), values)

    if facet := table.column("facet"):
        table.refuse(facet, table.rows[facet].is_null(), "names no facet")
        value = table.column("value") or "value"
        given = pl.col(value) if value in table.rows.columns else pl.lit(None, pl.String)
        names = table.rows[facet].str.to_lowercase()
        # A facet that is only listed, with never a value, is an event.
        filled = pl.when(given.is_null().all().over(pl.lit(names))).then(pl.lit("true")).otherwise(given)
        table = replace(table, rows=table.rows.with_columns(filled.alias(value)))
        return [rows(name, value, names == name) for name in names.unique(maintain_order=True)]
    everything = starts.is_not_null()
    return [rows(name, name, everything) for name in table.rows.columns if name not in (start, end)]


def _spans(table: Table, start: str, end: str | None, zone: str) -> tuple[pl.Series, pl.Series | None]:
    if end is None:
        return table.times(start, zone), None
    # Read together, so that one column can show whether both have the day or the month first.
    both = pl.concat([table.rows[start], table.rows[end].alias(start)]).to_frame()
    times = replace(table, rows=both, lines=pl.concat([table.lines, table.lines])).times(start, zone)
    starts, ends = times.head(len(table.rows)), times.tail(len(table.rows))
    one_day = (starts == ends) & (starts == starts.dt.truncate("1d"))
    ends = starts.dt.offset_by("1d").zip_with(one_day, ends)
    table.refuse(end, ends <= starts, f"is not after its {start!r}", "The end is the first moment outside.")
    return starts, ends


def _typed(table: Table, column: str) -> pl.Series:
    texts = table.rows[column].set(is_blank(table.rows[column]), None)
    truths = texts.str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)
    if truths.count() == texts.count():
        return truths
    if 2 * numbers(texts, table.separator).count() > texts.count():
        return table.numbers(column)
    if 2 * truths.count() > texts.count():
        table.refuse(column, truths.is_null() & texts.is_not_null(), "is neither true nor false")
    return texts
