"""A quick way to know that a small file shares no request with the hundreds of small ones from its day."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from ctxload_assets.logs.ledger import Block, Ledger
from ctxload_assets.logs.packs import SMALL_ROWS
from ctxload_assets.times import DAY_MS

_MOST_KEYS = 2_000_000


@dataclass
class PackedLines:
    """The keys of all lines that small blocks hold on some days, and perhaps of further lines."""

    ledger: Ledger
    _days: set[int] = field(default_factory=set)
    _keys: set[int] = field(default_factory=set)

    def may_hold(self, rows: pl.DataFrame) -> bool:
        """False only if no small block has one of these requests."""
        if len(rows) >= SMALL_ROWS:
            return True
        days = set((rows["time"].drop_nulls().to_numpy() // DAY_MS).tolist())
        if len(self._keys) > _MOST_KEYS and not days <= self._days:
            self._days, self._keys = set(), set()
        for day in days - self._days:
            self.add(self.ledger.between(day * DAY_MS, (day + 1) * DAY_MS))
        self._days |= days
        is_request = rows["time"].is_not_null().to_numpy()
        return not self._keys.isdisjoint(rows["line"].to_numpy()[is_request].tolist())

    def add(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if block.pack:
                self._keys.update(self.ledger.line_keys(block).to_list())
