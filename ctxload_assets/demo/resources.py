"""The demo shop's limited resources, and the record of what one request spent on them."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field


class Resource:
    """`servers` requests are served at once, and the rest wait. Work is a sleep, so it costs the machine nothing."""

    def __init__(self, servers: int) -> None:
        self.servers, self.waiting = servers, 0
        self._free = asyncio.Semaphore(servers)
        self._busy, self._busy_s = 0, 0.0
        self._changed = self._read = time.monotonic()

    def _count(self, change: int) -> None:
        now = time.monotonic()
        self._busy_s += self._busy * (now - self._changed)
        self._busy, self._changed = self._busy + change, now

    async def work(self, ms: float) -> None:
        self.waiting += 1
        async with self._free:
            self.waiting -= 1
            self._count(1)
            try:
                await asyncio.sleep(ms / 1000)
            finally:
                self._count(-1)

    def utilization(self) -> float:
        """The busy share of its servers since it was last asked."""
        self._count(0)
        share = self._busy_s / self.servers / max(self._changed - self._read, 1e-6)
        self._busy_s, self._read = 0.0, self._changed
        return share


@dataclass
class Profile:
    """Milliseconds per method, for the `Server-Timing` header."""

    spent: Counter[str] = field(default_factory=Counter)

    async def call(self, method: str, resource: Resource, ms: float) -> None:
        began = time.perf_counter()
        await resource.work(ms)
        self.spent[method] += (time.perf_counter() - began) * 1000  # type: ignore[assignment]

    def header(self) -> str:
        return ", ".join(f"{method};dur={ms:.2f}" for method, ms in self.spent.items())
