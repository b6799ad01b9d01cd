"""A quick way to know that a small file shares no request with the hundreds of small ones from its day."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ctxload_assets.logs.ledger import Block, Ledger
from ctxload_assets.logs.lines import Lines
from ctxload_assets.logs.packs import SMALL_ROWS
from ctxload_assets.times import DAY_MS

_MOST_KEYS = 2_000_000


@dataclass
class PackedLines:
    """The keys of all lines that small blocks hold on some days, and perhaps of further lines."""

    ledger: Ledger
    _days: set[int] = field(default_factory=set)
    _keys: set[int] = field(default_factory=set)

    def may_hold(self, lines: Lines) -> bool:
        """False only if no small block has one of these requests."""
        if len(lines) >= SMALL_ROWS:
            return True
        days = {first // DAY_MS for first, *_ in lines.days}
        if len(self._keys) > _MOST_KEYS and not days <= self._days:
            self._days, self._keys = set(), set()
        for day in days - self._days:
            self.add(self.ledger.between(day * DAY_MS, (day + 1) * DAY_MS))
        self._days |= days
        return not self._keys.isdisjoint(lines.keys[lines.is_request].tolist())

    def add(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if block.pack:
                self._keys.update(self.ledger.line_keys(block).to_list())
