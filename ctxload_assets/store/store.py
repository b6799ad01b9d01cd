"""The layout of `.ctxload/`, its format version, its write lock and the weekly results in it."""

import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from ctxload_assets.errors import InputError
from ctxload_assets.store.files import (
    UNFINISHED,
    read_json,
    read_parquet,
    remove,
    replacing,
    write_json,
    write_parquet,
)

# Format 2 added packs to the ledger. A store of format 1 is one that has none, so it only gets the new number.
FORMAT = 2
STORE_FOLDER = ".ctxload"


@dataclass(frozen=True)
class Result:
    """What one stage made of one week: a folder of tables that is never edited, and a few facts."""

    folder: Path
    fingerprint: str
    facts: Mapping[str, Any]

    def table(self, name: str, columns: list[str] | None = None) -> pl.DataFrame:
        return read_parquet(self.path(name), columns)

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"


class Store:
    def __init__(self, project_folder: Path) -> None:
        self.root = project_folder / STORE_FOLDER
        self.database = self.root / "ctxload.duckdb"
        found = (self.read("format") or {"format": FORMAT})["format"]
        if found > FORMAT:
            cause = f"this store has format {found}, and this ctxload reads up to {FORMAT}"
            raise InputError(cause, place=self.root, hint="Upgrade ctxload.")

    def read(self, name: str) -> Any:
        return read_json(self.root / f"{name}.json")

    def write(self, name: str, data: object) -> None:
        write_json(self.root / f"{name}.json", data)

    def create(self) -> None:
        # The store holds visitors' paths and the key of their hashes, so it is as private as the logs.
        self.root.mkdir(mode=0o700, exist_ok=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the one write lock, which may be nested. Readers need none."""
        self.create()
        lock = FileLock(self.root / "lock", is_singleton=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print("Waiting for another ctxload that is writing to this project.", file=sys.stderr)
            lock.acquire()
        try:
            if (stored := self.read("format")) is None:
                (self.root / ".gitignore").write_text("*\n")
                self.write("format", {"format": FORMAT, "key": secrets.randbits(63)})
            elif stored["format"] < FORMAT:
                self.write("format", stored | {"format": FORMAT})
            yield
        finally:
            lock.release()

    @property
    def key(self) -> int:
        """The secret that seeds the hashes of clients and lines."""
        return int(self.read("format")["key"])

    def weeks(self) -> list[date]:
        return sorted(date.fromisoformat(folder.name) for folder in self.root.glob("weeks/????-??-??"))

    def result(self, stage: str, week: date) -> Result | None:
        pointer = self.read(f"weeks/{week}/{stage}")
        return None if pointer is None else self.result_at(stage, week, **pointer)

    def result_at(self, stage: str, week: date, fingerprint: str, facts: Mapping[str, Any]) -> Result:
        return Result(self.root / "weeks" / str(week) / f"{stage}-{fingerprint}", fingerprint, facts)

    def save(
        self,
        stage: str,
        week: date,
        fingerprint: str,
        tables: Mapping[str, pl.DataFrame],
        facts: Mapping[str, Any],
    ) -> Result:
        result = self.result_at(stage, week, fingerprint, facts)
        if not result.folder.exists():
            with replacing(result.folder) as draft:
                draft.mkdir()
                for name, rows in tables.items():
                    write_parquet(draft / f"{name}.parquet", rows)
        self.write(f"weeks/{week}/{stage}", {"fingerprint": fingerprint, "facts": facts})
        return result

    def sweep(self, in_use: set[Path]) -> None:
        """Delete what a dead process left, and results that are neither current nor `in_use`."""
        for pattern in ("", "blocks/", "context/", "weeks/*/"):
            for draft in self.root.glob(f"{pattern}{UNFINISHED}*"):
                remove(draft)
        for week in self.weeks():
            for folder in (self.root / "weeks" / str(week)).glob("*-*"):
                current = self.result(folder.name.partition("-")[0], week)
                if folder not in in_use and (current is None or current.folder != folder):
                    # Renamed first, so that a half-deleted folder is never taken for a whole result.
                    remove(folder.rename(folder.with_name(UNFINISHED + folder.name)))
