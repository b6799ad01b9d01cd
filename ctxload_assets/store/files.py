"""Writes that leave either the old file or the whole new one, whenever the process dies."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

UNFINISHED = ".unfinished-"


def fingerprint(*parts: object) -> str:
    """A short name for everything that a result was computed from."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def signature(path: Path) -> list[int] | None:
    """What changes whenever a file does, or None if it is absent."""
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    return [stat.st_size, stat.st_mtime_ns, stat.st_ino]


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a free name beside `path`. The file or new folder made there then takes `path`'s place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{UNFINISHED}{uuid.uuid4().hex}")
    try:
        yield draft
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        # A cluster may run a task twice, and a folder that is there by then holds the same result.
        if not (draft.is_dir() and path.is_dir()):
            draft.replace(path)
    finally:
        remove(draft)


def write_json(path: Path, data: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(data, default=str), encoding="utf-8")


def read_json(path: Path) -> Any:
    """The file's content, or None if it is absent."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None


def write_parquet(path: Path, rows: pl.DataFrame) -> None:
    try:
        rows.write_parquet(path, compression="lz4")
    except pl.exceptions.ComputeError as error:
        # Polars wraps a full disk in its own error type.
        raise OSError(errno.EIO, str(error), str(path)) from error


def read_parquet(path: Path, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_parquet(path, columns=columns, glob=False)
