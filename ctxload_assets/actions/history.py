"""Import the load history that `ctxload.yaml` names."""

import polars as pl

from ctxload_assets.context.influx import read_series
from ctxload_assets.errors import InputError
from ctxload_assets.learning.imported import IMPORTED_FILE, load_steps, stored_steps
from ctxload_assets.settings import Project
from ctxload_assets.store.files import replacing, write_parquet
from ctxload_assets.store.store import Store


def _read(project: Project) -> tuple[pl.Series, pl.Series]:
    settings = project.settings
    if settings.influxdb and settings.history.influxdb:
        times, values = read_series(settings.influxdb, settings.history.influxdb, project.zone)
    elif settings.history.file:
        from ctxload_assets.forecast.load_file import read_load

        load = read_load(project.folder / settings.history.file, project.zone).history
        times, values = load.time, pl.Series(load.measures[0].sum(axis=1))
    else:
        return pl.Series(dtype=pl.Datetime("ms")), pl.Series(dtype=pl.Float64)
    if not values.dtype.is_numeric() or (values < 0).any() or not values.count():
        raise InputError("the history must be counts of requests", place=project.source.place("history"))
    return times, values


def import_history(project: Project) -> int | None:
    """The number of steps stored, or None if they were stored already."""
    steps, store = load_steps(*_read(project)), Store(project.folder)
    if steps.equals(stored_steps(store)):
        return None
    with store.writing(), replacing(store.root / IMPORTED_FILE) as draft:
        write_parquet(draft, steps)
    return len(steps)
