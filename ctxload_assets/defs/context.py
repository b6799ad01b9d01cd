"""Assets for the context sources, and for the forecast that uses them."""

from statistics import fmean
from typing import Any

import dagster as dg
import polars as pl

from ctxload_assets.actions.context import CONFIGURED, read_source, store_sources
from ctxload_assets.actions.history import import_history
from ctxload_assets.defs.metadata import by_hour, chart, columns, preview
from ctxload_assets.defs.project import ProjectResource
from ctxload_assets.learning.history import History

_DESCRIPTIONS = {
    "holidays": "Public holidays of the places under `context.holidays`.",
    "influxdb": "The measurements under `context.influxdb`.",
    "files": "The CSV, JSON and iCalendar files under `context.files`.",
}


def _source_asset(source: str) -> dg.AssetsDefinition:
    @dg.asset(
        name=f"context_{source}",
        group_name="context",
        kinds={"influxdb" if source == "influxdb" else "file", "duckdb"},
        description=f"{_DESCRIPTIONS[source]} One row per facet and interval with one value.",
        metadata=columns(
            facet=("string", "its name"),
            kind=("string", "boolean, numeric or string"),
            start_time=("timestamp", "included"),
            end_time=("timestamp", "excluded"),
            number=("float", "the value of a number, or of a flag as 0 or 1"),
            text=("string", "the value of a text"),
        ),
    )
    def facets(project: ProjectResource) -> dg.MaterializeResult[Any]:
        found = read_source(project.open(), source)
        store_sources(project.open(), {source: found})
        counts = found.rows.group_by("facet", "kind", maintain_order=True).len("intervals")
        return dg.MaterializeResult(
            metadata={"dagster/row_count": len(found.rows), "facets": preview(counts)}
        )

    return facets


@dg.asset(
    group_name="context",
    kinds={"file", "influxdb"},
    metadata=columns(
        start=("int", "epoch milliseconds, included"), end=("int", "excluded"), load=("float", "requests")
    ),
)
def load_history(project: ProjectResource) -> dg.MaterializeResult[Any]:
    """The long record of total load under `history`, which fills the time without logs. One row per step."""
    steps = import_history(project.open())
    return dg.MaterializeResult(metadata={} if steps is None else {"dagster/row_count": steps})


context_assets = [*map(_source_asset, CONFIGURED), load_history]


@dg.asset(
    deps=["intensity", *context_assets],
    group_name="forecast",
    kinds={"sktime", "duckdb"},
    metadata=columns(
        time=("timestamp", "the step"),
        group_id=("int", "the group"),
        users=("float", "concurrent"),
        arrivals=("float", "a minute"),
        requests=("float", "a minute"),
    ),
)
def forecast(project: ProjectResource) -> dg.MaterializeResult[Any]:
    """One row per group and ten minutes, for the two weeks after the learned data."""
    from ctxload_assets.actions.forecast import DAYS_AHEAD, STEP_MINUTES, store_forecast

    history = History.load(project.open())
    rows = store_forecast(project.open(), history)
    clock = pl.col("time").dt.convert_time_zone(history.zone)
    real = pl.DataFrame({"time": history.intensity.time, "requests": history.intensity.total("requests")})
    coming = rows.select(clock, pl.col("requests") * STEP_MINUTES)
    days = coming.group_by(day=clock.dt.date(), maintain_order=True).agg(pl.sum("requests").round())
    hours = {"real": by_hour(real.tail(DAYS_AHEAD * 1440)), "forecast": by_hour(coming)}
    total, picture = float(days["requests"].sum()), chart("requests an hour", hours)
    return dg.MaterializeResult(metadata={"requests": total, "chart": picture, "by day": preview(days)})


@dg.asset_check(asset=forecast)
def beats_last_week(project: ProjectResource) -> dg.AssetCheckResult:
    """In backtests on the project's own past weeks, the forecaster's error is at most last week's."""
    from ctxload_assets.actions.evaluate import backtest

    weeks = backtest(History.load(project.open()), contributions=False).weeks
    if not weeks:
        return dg.AssetCheckResult(
            passed=True, metadata={"note": "There is too little history for a backtest."}
        )
    errors = {name: fmean(getattr(week, name) for week in weeks) for name in ("error", "last_week_error")}
    passed = errors["error"] <= errors["last_week_error"]
    return dg.AssetCheckResult(passed=passed, severity=dg.AssetCheckSeverity.WARN, metadata=errors)
