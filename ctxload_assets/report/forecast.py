"""The result of `ctxload forecast` as an overview for the report."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ctxload_assets.context.facets import Facets
from ctxload_assets.forecast.load_file import LoadFile
from ctxload_assets.report import charts


def forecast_overview(
    load: LoadFile, forecast: pl.DataFrame, facets: Facets, summary: Mapping[str, Any]
) -> dict[str, Any]:
    past = pl.DataFrame({"time": load.history.time, "total": load.history.measures[0].sum(axis=1)})
    future = forecast.select("time", "total", low="total_low", high="total_high")
    now, end = future["time"].dt.epoch("ms").gather([0, -1])
    events = charts.events_between(facets, past["time"].dt.epoch("ms")[0], end + 1, load.zone)

    def chart(start: int) -> charts.Figure:
        shown = events.filter(pl.col("end").dt.epoch("ms") > start)
        return charts.timeline(past.filter(pl.col("time").dt.epoch("ms") >= start), future, shown, "load")

    return {
        "title": "Forecast",
        "lead": f"The load is expected to peak at {summary['expected_peak_time']}.",
        "figures": [
            ("expected peak", charts.amount(summary["expected_peak"])),
            (f"peak to test for, at {summary['confidence']:.0%} confidence", charts.amount(summary["peak"])),
        ],
        "notes": summary["notes"],
        "sections": [
            {"heading": "The forecast, after the last days", "chart": chart(2 * now - end)},
            {"heading": "All of the history", "chart": chart(0)},
        ],
    }
