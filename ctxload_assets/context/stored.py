"""Facets in the store: one file per source named in `ctxload.yaml`, and one for all that users add."""

from collections.abc import Mapping
from pathlib import Path

from ctxload_assets.context.facets import Facets
from ctxload_assets.store.files import read_parquet, replacing, write_parquet
from ctxload_assets.store.store import Store

ADDED = "added"
# Where sources overlap, the later one holds, so what is added by hand corrects all others.
SOURCES = ("holidays", "influxdb", "files", ADDED)


def _path(store: Store, source: str) -> Path:
    return store.root / "context" / f"{source}.parquet"


def load_sources(store: Store) -> dict[str, Facets]:
    paths = {name: _path(store, name) for name in SOURCES}
    return {name: Facets(read_parquet(path)) if path.exists() else Facets() for name, path in paths.items()}


def load_facets(store: Store, fresh: Mapping[str, Facets] | None = None) -> Facets:
    """All stored facets, with `fresh` ones in the place of their sources'."""
    return Facets.of(source.rows for source in {**load_sources(store), **(fresh or {})}.values())


def save_sources(store: Store, changed: Mapping[str, Facets]) -> bool:
    """Replace these sources' facets, unless they clash with the rest. Returns whether anything changed.

    The caller holds the store's write lock.
    """
    stored = load_sources(store)
    changed = {name: new for name, new in changed.items() if not new.rows.equals(stored[name].rows)}
    if changed:
        load_facets(store, changed)
    for name, facets in changed.items():
        with replacing(_path(store, name)) as draft:
            write_parquet(draft, facets.rows)
    return bool(changed)
