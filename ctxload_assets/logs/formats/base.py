"""What every log format provides."""

from dataclasses import dataclass
from typing import Protocol

import polars as pl

FIELDS = (
    "time",
    "date",
    "end",
    "duration",
    "request",
    "method",
    "url",
    "query",
    "host",
    "status",
    "address",
    "forwarded",
    "agent",
    "session",
    "cookie",
)
MS_PER_UNIT = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
LINE = pl.col("line")


@dataclass(frozen=True)
class Fields:
    """One row per line, with any of `FIELDS` as text. A line that does not fit has no `time`.

    A further Boolean column, `header` or `message`, marks lines that are not meant to be requests.
    `cookie` is a whole Cookie header, and `request` a whole request line.
    """

    rows: pl.DataFrame
    duration_unit: str | None = None
    stamped_at_end: bool = False
    zone: str | None = None


class Format(Protocol):
    def carry(self, block: bytes, before: str) -> str:
        """What later blocks of the same file must know of this one, such as its header."""

    def split(self, lines: pl.DataFrame, before: str) -> Fields:
        """Cut the column `line` into fields, given what earlier blocks carried over."""
