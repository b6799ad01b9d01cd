"""Facets in the store: one file per source named in `ctxload.yaml`, and one for all that users add."""

from collections.abc import Mapping
from pathlib import Path

from ctxload_assets.context.facets import Facets
from ctxload_assets.store.files import read_parquet, replacing, write_parquet
from ctxload_assets.store.store import Store

ADDED = "added"


def _path(store: Store, source: str) -> Path:
    return store.root / "context" / f"{source}.parquet"


def load_sources(store: Store) -> dict[str, Facets]:
    """What was added by hand comes last, so that it corrects the other sources."""
    names = sorted((path.stem for path in store.root.glob("context/*.parquet")), key=lambda name: (name == ADDED, name))
    return {name: Facets(read_parquet(_path(store, name))) for name in names}


def load_facets(store: Store) -> Facets:
    return Facets.of(source.rows for source in load_sources(store).values())


def save_sources(store: Store, changed: Mapping[str, Facets]) -> bool:
    """Replace these sources' facets, unless they clash with the rest. Returns whether anything changed.

    The caller holds the store's write lock.
    """
    stored = load_sources(store)
    changed = {name: new for name, new in changed.items() if not new.rows.equals(stored.get(name, Facets()).rows)}
    if changed:
        Facets.of(source.rows for source in (stored | changed).values())
    for name, facets in changed.items():
        with replacing(_path(store, name)) as draft:
            write_parquet(draft, facets.rows)
    return bool(changed)


def add_facets(store: Store, new: Facets) -> None:
    with store.writing():
        save_sources(store, {ADDED: Facets.of([load_sources(store).get(ADDED, Facets()).rows, new.rows])})
