"""The columnar reader behind `times.parse_times`: quick paths for servers, a lenient one for people."""

from collections.abc import Callable
from typing import Literal

import polars as pl

from ctxload_assets.errors import InputError

_TEXT = pl.col("text")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ANY_SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    r"(?P<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]) *"
    r"(?P<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?P<c>[0-9]{1,4})\.?"
    r"(?:(?:[t:, _]+| at )(?P<hour>[0-9]{1,2})"
    r"(?:[:.](?P<minute>[0-9]{2})(?:[:.](?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?)?"
    r" *(?P<half>[ap]m)?)?"
    r" *(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_h>[0-9]{2}):?(?P<zone_m>[0-9]{2})?)?(?: [a-z]{3,4})?$"
)
# Spreadsheets count days from 1899-12-30.
_SERIAL_EPOCH_DAYS = 25_569
_YEAR_1900_MS, _YEAR_2200_MS = -2_208_988_800_000, 7_258_118_400_000


def read_times(
    texts: pl.Series, zone: str, order: Literal["day-first", "month-first"] | None, place: object
) -> pl.Series:
    rows = texts.cast(pl.String).alias("text").to_frame()
    sample = rows.drop_nulls().gather_every(max(1, len(rows) // 16))
    quick = next(
        (way(zone) for way in _QUICK_WAYS if sample.select(way(zone).is_not_null().mean() > 0.5).item()),
        pl.lit(None, pl.Int64),
    )
    ms = rows.with_columns(ms=quick)["ms"]
    left = (ms.is_null() & texts.is_not_null()).arg_true()
    if len(left):
        ms.scatter(left, _lenient(rows[left], zone, order, place))
    plausible = pl.when(pl.first().is_between(_YEAR_1900_MS, _YEAR_2200_MS)).then(pl.first())
    moments = plausible.cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
    return ms.to_frame().select(moments).to_series().alias(texts.name)


def _naive(text: pl.Expr, layout: str) -> pl.Expr:
    return text.str.to_datetime(layout, time_unit="ms", strict=False, cache=False)


def with_zone(naive: pl.Expr, zone: str | None) -> pl.Expr:
    """A repeated hour is read as its first pass, and a skipped one as the hour after it."""
    return pl.coalesce(
        shifted.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for shifted in (naive, naive + pl.duration(hours=1, time_unit="ms"))
    )


def _on_clock(naive: pl.Expr, zone: str) -> pl.Expr:
    return (naive if zone == "UTC" else with_zone(naive, zone)).dt.epoch("ms")


def with_date(time: str, date: str) -> pl.Expr:
    """The column `time`, with the column `date` in front where it is only a time of day."""
    only_clock = pl.col(time).str.contains("^[0-9]{1,2}:")
    return pl.when(only_clock).then(pl.col(date) + " " + pl.col(time)).otherwise(time).alias(time)


def _common_log(_: str) -> pl.Expr:
    # Polars reads %z five times slower than this arithmetic.
    offset = _TEXT.str.slice(20).str.strip_prefix(" ").cast(pl.Int64, strict=False)
    minutes = offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)
    return _naive(_TEXT.str.slice(0, 20), "%d/%b/%Y:%H:%M:%S").dt.epoch("ms") - minutes * 60_000


def _epoch(_: str) -> pl.Expr:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    number = _TEXT.cast(pl.Float64, strict=False)
    per_ms = pl.when(number < 1e11).then(1e-3).when(number < 1e14).then(1).when(number < 1e17).then(1e3)
    return pl.when(number >= 1e8).then((number / per_ms.otherwise(1e6)).round().cast(pl.Int64, strict=False))


_QUICK_WAYS: tuple[Callable[[str], pl.Expr], ...] = (
    _common_log,
    lambda _: _naive(_TEXT, "%Y-%m-%dT%H:%M:%S%.fZ").dt.epoch("ms"),
    lambda _: _naive(_TEXT, "%Y-%m-%dT%H:%M:%S%.f%#z").dt.epoch("ms"),
    lambda zone: _on_clock(_naive(_TEXT, "%Y-%m-%dT%H:%M:%S%.f"), zone),
    lambda zone: _on_clock(_naive(_TEXT, "%Y-%m-%d %H:%M:%S%.f"), zone),
    lambda zone: _on_clock(_naive(_TEXT, "%d/%b/%Y:%H:%M:%S%.f"), zone),
    _epoch,
)


def _lenient(rows: pl.DataFrame, zone: str, order: str | None, place: object) -> pl.Series:
    tidy = _TEXT.str.strip_chars(" \t\u00a0[]'\"").str.to_lowercase().str.replace_all(r"\s+", " ")
    spread = tidy.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)(z?)$", "$1-$2-$3 $4:$5:$6$7")
    parts = (
        rows.select(text=spread.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3"))
        .with_columns(_TEXT.str.extract_groups(_ANY_SPELLING).alias("parts"))
        .unnest("parts")
    )

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    def month(name: str) -> pl.Expr:
        named = pl.col(name).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None)
        return pl.coalesce(number(name), named)

    year_first = pl.col("a").str.len_bytes().eq(4) & number("a").is_not_null()
    # Dates with dots are day-first everywhere.
    open_order = ~year_first & number("a").is_not_null() & number("b").is_not_null() & (pl.col("mark") != ".")
    if order is None:
        order = _date_order(parts.filter(open_order).select(_TEXT, number("a"), number("b")), place)
    month_first = number("a").is_null() | (open_order & (order == "month-first"))
    short_year = number("c") + pl.when(pl.col("c").str.len_bytes() == 2).then(2000).otherwise(0)
    day = pl.format(
        "{}-{}-{}",
        pl.when(year_first).then(number("a")).otherwise(short_year),
        pl.when(month_first).then(month("a")).otherwise(month("b")),
        pl.when(year_first).then(number("c")).when(month_first).then(number("b")).otherwise(number("a")),
    )
    hour, minute, second = (number(name).fill_null(0) for name in ("hour", "minute", "second"))
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    fraction = pl.col("fraction").str.pad_end(3, "0").str.head(3).cast(pl.Int64).fill_null(0)
    clock_ms = ((hour * 60 + minute) * 60 + second) * 1000 + fraction
    valid = (clock_ms <= 86_400_000) & (minute < 60) & (second <= 60)
    naive_ms = pl.when(valid).then(_naive(day, "%Y-%m-%d").dt.epoch("ms") + clock_ms)
    offset = (number("zone_h") * 60 + number("zone_m").fill_null(0)) * 60_000
    offset = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    serial = _TEXT.str.replace(",", ".").cast(pl.Float64, strict=False)
    serial_s = pl.when(serial.is_between(30_000, 80_000)).then((serial - _SERIAL_EPOCH_DAYS) * 86_400)
    local_ms = pl.coalesce(naive_ms, serial_s.round().cast(pl.Int64) * 1000)
    moment = pl.coalesce(
        naive_ms - offset,
        pl.when(pl.col("utc").is_not_null()).then(naive_ms),
        _on_clock(local_ms.cast(pl.Datetime("ms")), zone),
        _epoch(zone),
    )
    return parts.select(moment).to_series()


def _date_order(dates: pl.DataFrame, place: object) -> str:
    day_first, month_first = (dates["a"] > 12).any(), (dates["b"] > 12).any()
    unclear = dates.filter(pl.col("a") != pl.col("b"))
    if day_first == month_first and len(unclear):
        raise InputError(
            f"cannot tell whether {unclear['text'][0]!r} has the day or the month first",
            place=place,
            hint="Write dates like 2025-11-28. For a log, you can set `date_order: day-first` or "
            "`month-first` in ctxload.yaml, or pass --date-order to `ctxload init`.",
        )
    return "month-first" if month_first else "day-first"
