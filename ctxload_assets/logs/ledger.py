"""What has been read: each stored block of lines, and the files as they were when last seen."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from ctxload_assets.errors import InputError
from ctxload_assets.store.files import fingerprint, read_parquet, replacing, write_parquet
from ctxload_assets.store.store import Store
from ctxload_assets.times import DAY_MS, WEEK, week_of

MAX_WEEKS = 1040
STRAY_GAP_DAYS = 28


@dataclass(frozen=True)
class Block:
    """Consecutive lines of one file, less those that were known already."""

    id: str
    reader: str
    offset: int
    first_line: int
    last_line: int
    lines: int
    reasons: dict[str, int]
    # Per UTC day: the first time, the last time and the number of requests.
    days: list[list[int]]
    proxied: bool = False
    # For a last line without its line break: the key of its file, and its offset, length and digest.
    open_end: list[Any] | None = None

    def overlaps(self, start: int, end: int) -> bool:
        return any(first < end and last >= start for first, last, _ in self.days)


@dataclass
class Ledger:
    store: Store
    blocks: dict[str, Block] = field(default_factory=dict)
    # Per digest of a block's bytes: its reader, and its lines that failed and that were no comment.
    digests: dict[str, list[Any]] = field(default_factory=dict)
    # Per path: the file's signature, its reader, and whether it was damaged.
    files: dict[str, list[Any]] = field(default_factory=dict)
    # Grows when stored lines are read again under other settings.
    rereads: int = 0
    # Load balancers write hundreds of files a day, so no new block may be held against all stored ones.
    _by_day: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    _by_reader: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _unusual: set[str] = field(default_factory=set)

    @classmethod
    def load(cls, store: Store) -> "Ledger":
        saved = store.read("ledger") or {"blocks": []}
        ledger = cls(store, **saved | {"blocks": {}})
        for block in saved["blocks"]:
            ledger.add(Block(**block))
        return ledger

    def save(self) -> None:
        blocks = [vars(block) for block in self.blocks.values()]
        self.store.write(
            "ledger",
            {"blocks": blocks, "digests": self.digests, "files": self.files, "rereads": self.rereads},
        )

    def _indexes(self, block: Block) -> list[set[str]]:
        unusual = [self._unusual] if block.open_end or not block.days else []
        return [
            *(self._by_day[first // DAY_MS] for first, *_ in block.days),
            self._by_reader[block.reader],
            *unusual,
        ]

    def add(self, block: Block) -> None:
        self.blocks[block.id] = block
        for index in self._indexes(block):
            index.add(block.id)

    def remove(self, block_id: str) -> None:
        for index in self._indexes(self.blocks.pop(block_id)):
            index.discard(block_id)

    def beyond_times(self, reader: str) -> list[Block]:
        """The blocks that times may not find: without requests, cut short, or read under other settings."""
        others = (ids for its, ids in self._by_reader.items() if its != reader)
        return [self.blocks[block_id] for block_id in sorted(self._unusual.union(*others))]

    def name_of(self, file: Path) -> str:
        """Files inside the project are named relative to it, so that it can move."""
        return str(file).removeprefix(f"{self.store.root.parent}{os.sep}")

    def path(self, block_id: str) -> Path:
        return self.store.root / "blocks" / f"{block_id}.parquet"

    def rows(self, block: Block, columns: list[str] | None = None) -> pl.DataFrame:
        return read_parquet(self.path(block.id), columns)

    def write(self, rows: pl.DataFrame, reader: str, offset: int, **facts: Any) -> Block:
        """Write a block's file. It counts once it is in `blocks` and the ledger is saved."""
        time = pl.col("time")
        by_day = rows.select(time.drop_nulls()).group_by(day=time // DAY_MS)
        days = by_day.agg(first=time.min(), last=time.max(), requests=pl.len()).sort("day").drop("day")
        keys = rows["line"]
        block = Block(
            fingerprint(reader, offset, len(rows), keys[0], int(keys.to_numpy().sum())),
            reader,
            offset,
            keys[0],
            keys[-1],
            len(rows),
            dict(rows["reason"].drop_nulls().value_counts().iter_rows()),
            [list(day) for day in days.iter_rows()],
            **facts,
        )
        with replacing(self.path(block.id)) as draft:
            write_parquet(draft, rows)
        return block

    def between(self, start: int, end: int) -> list[Block]:
        """The blocks with requests in this span, in the order that their lines were logged."""
        ids = {
            block_id
            for day in range(start // DAY_MS, end // DAY_MS + 1)
            for block_id in self._by_day.get(day, ())
        }
        found = [block for block_id in sorted(ids) if (block := self.blocks[block_id]).overlaps(start, end)]
        return sorted(found, key=lambda block: (block.days[0][0], block.offset, block.days, block.lines))

    def reasons(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for block in self.blocks.values():
            counts.update(block.reasons)
        return counts

    def weeks(self, zone: str) -> tuple[list[date], int]:
        """The weeks that have requests, and the number of stray requests that lie far from all others."""
        runs = _runs(day for block in self.blocks.values() for day in block.days)
        sizes = [sum(count for *_, count in run) for run in runs]
        largest = max(sizes, default=0)
        enough = min(largest, max(20, min(largest // 1000, 1000)))
        kept = [day for run, size in zip(runs, sizes, strict=True) if size >= enough for day in run]
        weeks = sorted({week_of(time, zone) for first, last, _ in kept for time in (first, last)})
        if weeks and weeks[-1] - weeks[0] >= MAX_WEEKS * WEEK:
            cause = f"the logs run from {weeks[0]} to {weeks[-1]}, past the limit of {MAX_WEEKS} weeks"
            raise InputError(cause, hint="Check the files' dates, then delete .ctxload and learn fewer.")
        return weeks, sum(size for size in sizes if size < enough)


def _runs(days: Iterable[list[int]]) -> list[list[list[int]]]:
    runs: list[list[list[int]]] = []
    for day in sorted(days):
        if not runs or day[0] - runs[-1][-1][1] > STRAY_GAP_DAYS * DAY_MS:
            runs.append([])
        runs[-1].append(day)
    return runs
