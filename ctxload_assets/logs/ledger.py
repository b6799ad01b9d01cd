"""What has been read: each stored block of lines, and the files as they were when last seen."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ctxload_assets.errors import InputError
from ctxload_assets.logs.packs import SMALL_ROWS, Packs
from ctxload_assets.store.files import fingerprint, read_parquet
from ctxload_assets.store.store import Store
from ctxload_assets.times import DAY_MS, WEEK, week_of

if TYPE_CHECKING:
    from ctxload_assets.logs.lines import Lines
    from ctxload_assets.logs.repeats import Keys

MAX_WEEKS = 1040
STRAY_GAP_DAYS = 28
# In place of a reader: the blocks that are looked up by their first line under any.
_ANY_READER = ""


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
    # A small block's rows lie in a pack, from this row on. Any other block has a file of its own.
    pack: str | None = None
    row: int = 0

    @property
    def file(self) -> str:
        return self.pack or self.id

    def overlaps(self, start: int, end: int) -> bool:
        if not self.days or self.days[0][0] >= end or self.days[-1][1] < start:
            return False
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
    # The key is the day, and whether the blocks are small.
    _by_day: dict[tuple[int, bool], set[str]] = field(default_factory=lambda: defaultdict(set))
    _by_first_line: dict[str, dict[int, set[str]]] = field(default_factory=dict)
    _cut_lines: set[str] = field(default_factory=set)

    @cached_property
    def packs(self) -> Packs:
        return Packs(self.store.root / "blocks")

    @classmethod
    def load(cls, store: Store) -> Ledger:
        saved = store.read("ledger") or {"blocks": []}
        ledger = cls(store, **saved | {"blocks": {}})
        for block in saved["blocks"]:
            ledger.add(Block(**block))
        return ledger

    def save(self) -> None:
        self.packs.flush()
        blocks = [vars(block) for block in self.blocks.values()]
        self.store.write(
            "ledger",
            {"blocks": blocks, "digests": self.digests, "files": self.files, "rereads": self.rereads},
        )

    def _indexes(self, block: Block) -> list[set[str]]:
        reader = _ANY_READER if block.open_end or not block.days else block.reader
        indexes = [self._by_day[first // DAY_MS, bool(block.pack)] for first, *_ in block.days]
        indexes.append(self._by_first_line.setdefault(reader, {}).setdefault(block.first_line, set()))
        return [*indexes, self._cut_lines] if block.open_end and block.lines == 1 else indexes

    def add(self, block: Block) -> None:
        self.blocks[block.id] = block
        for index in self._indexes(block):
            index.add(block.id)

    def remove(self, block_id: str) -> None:
        for index in self._indexes(self.blocks.pop(block_id)):
            index.discard(block_id)

    def beyond_times(self, keys: Keys, reader: str) -> list[Block]:
        """The blocks that times may not find: without requests, cut short, or read under other settings.

        They are those that start with one of these lines, or that are nothing but a part of a line.
        """
        ids = set(self._cut_lines)
        for its_reader, blocks in self._by_first_line.items():
            if its_reader != reader:
                ids.update(*(blocks[line] for line in blocks.keys() & keys.tolist()))
        return [self.blocks[block_id] for block_id in sorted(ids)]

    def name_of(self, file: Path) -> str:
        """Files inside the project are named relative to it, so that it can move."""
        return str(file).removeprefix(f"{self.store.root.parent}{os.sep}")

    def rows(self, block: Block) -> pl.DataFrame:
        return self.packs.rows(block.file, block.row, block.lines)

    def line_keys(self, block: Block) -> pl.Series:
        return self.packs.line_keys(block.file, block.row, block.lines)

    def scan(self, blocks: list[Block]) -> pl.LazyFrame:
        """The rows of saved blocks, in their order."""
        packs = {
            name: read_parquet(self.packs.path(name)) for name in {block.pack for block in blocks} if name
        }
        parts = []
        for packed, run in groupby(blocks, lambda block: bool(block.pack)):
            if packed:
                slices = (packs[block.file].slice(block.row, block.lines) for block in run)
                parts.append(pl.concat(slices, rechunk=True).lazy())
            else:
                parts.append(pl.scan_parquet([self.packs.path(block.id) for block in run], glob=False))
        return pl.concat(parts)

    def write(self, lines: Lines, reader: str, offset: int, **facts: Any) -> Block:
        """Store a block's rows. It counts once it is in `blocks` and the ledger is saved."""
        first, last = int(lines.keys[0]), int(lines.keys[-1])
        name = fingerprint(reader, offset, len(lines), first, int(lines.keys.sum()))
        if len(lines) < SMALL_ROWS:
            facts["pack"], facts["row"] = self.packs.append(lines.rows)
        else:
            self.packs.write(name, lines.rows)
        return Block(name, reader, offset, first, last, len(lines), lines.reasons, lines.days, **facts)

    def between(self, start: int, end: int, *, small_too: bool = True) -> list[Block]:
        """The blocks with requests in this span, in the order that their lines were logged."""
        days = range(start // DAY_MS, end // DAY_MS + 1)
        sizes = (False, True) if small_too else (False,)
        ids = set().union(*(self._by_day.get((day, small), ()) for day in days for small in sizes))
        found = [block for block in map(self.blocks.__getitem__, ids) if block.overlaps(start, end)]
        return sorted(found, key=lambda one: (one.days[0][0], one.offset, one.days, one.lines, one.id))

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
