"""Where blocks' rows lie. Load balancers write a log every few minutes, so small blocks share a file."""

import uuid
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import polars as pl

from ctxload_assets.store.files import read_parquet, replacing, write_parquet

SMALL_ROWS, _PACK_ROWS = 2048, 100_000


@dataclass
class Packs:
    """Parquet files by name, which are never edited. The newest pack is in memory until it is flushed."""

    folder: Path
    _name: str = ""
    _parts: dict[int, pl.DataFrame] = field(default_factory=dict)
    _rows: int = 0

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

    def write(self, name: str, rows: pl.DataFrame) -> None:
        with replacing(self.path(name)) as draft:
            write_parquet(draft, rows)

    def append(self, rows: pl.DataFrame) -> tuple[str, int]:
        """Returns the pack's name, and the first of these rows in it."""
        if self._rows > _PACK_ROWS:
            self.flush()
        self._name = self._name or uuid.uuid4().hex
        first = self._rows
        self._parts[first] = rows
        self._rows += len(rows)
        return self._name, first

    def flush(self) -> None:
        if self._parts:
            self.write(self._name, pl.concat(self._parts.values(), rechunk=True))
        self._name, self._parts, self._rows = "", {}, 0

    def rows(self, name: str, first: int, count: int) -> pl.DataFrame:
        return self._parts[first] if name == self._name else read_parquet(self.path(name)).slice(first, count)

    def line_keys(self, name: str, first: int, count: int) -> pl.Series:
        if name == self._name:
            return self._parts[first]["line"]
        return _line_keys(self.path(name)).slice(first, count)

    def keep_only(self, names: set[str]) -> None:
        for path in self.folder.glob("*.parquet"):
            if path.stem not in names:
                path.unlink()


@lru_cache(maxsize=32)
def _line_keys(path: Path) -> pl.Series:
    return read_parquet(path, ["line"])["line"]
