"""A load history in a CSV file: a time column, and a column per group."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from ctxload_assets.arrays import Floats
from ctxload_assets.errors import InputError
from ctxload_assets.forecast.counts import Counts
from ctxload_assets.forecast.notation import Notation, notation_of
from ctxload_assets.forecast.steps import on_clock, wall_clock
from ctxload_assets.tabular import TIME_COLUMNS, Table, column_key, read_table
from ctxload_assets.times import DAY_MS, HOUR_MS, MINUTE_MS, WEEK_MS, in_zone, to_ms

MOST_ROWS = 5_000_000
SUMMARY_COLUMNS = ("total", "total_low", "total_high")


@dataclass(frozen=True)
class LoadFile:
    groups: tuple[str, ...]
    history: Counts
    notation: Notation
    zone: str
    notes: tuple[str, ...]

    def times_until(self, until: datetime) -> pl.Series:
        """The history's rows continued, up to before `until`."""
        step, end = self.history.row, to_ms(in_zone(until, self.zone))
        last = self.history.time.tail(1).dt.convert_time_zone(self.notation.zone)
        count = (end - last.dt.epoch("ms")[0] + HOUR_MS) // step
        if count > MOST_ROWS:
            raise InputError(
                f"the forecast would have {count:,} rows, and the limit is {MOST_ROWS:,}",
                hint="Choose an earlier --until, or a history with a longer step.",
            )
        ahead = step * np.arange(1, count + 1, dtype=np.int64)
        if step > HOUR_MS or not self.notation.zoned:
            times = on_clock(wall_clock(last)[0] + ahead, self.notation.zone).unique().sort()
        else:
            times = pl.Series(last.dt.epoch("ms")[0] + ahead).cast(pl.Datetime("ms", "UTC"))
        times = times.filter(times.dt.epoch("ms") < end)
        if times.is_empty():
            raise InputError(
                f"--until leaves nothing to forecast: the history ends at {self.notation.write(last)[0]}",
                hint="Give a later time. The end is excluded.",
            )
        return times.dt.convert_time_zone(self.zone).alias("time")


def read_load(path: Path, zone: str | None) -> LoadFile:
    """Without a `zone`, people are taken to live by the clock on which the times are written."""
    table = read_table(path)
    column = table.column(*TIME_COLUMNS)
    assert column is not None
    if len(table.rows) < 2:
        raise InputError("a history needs at least two rows", place=path, hint="They show its step.")
    times = table.times(column, zone or "UTC")
    notation = notation_of(table.rows[column], times, zone or "UTC")
    groups, load = _load(table, [name for name in table.rows.columns if name != column])
    order = times.arg_sort().to_numpy()
    known = np.flatnonzero(~np.isnan(load[order]).any(axis=1))
    if not len(known):
        raise InputError(
            "no row has a number for every group", place=path, hint="Write 0 where there was no load."
        )
    step, order = _step(times[order], path), order[known]
    notes = []
    if repeated := len(times) - times.n_unique():
        notes.append(f"Rows with the same time were averaged ({repeated} of {len(times)}).")
    if len(known) < len(times):
        notes.append(f"Rows with an empty cell count as missing ({len(times) - len(known)} of {len(times)}).")
    if zone is None and notation.zone != "UTC" and not notation.zone.startswith("Etc/"):
        notes.append(
            f"The times' offsets were continued as in {notation.zone}; --timezone chooses another zone."
        )
    zone = zone or notation.zone
    history = Counts(times[order].dt.convert_time_zone(zone), step, (load[order],))
    return LoadFile(groups, history, notation, zone, tuple(notes))


def _load(table: Table, names: list[str]) -> tuple[tuple[str, ...], Floats]:
    columns = {name: table.numbers(name) for name in names}
    for name, values in columns.items():
        table.refuse(name, (values < 0).fill_null(False), "is negative", "Leave a missing value empty.")
    groups = [name for name in names if column_key(name) not in SUMMARY_COLUMNS] or names[:1]
    load = np.column_stack([columns[name].to_numpy() for name in groups]).astype(np.float64)
    # A group that began later has empty cells until then, which must not cost the others their past.
    filled = ~np.isnan(load)
    load[~np.logical_or.accumulate(filled) & filled.any(axis=1, keepdims=True)] = 0
    if (total := table.column("total")) and total not in groups:
        gap = np.abs(columns[total].to_numpy() - load.sum(axis=1))
        differs = pl.Series(gap > 0.01 * load.sum(axis=1) + len(groups) / 2)
        table.refuse(total, differs, "is not the groups' sum", "Remove it, or rename it if it is a group.")
    return tuple(groups), load


def _step(times: pl.Series, path: Path) -> int:
    """The usual distance between rows, allowing for gaps and for a collector's jitter."""
    gaps = np.diff(times.dt.epoch("ms").to_numpy())
    gaps = gaps[gaps > 0]
    if not len(gaps):
        raise InputError("all rows have the same time", place=path)
    low = np.quantile(gaps, 0.25, method="lower")
    usual = float(np.median(gaps[(gaps > low / 1.5) & (gaps < 1.5 * low)]))
    near = (unit * round(usual / unit) for unit in (DAY_MS, HOUR_MS, MINUTE_MS, 1000, 1))
    step = next(step for step in near if abs(step - usual) <= max(0.03 * usual, 0.5))
    if step > WEEK_MS or np.mean(np.abs(gaps / step - np.round(gaps / step)) < 0.15) < 0.6:
        raise InputError(
            "the rows are not at regular steps of a week or less",
            place=path,
            hint="Give the load per step, such as a row per hour. For access logs, use `ctxload init`.",
        )
    return step
