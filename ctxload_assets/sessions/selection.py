"""Which of a week's requests count as load, with each distinct target stored once."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ctxload_assets.settings import Settings

PATH = pl.col("url").str.split_exact("?", 1).struct[0].alias("path")
TARGET = ("method", "host", "url", "status")
_STATIC = r"(?i)\.(?:js|css|map|png|gif|jpg|jpeg|webp|ico|svg|woff|woff2|ttf|txt|pdf)$"
_HEALTH_CHECK = (
    r"(?i)^(?:/api|/actuator|/-)?(?:/v[0-9])?/_{0,2}(?:health(?:z|y|[-_]?check)?|livez|readyz|liveness|readiness"
    r"|ping|server-status|nginx_status)(?:/(?:live|ready|liveness|readiness))?/?$"
)
_RARE_SHARE, _RARE_COUNT = 0.001, 5


@dataclass(frozen=True)
class Requests:
    """`rows` has `time, duration, client, target` in time order, with times in epoch milliseconds.

    Row `target` of `targets` has `method, host, url, status, requests` and `visitors`, which holds as many
    of its clients as it takes to tell a shared URL from a personal one. The main site's `host` is null.
    """

    rows: pl.DataFrame
    targets: pl.DataFrame


def select_requests(lines: pl.LazyFrame, settings: Settings) -> tuple[Requests, dict[str, int]]:
    """The kept requests, and the number excluded for each reason."""
    keys = [*TARGET, "monitor"]
    lines = lines.with_columns(key=pl.struct(keys).hash())
    rows, targets = pl.collect_all(
        [
            lines.select("time", "duration", "client", "anonymous", "key"),
            lines.group_by("key").agg(pl.col(keys).first(), requests=pl.len()),
        ],
        engine="streaming",
    )
    targets = (
        targets.with_columns(PATH)
        .with_columns(path_key=pl.col("path").hash())
        .with_columns(reason=_exclusion(settings))
    )
    left_out = targets.drop_nulls("reason").group_by("reason").agg(pl.col("requests").sum())
    targets = (
        targets.filter(pl.col("reason").is_null())
        .with_columns(host=pl.when(pl.col("host").is_in(settings.hosts.further)).then("host"))
        .sort("url", "method", "host", "status")
        .with_columns(target=pl.struct(TARGET).rle_id())
    )
    rows = rows.join(targets.select("key", "target"), "key", maintain_order="left").drop("key")
    rows = _link_first_requests(rows.sort("time", maintain_order=True), settings.sessions.timeout_ms)
    visitors = rows.group_by("target").agg(
        requests=pl.len(), visitors=pl.col("client").unique().head(settings.privacy.min_visitors)
    )
    targets = targets.unique("target", maintain_order=True).select(TARGET)
    return Requests(rows, targets.hstack(visitors.sort("target").drop("target"))), dict(left_out.iter_rows())


def _exclusion(settings: Settings) -> pl.Expr:
    rules, hosts, path, requests = settings.exclude, settings.hosts, pl.col("path"), pl.col("requests")
    globs = "|".join(".*".join(map(pl.escape_regex, glob.split("*"))) for glob in rules.paths)
    path_key = pl.col("path_key")
    never_found = pl.col("status").is_in([400, 404]).fill_null(False).all().over(path_key)
    rare = requests.sum().over(path_key) < pl.max_horizontal(_RARE_COUNT, requests.sum() * _RARE_SHARE)
    tests = {
        "other host": ~pl.col("host").is_in([*hosts.main, *hosts.further]) & bool(hosts.main),
        "path rule": path.str.contains(f"^(?:{globs})$"),
        "method rule": pl.col("method").is_in([method.upper() for method in rules.methods]),
        "static file": path.str.contains(_STATIC) & rules.static,
        "health check": (path.str.contains(_HEALTH_CHECK) | pl.col("monitor")) & rules.health_checks,
        "probe": never_found & rare & rules.probes,
    }
    return pl.coalesce(pl.when(test).then(pl.lit(reason)) for reason, test in tests.items())


def _link_first_requests(rows: pl.DataFrame, timeout_ms: int) -> pl.DataFrame:
    """A visitor's first request comes before its cookie is set: give it the new id that follows it."""
    if rows["anonymous"].null_count() == len(rows):
        return rows.drop("anonymous")
    has_id = pl.col("client") != pl.col("anonymous")
    next_with_id = pl.when(has_id).then(pl.int_range(pl.len()).alias("row"))
    rows = rows.with_columns(following=next_with_id, new=pl.col("client").is_first_distinct())
    rows = rows.with_columns(pl.col("following").backward_fill().over("anonymous"))

    def following(name: str) -> pl.Expr:
        return pl.col(name).gather("following")

    linked = ~has_id & following("new") & (following("time") - pl.col("time") <= timeout_ms)
    client = pl.when(linked).then(following("client")).otherwise("client")
    return rows.with_columns(client=client).drop("anonymous", "following", "new")


def edge_digest(rows: pl.DataFrame, start: int, end: int) -> list[int]:
    """Changes when the requests in this span do."""
    edge = between(rows, start, end)
    return [len(edge), *(int(edge[name].to_numpy().sum(dtype=np.uint64)) for name in rows.columns)]


def between(rows: pl.DataFrame, start: int, end: int) -> pl.DataFrame:
    first, last = rows["time"].search_sorted(pl.Series([start, end]), side="left")
    return rows[first:last]
