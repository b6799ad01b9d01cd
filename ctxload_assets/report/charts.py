"""Plotly figures as plain data. Plotly reads a few HTML tags in labels, so every label is escaped."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import polars as pl

from ctxload_assets.context.facets import Facets
from ctxload_assets.times import moments

Figure = dict[str, Any]
BLUE, ORANGE, RED, GREY = "#2563eb", "#ea8a0c", "#dc2626", "#94a3b8"
MAX_POINTS = 2500
# A facet that holds for more of the time than this is a season or the weather, and shading it would hide the rest.
_EVENT_SHARE = 0.15


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def label(text: str) -> str:
    return escape(text if len(text) <= 60 else text[:28] + "..." + text[-29:], quote=False)


def points(values: Any) -> list[Any]:
    """Times on their own wall clock, and numbers rounded, with null for a gap."""
    series = pl.Series(values)
    if series.dtype.is_temporal():
        return series.dt.strftime("%Y-%m-%d %H:%M:%S").to_list()
    return (
        series.cast(pl.Float64).fill_nan(None).round_sig_figs(4) if series.dtype.is_float() else series
    ).to_list()


def line(
    name: str, x: Any, y: Any, color: str | None = None, *, dash: str = "solid", **style: Any
) -> dict[str, Any]:
    look = {"color": color, "width": 1.5, "dash": dash}
    return {
        "type": "scatter",
        "mode": "lines",
        "name": label(name),
        "x": points(x),
        "y": points(y),
        "line": look,
        **style,
    }


def figure(traces: Sequence[Mapping[str, Any]], x: str = "", y: str = "", **layout: Any) -> Figure:
    axes = {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": label(y)}, "rangemode": "tozero"}}
    return {"data": list(traces), "layout": axes | layout}


def thinned(rows: pl.DataFrame) -> pl.DataFrame:
    """At most `MAX_POINTS` times, each with its stretch's highest values, and nulls where `rows` has none."""
    if len(rows) < 2:
        return rows
    ms = rows["time"].dt.epoch("ms").to_numpy()
    finest = int(np.diff(ms).min())
    step = finest * -(-len(ms) // MAX_POINTS)
    bucket = (ms - ms[0]) // step
    kept = (
        rows.fill_nan(None)
        .group_by(pl.Series("bucket", bucket), maintain_order=True)
        .agg(pl.first("time"), pl.exclude("time").max())
    )
    gaps = kept.filter(pl.col("bucket").diff(-1) < -1).select(pl.col("bucket") + 1, "time")
    return pl.concat([kept, gaps], how="diagonal").sort("bucket").drop("bucket")


def events_between(facets: Facets, start: int, end: int, zone: str) -> pl.DataFrame:
    """The rare facets' occurrences as `name, start, end`, for shading."""
    rows = facets.rows.filter(
        (pl.col("kind") == "string") | ((pl.col("kind") == "boolean") & (pl.col("number") > 0))
    )
    rows = rows.filter(pl.col("end") > start, pl.col("start") < end).with_columns(
        pl.col("start", "end").clip(start, end)
    )
    rows = rows.filter((pl.col("end") - pl.col("start")).sum().over("facet") < _EVENT_SHARE * (end - start))
    return rows.select(name="facet", start=moments(rows["start"], zone), end=moments(rows["end"], zone))


def timeline(
    past: pl.DataFrame,
    future: pl.DataFrame,
    events: pl.DataFrame,
    unit: str,
    tested: pl.DataFrame | None = None,
) -> Figure:
    """`past` and `tested` have `time, total`; `future` may also have `low, high`; `events` has `name, start, end`."""
    past, future = thinned(past), thinned(future)
    traces = [line("Real load", past["time"], past["total"], BLUE)] if len(past) else []
    if len(future):
        if "low" in future.columns and future["low"].count():
            runs = future.with_columns(run=pl.col("low").is_null().cum_sum()).drop_nulls().partition_by("run")
            outline = pl.concat(
                pl.concat(
                    [
                        run.select("time", y="high"),
                        run.select("time", y="low").reverse(),
                        run.head(1).select("time"),
                    ],
                    how="diagonal",
                )
                for run in runs
            )
            band = {"fill": "toself", "fillcolor": "rgba(234,138,12,.22)", "hoverinfo": "skip"}
            traces.append(line("80% band", outline["time"], outline["y"], "rgba(0,0,0,0)", **band))
        traces.append(
            line(
                "Forecast" if "low" in future.columns else "Real load after now",
                future["time"],
                future["total"],
                ORANGE,
            )
        )
    if tested is not None:
        tested = thinned(tested)
        trace = line("This test", tested["time"], tested["total"], RED)
        traces.append(trace | {"mode": "lines+markers"} if len(tested) <= 30 else trace)
    shades = ("#16a34a", "#9333ea", "#0891b2", "#a16207", "#db2777")
    names = events["name"].unique(maintain_order=True).to_list()[: len(shades)]
    shapes = [
        {
            "type": "rect",
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "x0": start,
            "x1": end,
            "layer": "below",
            "opacity": 0.18,
        }
        | {
            "fillcolor": shade,
            "line": {"width": 1, "color": shade},
            "name": label(name),
            "showlegend": number == 0,
        }
        for name, shade in zip(names, shades, strict=False)
        for number, (start, end) in enumerate(
            zip(*map(points, events.filter(name=name)["start", "end"].tail(200)), strict=True)
        )
    ]
    return figure(traces, y=unit, shapes=shapes)


def bars(
    names: Sequence[str], series: Mapping[str, tuple[Any, str]], unit: str, mode: str = "stack"
) -> Figure:
    """Horizontal bars, the first name on top. `series` maps a legend entry to its values and color."""
    at = list(range(len(names)))
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": label(name),
            "y": at,
            "x": points(values),
            "marker": {"color": color},
        }
        for name, (values, color) in series.items()
    ]
    ticks = {
        "autorange": "reversed",
        "tickvals": at,
        "ticktext": [label(name) for name in names],
        "automargin": True,
    }
    return figure(
        traces, unit, barmode=mode, yaxis=ticks, height=120 + 26 * len(names), hovermode="y unified"
    )


def flow(paths: Sequence[Sequence[str]], steps: int = 5, widest: int = 5) -> Figure:
    """Where sessions go in their first steps. Rare endpoints are drawn together."""
    padded = [[*path[:steps], "leaves"][:steps] + [None] * (steps - len(path) - 1) for path in paths]
    table = pl.DataFrame(padded, {str(step): pl.String for step in range(steps)}, orient="row")
    for column in table:
        common = (
            column.drop_nulls()
            .alias("name")
            .value_counts()
            .sort("count", "name", descending=True)["name"]
            .head(widest)
        )
        known = pl.col(column.name).is_in([*common, "leaves"]).fill_null(True)
        table = table.with_columns(
            pl.when(known).then(column.name).otherwise(pl.lit("others")).alias(column.name)
        )
    nodes: dict[tuple[int, str], int] = {}
    links: dict[str, list[int]] = {"source": [], "target": [], "value": []}
    for step in range(steps - 1):
        pair = [str(step), str(step + 1)]
        for source, target, count in table.drop_nulls(pair).group_by(pair).len().sort(pair).iter_rows():
            links["source"].append(nodes.setdefault((step, source), len(nodes)))
            links["target"].append(nodes.setdefault((step + 1, target), len(nodes)))
            links["value"].append(count)
    colors = [GREY if name in ("leaves", "others") else BLUE for _, name in nodes]
    node = {
        "label": [label(name.removeprefix("GET ")) for _, name in nodes],
        "color": colors,
        "thickness": 12,
        "align": "left",
    }
    sankey = {
        "type": "sankey",
        "node": node,
        "link": links | {"color": "rgba(37,99,235,.14)"},
        "valueformat": "d",
    }
    return figure([sankey], height=340)
