"""A line chart as a still picture, for pages that run no script of ours, such as Dagster's."""

from collections.abc import Mapping

import polars as pl

from ctxload_assets.report.charts import BLUE, ORANGE, amount
from ctxload_assets.report.page import TEMPLATES

_WIDTH, _HEIGHT, _MOST_DATES = 760, 220, 7


def line_chart_svg(unit: str, series: Mapping[str, pl.DataFrame]) -> str:
    """One or two lines, each from rows of `time, total`."""
    rows = pl.concat(one.select("time", pl.col("total").cast(pl.Float64)) for one in series.values())
    ms, top = rows["time"].dt.epoch("ms").to_numpy(), float(rows["total"].to_numpy().max()) or 1
    x = ((pl.col("time").dt.epoch("ms") - ms.min()) * _WIDTH / max(ms.max() - ms.min(), 1)).round(1)
    point = pl.format("{},{}", x, (_HEIGHT * (1 - pl.col("total") / top)).round(1))
    lines = [
        (name, color, one.select(point.str.join(" ")).item())
        for (name, one), color in zip(series.items(), (BLUE, ORANGE), strict=False)
    ]
    days = rows.filter(pl.col("time").dt.date().is_first_distinct())
    dates = days.gather_every(-(-len(days) // _MOST_DATES)).select(
        x=x, text=pl.col("time").dt.strftime("%d %b")
    )
    levels = [(_HEIGHT * (1 - part), amount(top * part)) for part in (0, 0.5, 1)]
    template = TEMPLATES.get_template("chart.svg")
    return template.render(
        width=_WIDTH, height=_HEIGHT, unit=unit, lines=lines, dates=dates.rows(), levels=levels
    )
