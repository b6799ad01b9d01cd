"""What has been learned, as tables for people: groups, endpoints and weeks."""

from collections.abc import Mapping

import polars as pl

from ctxload_assets.groups.names import NOISE, NOISE_NAME
from ctxload_assets.learning.snapshot import Snapshot
from ctxload_assets.store.store import Result

_TYPICAL_STEPS = 8


def group_names(model: Result, renamed: Mapping[int, str]) -> dict[int, str]:
    names = {**dict(model.table("groups", ["group", "name"]).iter_rows()), NOISE: NOISE_NAME}
    return {group: renamed.get(group, name) for group, name in names.items()}


def endpoint_names(model: Result) -> list[str]:
    return [f"{method} {template}".strip() for method, template, _ in model.table("endpoints").iter_rows()]


def _all_weeks(snapshot: Snapshot, table: str) -> pl.LazyFrame:
    return pl.scan_parquet([result.path(table) for result in snapshot.stage("intensity")], glob=False)


def groups_table(snapshot: Snapshot, renamed: Mapping[int, str]) -> pl.DataFrame:
    """One row per group. `pace_s` is the mean time from one request to the next."""
    names = group_names(snapshot.model, renamed)
    sessions, requests, seconds = pl.col("sessions"), pl.col("requests"), pl.col("total_ms") / 1000
    return (
        pl.DataFrame({"group": names.keys(), "name": names.values()}, {"group": pl.Int32, "name": pl.String})
        .join(
            _all_weeks(snapshot, "summary").group_by("group").sum().collect(),
            "group",
            "left",
            maintain_order="left",
        )
        .fill_null(0)
        .join(snapshot.model.table("groups", ["group", "founded"]), "group", "left", maintain_order="left")
        .select(
            pl.col("group").alias("group_id"),
            "name",
            "founded",
            sessions.cast(pl.Int64),
            share=(sessions / sessions.sum()).fill_nan(0),
            requests_per_session=(requests / sessions).fill_nan(None),
            duration_s=(seconds / sessions).fill_nan(None),
            pace_s=pl.when(requests > sessions).then(seconds / (requests - sessions)),
        )
    )


def typical_paths(snapshot: Snapshot) -> dict[int, list[str]]:
    """Per group: the likeliest way from endpoint to endpoint, as long as its sessions are on average."""
    names = endpoint_names(snapshot.model)
    counts = (
        _all_weeks(snapshot, "transitions")
        .group_by("group", "source", "destination")
        .agg(pl.col("count").sum())
    )
    paths = {}
    for (group,), moves in counts.sort("count", "destination", descending=True).collect().group_by("group"):
        outside = moves["source"].max()
        length = int(moves["count"].sum()) / int(moves.filter(source=outside)["count"].sum()) - 1
        path, moves = [outside], moves.filter(pl.col("destination") != outside)
        while len(path) <= min(round(length), _TYPICAL_STEPS):
            onward = moves.filter(pl.col("source") == path[-1], ~pl.col("destination").is_in(path))
            if onward.is_empty():
                break
            path.append(onward["destination"][0])
        paths[group] = [names[endpoint] for endpoint in path[1:]]  # type: ignore[index]
    return paths


def endpoints_table(snapshot: Snapshot) -> pl.DataFrame:
    arrivals = (
        _all_weeks(snapshot, "transitions").group_by(endpoint_id="destination").agg(requests=pl.sum("count"))
    )
    return (
        snapshot.model.table("endpoints", ["method", "template"])
        .with_row_index("endpoint_id")
        .cast({"endpoint_id": pl.Int32})
        .join(arrivals.collect(), "endpoint_id", "left", maintain_order="left")
        .fill_null(0)
        .with_columns(share=(pl.col("requests") / pl.col("requests").sum()).fill_nan(0))
    )


def weeks_table(snapshot: Snapshot) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "week": week,
            "requests": stages["requests"].facts["kept"],
            "sessions": stages["intensity"].facts["sessions"],
            "noise_sessions": stages["intensity"].facts["noise"],
            "groups": stages["model"].facts["groups"],
            "endpoints": stages["model"].facts["endpoints"],
        }
        for week, stages in snapshot.weeks.items()
    )
