"""Read a project's context sources, and add or remove facets."""

from collections.abc import Sequence
from datetime import datetime

from ctxload_assets.context.calendars import read_holidays
from ctxload_assets.context.facets import Facets
from ctxload_assets.context.files import read_facets
from ctxload_assets.context.influx import read_influx_facets
from ctxload_assets.context.stored import ADDED, load_facets, load_sources, save_sources
from ctxload_assets.errors import InputError, naming
from ctxload_assets.learning.publish import update_database
from ctxload_assets.learning.snapshot import Snapshot
from ctxload_assets.logs.places import find_files
from ctxload_assets.settings import InfluxFacet, Project
from ctxload_assets.store.store import Store
from ctxload_assets.tabular import column_key
from ctxload_assets.times import in_zone, to_ms

CONFIGURED = ("holidays", "influxdb", "files")


def read_source(project: Project, source: str) -> Facets:
    settings = project.settings
    if source == "holidays":
        with naming(project.source.place("holidays")):
            return read_holidays(settings.context.holidays, project.zone)
    if source == "influxdb":
        if not (settings.influxdb and settings.context.influxdb):
            return Facets()
        return read_influx_facets(settings.influxdb, settings.context.influxdb, project.zone)
    paths = []
    for pattern in settings.context.files:
        if not (found := find_files([pattern], project.folder)):
            raise InputError(f"no file matches {pattern}", place=project.source.place(pattern, "context"))
        paths += found
    return Facets.of(read_facets(path, project.zone).rows for path in paths)


def current_facets(project: Project) -> Facets:
    """The stored facets, with the project's files and holidays as they are now."""
    return load_facets(
        Store(project.folder), {name: read_source(project, name) for name in ("holidays", "files")}
    )


def with_measurements(project: Project, facets: Facets, names: Sequence[str]) -> Facets:
    """Add those of the named facets that are not stored, from the project's InfluxDB if it has one."""
    absent = {name: InfluxFacet(measurement=name) for name in names if column_key(name) not in facets.kinds}
    if not (absent and project.settings.influxdb):
        return facets
    return Facets.of([facets.rows, read_influx_facets(project.settings.influxdb, absent, project.zone).rows])


def store_sources(project: Project, sources: dict[str, Facets]) -> bool:
    store = Store(project.folder)
    with store.writing():
        if changed := save_sources(store, sources):
            update_database(project, store, Snapshot.load(store))
    return changed


def add_facets(project: Project, new: Facets) -> None:
    store = Store(project.folder)
    with store.writing():
        store_sources(project, {ADDED: Facets.of([load_sources(store)[ADDED].rows, new.rows])})


def remove_facet(project: Project, name: str, start: datetime | None, end: datetime | None) -> None:
    store = Store(project.folder)
    with store.writing():
        facet, added = current_facets(project).resolve(name), load_sources(store)[ADDED]
        if facet not in added.kinds:
            hint = "Edit that source, or override values with `ctxload context add`."
            raise InputError(f"facet {name!r} comes from a source under `context` in ctxload.yaml", hint=hint)
        span = (
            to_ms(in_zone(time, project.zone)) if time else far
            for time, far in ((start, -(2**60)), (end, 2**60))
        )
        store_sources(project, {ADDED: added.without(facet, *span)})
