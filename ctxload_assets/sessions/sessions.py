"""Requests into sessions, one week at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.arrays import ranges
from ctxload_assets.sessions.selection import Requests, between
from ctxload_assets.times import HOUR_MS

# A client that never pauses is cut wherever the clock reaches a multiple of this, once it has run this long.
# The rule needs only the recent past, so every week that sees a request puts it in the same session.
PIECE_MS = 3 * HOUR_MS


def edge_ms(timeout_ms: int) -> int:
    """How much of each neighbor a week's sessions depend on."""
    return 2 * PIECE_MS + 3 * timeout_ms


@dataclass(frozen=True)
class Sessions:
    """`steps` has `session, time, duration, target`. Sessions count from 0 in the order of their starts."""

    steps: pl.DataFrame
    targets: pl.DataFrame

    @cached_property
    def firsts(self) -> NDArray[np.intp]:
        """The row of each session's first step."""
        session = self.steps["session"].to_numpy()
        return np.flatnonzero(np.append(True, session[1:] != session[:-1]))[: len(session)]

    @cached_property
    def lengths(self) -> NDArray[np.intp]:
        return np.diff(self.firsts, append=len(self.steps))

    def __len__(self) -> int:
        return len(self.firsts)

    def spans(self) -> pl.DataFrame:
        """Each session's `start` and `end`, which is the end of its last response."""
        time = self.steps["time"].to_numpy()
        ends = np.maximum.reduceat(time + self.steps["duration"].to_numpy(), self.firsts)
        return pl.DataFrame({"start": time[self.firsts], "end": ends})

    def take(self, sessions: NDArray[np.intp]) -> "Sessions":
        return Sessions(self.steps[ranges(self.firsts[sessions], self.lengths[sessions])], self.targets)

    def before(self, end: int) -> "Sessions":
        return Sessions(self.steps.filter(pl.col("time") < end), self.targets)


def form_sessions(weeks: Sequence[Requests], start: int, end: int, timeout_ms: int) -> Sessions:
    """The sessions that begin in [start, end), from that week's requests and its neighbors', in order."""
    edge, parts, offset = edge_ms(timeout_ms), [], 0
    for week in weeks:
        parts.append(between(week.rows, start - edge, end + edge).with_columns(pl.col("target") + offset))
        offset += len(week.targets)
    rows, targets = pl.concat(parts), pl.concat(week.targets for week in weeks)
    order = rows.select(pl.arg_sort_by("client", maintain_order=True)).to_series().to_numpy()
    firsts = _session_starts(rows["client"].to_numpy()[order], rows["time"].to_numpy()[order], timeout_ms)
    lengths = np.diff(firsts, append=len(rows))

    # Numbering by start leaves no trace of the clients' keyed hashes, so every store gets the same tables.
    began = rows["time"].to_numpy()[order[firsts]]
    inside = np.flatnonzero((began >= start) & (began < end))
    inside = inside[np.argsort(order[firsts[inside]])]
    steps = rows.drop("client")[order[ranges(firsts[inside], lengths[inside])]]
    used = np.bincount(steps["target"].to_numpy(), minlength=len(targets)) > 0
    steps = steps.with_columns(
        session=np.repeat(np.arange(len(inside), dtype=np.uint32), lengths[inside]),
        target=(np.cumsum(used) - 1).astype(np.uint32)[steps["target"].to_numpy()],
    )
    return Sessions(steps, targets.filter(used))


def _session_starts(client: NDArray[np.uint64], time: NDArray[np.int64], timeout_ms: int) -> NDArray[np.intp]:
    starts = np.ones(len(time), dtype=bool)
    starts[1:] = (client[1:] != client[:-1]) | (np.diff(time) > timeout_ms)
    piece = time // PIECE_MS
    crossings = np.flatnonzero((piece[1:] != piece[:-1]) & ~starts[1:]) + 1
    runs = np.flatnonzero(starts)
    run_began = time[runs[np.searchsorted(runs, crossings) - 1]]
    starts[crossings[run_began <= (piece[crossings] - 1) * PIECE_MS]] = True
    return np.flatnonzero(starts)
