"""A facet's rows from typed values, and the step for which a value with only a time holds."""

import polars as pl

from ctxload_assets.errors import InputError
from ctxload_assets.tabular import column_key
from ctxload_assets.times import DAY_MS, HOUR_MS


def facet_rows(name: str, starts: pl.Series, ends: pl.Series, values: pl.Series) -> pl.DataFrame:
    """The values' type decides the facet's kind. Null values are left out."""
    if not column_key(name):
        raise InputError(f"{name!r} cannot name a facet", hint="Use letters or digits.")
    kind = "boolean" if values.dtype == pl.Boolean else "string" if values.dtype == pl.String else "numeric"
    value = pl.col("value")
    return (
        pl.DataFrame({"start": starts.dt.epoch("ms"), "end": ends.dt.epoch("ms"), "value": values})
        .drop_nulls()
        .with_columns(
            facet=pl.lit(column_key(name)),
            kind=pl.lit(kind),
            number=pl.lit(None) if kind == "string" else value.cast(pl.Float64),
            text=value.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
            if kind == "string"
            else pl.lit(None),
        )
    )


def series_rows(name: str, times: pl.Series, values: pl.Series) -> pl.DataFrame:
    """Rows for values that have only a time. A measurement's gaps do not shorten its step."""
    measured = values.dtype.is_numeric()
    clock = (
        (times.filter(values.is_not_null()) if measured else times).dt.replace_time_zone(None).unique().sort()
    )
    steps = clock.diff().drop_nulls().dt.total_milliseconds()
    usual = int(steps.mode().sort()[0]) if len(steps) else 0
    regular = 2 * (steps == usual).sum() > max(len(steps), 2)
    # A list of events, such as each Friday's sale, is no series of weeks.
    varies = values.n_unique() > 1
    whole_days = (clock == clock.dt.truncate("1d")).all()
    if (regular and (varies or usual <= HOUR_MS)) or (measured and varies and 0 < usual <= DAY_MS):
        step = usual
    else:
        step = DAY_MS if whole_days else min(usual or HOUR_MS, HOUR_MS)
    if step % DAY_MS:
        ends = times.dt.offset_by(f"{step}ms")
    else:
        ends = times.dt.offset_by("1mo" if 28 <= step // DAY_MS <= 31 else f"{step // DAY_MS}d")
    order = times.arg_sort()
    return facet_rows(name, times[order], ends[order], values[order])
