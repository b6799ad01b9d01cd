"""`ctxload.duckdb`, the tables that users query.

One DuckDB reader blocks every writer, so changes go into a copy that is then renamed over the file.
"""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from ctxload_assets.store.files import replacing, signature
from ctxload_assets.store.store import Store


class Database:
    """`holds` is the caller's own note of what is in the file. It is empty when the file starts anew."""

    def __init__(self, connection: Any, holds: dict[str, Any]) -> None:
        self._connection, self.holds = connection, holds

    def _load(self, statement: str, rows: pl.DataFrame) -> None:
        # Only the stream interface is handed over, since DuckDB would ask for PyArrow on seeing Polars.
        self._connection.register("incoming", _Stream(rows))
        self._connection.execute(statement)
        self._connection.unregister("incoming")

    def put(self, table: str, rows: pl.DataFrame) -> None:
        self._load(f"CREATE OR REPLACE TABLE {table} AS FROM incoming", rows)

    def put_span(self, table: str, rows: pl.DataFrame, start: int, end: int) -> None:
        """Replace the rows whose `time` lies in a span of epoch milliseconds."""
        self._load(f"CREATE TABLE IF NOT EXISTS {table} AS FROM incoming LIMIT 0", rows)
        span = f"time >= to_timestamp({start // 1000}) AND time < to_timestamp({end // 1000})"
        self._connection.execute(f"DELETE FROM {table} WHERE {span}")
        self._load(f"INSERT INTO {table} FROM incoming", rows)

    def drop(self, table: str) -> None:
        self._connection.execute(f"DROP TABLE IF EXISTS {table}")


class _Stream:
    def __init__(self, rows: pl.DataFrame) -> None:
        self._rows = rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.__arrow_c_stream__(requested_schema)


def is_intact(store: Store) -> bool:
    """Whether the file is still as ctxload left it."""
    note = store.read("database")
    return note is not None and note["signature"] == signature(store.database)


@contextmanager
def editing(store: Store) -> Iterator[Database]:
    """The caller holds the store's write lock."""
    import duckdb

    holds = store.read("database")["holds"] if is_intact(store) else {}
    with replacing(store.database) as draft:
        if holds:
            shutil.copyfile(store.database, draft)
        try:
            with duckdb.connect(draft) as connection:
                yield Database(connection, holds)
                connection.execute("CHECKPOINT")
        except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
            raise OSError(errno.EIO, str(error), str(store.database)) from error
        # The journal of a user's shell belongs to the old file, and would be replayed onto the new one.
        store.database.with_suffix(".duckdb.wal").unlink(missing_ok=True)
    store.write("database", {"signature": signature(store.database), "holds": holds})
