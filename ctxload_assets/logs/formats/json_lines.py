"""One JSON object per line: any keys by their usual names or a map, with presets for Caddy and Traefik."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from ctxload_assets.logs.formats.base import LINE, Fields
from ctxload_assets.logs.formats.names import Naming

# A key's way down from the object; None steps into a list.
KeyPath = tuple[str | None, ...]
_SAMPLE = 200


def _leaves(value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    else:
        yield (*path, None) if isinstance(value, list) else path


def _key_paths(objects: pl.Series) -> dict[str, KeyPath]:
    paths: dict[str, KeyPath] = {}
    for line in objects.gather_every(max(1, len(objects) // _SAMPLE)):
        with suppress(ValueError, RecursionError):
            for path in _leaves(json.loads(line)):
                paths.setdefault(".".join(filter(None, path)), path)
    return paths


def _dtype(paths: list[KeyPath]) -> pl.DataType:
    if not all(paths):
        return pl.String()
    if paths[0][0] is None:
        return pl.List(pl.String)
    keys = dict.fromkeys(path[0] for path in paths)
    return pl.Struct({key: _dtype([path[1:] for path in paths if path[0] == key]) for key in keys if key})


def _value(path: KeyPath) -> pl.Expr:
    value = pl.col("object")
    for key in path:
        value = value.list.first() if key is None else value.struct.field(key)
    return value


def _decode(objects: pl.Series, paths: Mapping[str, KeyPath]) -> pl.DataFrame:
    text = io.BytesIO()
    objects.fill_null("{}").to_frame().write_csv(text, include_header=False, quote_style="never")
    schema = _dtype(list(paths.values()))
    assert isinstance(schema, pl.Struct)
    decoded = pl.read_ndjson(text.getvalue(), schema=schema.to_schema(), ignore_errors=True)
    return (
        decoded.to_struct("object").to_frame().select(**{name: _value(path) for name, path in paths.items()})
    )


@dataclass(frozen=True)
class JsonLines:
    given: Mapping[str, str] = field(default_factory=dict)
    duration_unit: str | None = None
    stamped_at_end: bool = False

    def carry(self, block: bytes, before: str) -> str:
        return ""

    def split(self, lines: pl.DataFrame, before: str) -> Fields:
        line = LINE.str.strip_chars()
        objects = lines.select(pl.when(line.str.starts_with("{") & line.str.ends_with("}")).then(line))[
            "line"
        ]
        paths = _key_paths(objects.drop_nulls())
        naming = Naming.of(paths, self.given)
        if not naming.usable:
            return Fields(
                pl.DataFrame({"time": objects.clear(len(objects)), "message": objects.is_not_null()})
            )
        wanted = {name: paths[key] for name, key in naming.columns.items()}
        try:
            rows = _decode(objects, wanted)
        except pl.exceptions.ComputeError:
            # One broken object fails the whole block, and finding it takes a second pass.
            objects = objects.set(objects.str.json_path_match("$").is_null(), None)
            rows = _decode(objects, wanted)
        no_request = pl.all_horizontal(pl.col(rows.columns).exclude("time", "date").is_null())
        if "url" in wanted:
            no_request = pl.col("url").is_null()
        fields = naming.fields(rows.with_columns(message=no_request & objects.is_not_null()))
        if self.duration_unit:
            return replace(fields, duration_unit=self.duration_unit, stamped_at_end=self.stamped_at_end)
        return fields


CADDY = JsonLines(
    {
        "time": "ts",
        "method": "request.method",
        "url": "request.uri",
        "host": "request.host",
        "status": "status",
        "duration": "duration",
        "address": "request.remote_ip",
        "forwarded": "request.headers.X-Forwarded-For",
        "agent": "request.headers.User-Agent",
        "cookie": "request.headers.Cookie",
    },
    "s",
    stamped_at_end=True,
)
TRAEFIK = JsonLines(
    {
        "time": "StartUTC",
        "method": "RequestMethod",
        "url": "RequestPath",
        "host": "RequestHost",
        "status": "DownstreamStatus",
        "duration": "Duration",
        "address": "ClientHost",
        "forwarded": "request_X-Forwarded-For",
        "agent": "request_User-Agent",
        "cookie": "request_Cookie",
    },
    "ns",
)
