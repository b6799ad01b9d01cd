"""Facets from JSON: context records (Schulz et al. 2021, listing 1) and measurements (Hidiroglu 2019, 4.4)."""

from datetime import datetime

import polars as pl
from pydantic import Field, StrictBool, StrictFloat, ValidationError

from ctxload_assets.context.facets import Facets
from ctxload_assets.context.series import facet_rows, series_rows
from ctxload_assets.documents import Model, Texts, describe_problem, json_values, listed
from ctxload_assets.errors import InputError
from ctxload_assets.times import parse_times

_Time = str | int | float


class Record(Model):
    time: _Time | None = None
    start: _Time | None = Field(default=None, alias="from")
    end: _Time | None = Field(default=None, alias="to")
    boolean: dict[str, bool] | Texts = ()
    string: dict[str, str] = Field(default_factory=dict)
    numeric: dict[str, float] = Field(default_factory=dict)


class _Point(Model):
    timestamp: _Time
    value: StrictBool | StrictFloat | str


class Measurement(Model):
    measurement: str
    values: list[_Point]


def read_records(text: str, zone: str) -> Facets:
    """Read one object, a list of them, or one on each line."""
    records, parts = [], []
    for number, item in enumerate(_objects(text), 1):
        try:
            if isinstance(item, dict) and "measurement" in item:
                parts.append(_measurement_rows(Measurement.model_validate(item), zone))
                continue
            record = Record.model_validate(item)
        except ValidationError as error:
            raise InputError(f"record {number}: {describe_problem(error.errors()[0])}") from None
        if (record.time is None) == (record.start is None) or (record.start is None) != (record.end is None):
            raise InputError(f"record {number} needs either `time`, or `from` and `to`")
        records.append(record)
    spans = [record for record in records if record.time is None]
    points = [record for record in records if record.time is not None]
    times = _times([record.time for record in points], zone)
    starts = _times([record.start for record in spans], zone)
    ends = _times([record.end for record in spans], zone)
    if (ends <= starts).any():
        start: datetime = starts.filter(ends <= starts)[0]
        raise InputError(f"the record from {start:%Y-%m-%d %H:%M} does not end after it starts")
    parts += [series_rows(name, times, values) for name, values in _columns(points)]
    parts += [facet_rows(name, starts, ends, values) for name, values in _columns(spans)]
    return Facets.of(parts)


def _objects(text: str) -> list[object]:
    try:
        return [item for value in json_values(text) for item in listed(value)]
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None


def _times(given: list[_Time | None], zone: str) -> pl.Series:
    texts = pl.Series([str(time) for time in given], dtype=pl.String)
    times = parse_times(texts, zone)
    if times.has_nulls():
        raise InputError(
            f"{texts.filter(times.is_null())[0]!r} is not a time", hint="Write it like 2025-11-28T09:00."
        )
    return times


def _columns(records: list[Record]) -> list[tuple[str, pl.Series]]:
    flags = [
        one.boolean if isinstance(one.boolean, dict) else dict.fromkeys(one.boolean, True) for one in records
    ]
    sections: list[tuple[list[dict[str, object]], type[pl.DataType]]] = [
        (flags, pl.Boolean),  # type: ignore[list-item]
        ([dict(record.string) for record in records], pl.String),
        ([dict(record.numeric) for record in records], pl.Float64),
    ]
    return [
        (name, pl.Series([values.get(name) for values in section], dtype=dtype))
        for section, dtype in sections
        for name in dict.fromkeys(name for values in section for name in values)
    ]


def _measurement_rows(measurement: Measurement, zone: str) -> pl.DataFrame:
    values = [point.value for point in measurement.values]
    if len({type(value) for value in values}) > 1:
        raise InputError(f"measurement {measurement.measurement!r} mixes kinds of values")
    times = _times([point.timestamp for point in measurement.values], zone)
    return series_rows(measurement.measurement, times, pl.Series(values))
