"""InfluxDB through its client. Reading uses InfluxQL, the one language that versions 1, 2 and 3 share."""

import json
import os
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import polars as pl

from ctxload_assets.context.facets import Facets
from ctxload_assets.context.series import series_rows
from ctxload_assets.errors import CtxloadError, InputError
from ctxload_assets.settings import Influx, InfluxFacet
from ctxload_assets.times import moments

_PAGE = 50_000
_TIMEOUT_MS = 30_000


@contextmanager
def _connected(server: Influx) -> Iterator[Any]:
    from influxdb_client.client.exceptions import InfluxDBError
    from influxdb_client.client.influxdb_client import InfluxDBClient
    from urllib3.exceptions import HTTPError

    token = os.environ.get(server.token_env) if server.token_env else None
    if server.token_env and not token:
        raise InputError(f"the variable {server.token_env} is not set", hint="Put InfluxDB's token in it.")
    try:
        with InfluxDBClient(server.url.rstrip("/"), token, timeout=_TIMEOUT_MS, org=server.org) as client:  # type: ignore[arg-type]
            yield client
    except HTTPError:
        raise CtxloadError("InfluxDB does not answer", place=server.url, hint="Is it running?") from None
    except InfluxDBError as error:
        status = getattr(error.response, "status", None)
        if status in (401, 403):
            hint = "Name the variable that holds it under `token_env`. For InfluxDB 1 it is user:password."
            raise InputError("InfluxDB refused the token", place=server.url, hint=hint) from None
        cause = f"InfluxDB answered {status}: {str(error.message).strip()[:200]}"
        too_old = "Writing needs InfluxDB 1.8 or later." if status == 404 else None
        raise InputError(cause, place=server.url, hint=too_old) from None


def query(server: Influx, influxql: str) -> list[dict[str, Any]]:
    """The series in the answer, with times in epoch milliseconds."""
    parameters = [("db", server.database), ("q", influxql), ("epoch", "ms")]
    with _connected(server) as client:
        headers = {"Accept": "application/json"}
        token = os.environ.get(server.token_env or "", "")
        # InfluxDB before 1.8 takes a user and password only as basic authentication.
        if ":" in token:
            client.api_client.set_default_header(
                "Authorization", "Basic " + b64encode(token.encode()).decode()
            )
        answer = client.api_client.call_api(
            "/query", "GET", None, parameters, headers, _preload_content=False, _return_http_data_only=True
        ).data
    try:
        result = json.loads(answer)["results"][0]
    except (ValueError, LookupError, TypeError):
        raise InputError(
            "the answer is not InfluxDB's", place=server.url, hint="Check the address."
        ) from None
    if "error" in result:
        raise InputError(f"InfluxDB says: {result['error']}", place=server.url)
    series: list[dict[str, Any]] = result.get("series", [])
    return series


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark).replace("\n", "\\n") + mark


def read_series(server: Influx, wanted: InfluxFacet, zone: str) -> tuple[pl.Series, pl.Series]:
    """Times and values, future ones included. Pages are read until one is empty, as servers may cap them."""
    field, measurement = _quoted(wanted.field, '"'), _quoted(wanted.measurement, '"')
    tags = "".join(
        f""" AND {_quoted(tag, '"')} = {_quoted(value, "'")}""" for tag, value in wanted.tags.items()
    )
    points: list[list[Any]] = []
    while True:
        after = points[-1][0] + 1 if points else 0
        where = f"time >= {after}ms AND time < '2200-01-01T00:00:00Z'{tags}"
        if not (series := query(server, f"SELECT {field} FROM {measurement} WHERE {where} LIMIT {_PAGE}")):
            break
        points += series[0]["values"]
    if not points:
        cause = f"measurement {wanted.measurement!r} has no values in the field {wanted.field!r}"
        raise InputError(
            cause, place=server.url, hint="Check the measurement, `field`, `tags` and `database`."
        )
    times, values = zip(*points, strict=True)
    return moments(times, zone), pl.Series(values, strict=False)


def read_influx_facets(server: Influx, wanted: Mapping[str, InfluxFacet], zone: str) -> Facets:
    return Facets.of(series_rows(name, *read_series(server, facet, zone)) for name, facet in wanted.items())


def write_intensity(server: Influx, measurement: str, rows: pl.DataFrame) -> None:
    """Write rows of `time, group_id, users, arrivals, requests` through the v2 API."""
    from influxdb_client.client.write_api import SYNCHRONOUS

    fields = (pl.col(name).cast(pl.Float64) for name in ("users", "arrivals", "requests"))
    layout = measurement + ",group={} users={},arrivals={},requests={} {}"
    lines = rows.select(pl.format(layout, "group_id", *fields, pl.col("time").dt.epoch("s"))).to_series()
    with _connected(server) as client, client.write_api(SYNCHRONOUS) as writer:
        for start in range(0, len(lines), _PAGE):
            writer.write(
                server.database,
                record=lines[start : start + _PAGE].str.join("\n").item(),
                write_precision="s",
            )
