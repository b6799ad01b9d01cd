"""The project's standing forecast for the next weeks, for dashboards and the `forecasts` table."""

import numpy as np
import polars as pl

from ctxload_assets.actions.context import current_facets
from ctxload_assets.context.influx import write_intensity
from ctxload_assets.forecast.intensity import forecast_intensity
from ctxload_assets.groups.intensity import MEASURES, Intensity
from ctxload_assets.learning.history import History
from ctxload_assets.learning.publish import FORECAST_FILE, update_database
from ctxload_assets.learning.snapshot import Snapshot
from ctxload_assets.settings import Project
from ctxload_assets.store.files import replacing, write_parquet
from ctxload_assets.store.store import Store
from ctxload_assets.times import DAY_MS, MINUTE_MS, moments

DAYS_AHEAD, STEP_MINUTES = 14, 10


def _rows(load: Intensity) -> pl.DataFrame:
    """Means per minute over each step, by group. Steps without data are left out."""
    step = pl.col("time").dt.convert_time_zone("UTC").dt.truncate(f"{STEP_MINUTES}m")
    parts = (
        pl.DataFrame(
            [load.time.alias("time"), *(pl.Series(name, load.of(name)[:, column]) for name in MEASURES)]
        )
        .drop_nans()
        .group_by(step, group_id=pl.lit(group, pl.Int32), maintain_order=True)
        .agg(pl.col(MEASURES).mean())
        for column, group in enumerate(load.groups)
    )
    return pl.concat(parts).sort("time", "group_id")


def store_forecast(project: Project, history: History) -> pl.DataFrame:
    options, store = project.settings.forecast, Store(project.folder)
    wanted = moments(np.arange(history.now, history.now + DAYS_AHEAD * DAY_MS, MINUTE_MS), project.zone)
    forecast = forecast_intensity(
        history.intensity,
        current_facets(project).at,
        wanted,
        cluster=project.settings.cluster,
        **options.model_dump(),
    )
    rows = _rows(forecast.expected)
    with store.writing():
        with replacing(store.root / FORECAST_FILE) as draft:
            write_parquet(draft, rows)
        update_database(project, store, Snapshot.load(store))
    if project.settings.influxdb and project.settings.export_to_influxdb:
        write_intensity(project.settings.influxdb, "ctxload_intensity", _rows(history.intensity))
        write_intensity(project.settings.influxdb, "ctxload_forecast", rows)
    return rows
