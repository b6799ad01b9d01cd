"""Every request of a plan, without sending any."""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from ctxload_assets.arrays import Ints, ranges
from ctxload_assets.store.files import replacing
from ctxload_assets.tailor.arrivals import start_times, steps_before
from ctxload_assets.tailor.plan import GroupPlan, Plan
from ctxload_assets.tailor.sampler import Pool
from ctxload_assets.times import MINUTE_MS, moments

_CHUNK_REQUESTS = 2_000_000


class _Replay:
    """One group's sessions in the order of their starts."""

    def __init__(self, plan: Plan, group: GroupPlan, first_session: int) -> None:
        columns = (group.lengths, group.request, group.think_ms, group.response_ms)
        self.pool, self.group = Pool(*(np.array(column, dtype=np.int64) for column in columns)), group.id
        starts = start_times(
            np.array(plan.edges_s), np.array(group.sessions), np.array(plan.jitter), group.phase
        )
        joins, joined, steps, due = np.array(group.running).reshape(-1, 4).T
        joined, steps = joined.astype(np.int64), steps.astype(np.int64)
        began = due - self.pool.offsets_ms[self.pool.firsts[joined] + steps] / 1000
        order = np.argsort(np.append(began, starts), kind="stable")
        self.start, self.joins = np.append(began, starts)[order], np.append(joins, starts)[order]
        self.played = np.append(joined, np.arange(len(starts)) % len(group.lengths))[order]
        self.first_step = np.append(steps, np.zeros(len(starts), dtype=np.int64))[order]
        self.opens = np.array(group.opens, dtype=bool)[self.pool.firsts[self.played] + self.first_step]
        self.first_session, self.opening = first_session, np.array(plan.start, dtype=np.int64)

    def _within(self, start: float, end: float) -> tuple[Ints, Ints, Ints, Ints]:
        """The sessions near this time, each one's first step in it and its number of steps, and those that open."""
        pool = self.pool
        near = np.arange(*np.searchsorted(self.start, [start - pool.offsets_ms.max() / 1000 - 1, end]))
        began, played, joins = self.start[near], self.played[near], self.joins[near]
        first = np.maximum(steps_before(pool, played, start - began), self.first_step[near])
        counts = np.maximum(steps_before(pool, played, end - began) - first, 0)
        return (
            near,
            pool.firsts[played] + first,
            counts,
            near[self.opens[near] & (joins >= start) & (joins < end)],
        )

    def between(self, start: float, end: float) -> pl.DataFrame:
        near, first, counts, opening = self._within(start, end)
        steps, opening = ranges(first, counts), np.repeat(opening, len(self.opening))
        seconds = np.repeat(self.start[near], counts) + self.pool.offsets_ms[steps] / 1000
        return pl.DataFrame(
            {
                "second": np.append(self.joins[opening], seconds),
                "session": self.first_session + np.append(opening, np.repeat(near, counts)),
                "request": np.append(np.resize(self.opening, len(opening)), self.pool.url[steps]),
            }
        ).with_columns(group=self.group)

    def count(self, start: float, end: float, kind_of: Ints) -> Ints:
        """The number of requests of each kind, without listing them."""
        _, first, counts, opening = self._within(start, end)
        size = len(self.pool.url) + 1
        plays = np.cumsum(np.bincount(first, minlength=size) - np.bincount(first + counts, minlength=size))[
            :-1
        ]
        plays = np.append(plays, np.full(len(self.opening), len(opening)))
        return np.bincount(kind_of[np.append(self.pool.url, self.opening)], plays).astype(np.int64)


def _replays(plan: Plan) -> list[_Replay]:
    replays: list[_Replay] = []
    for group in plan.groups:
        replays.append(_Replay(plan, group, sum(len(replay.start) for replay in replays)))
    return replays


def planned_requests(plan: Plan) -> Iterator[pl.DataFrame]:
    """`second, session, request, group` in time order, in chunks of bounded size."""
    replays = _replays(plan)
    total = sum(replay.pool.lengths[replay.played].sum() for replay in replays)
    cuts = np.linspace(plan.edges_s[0] - 1, plan.end_s, 2 + total // _CHUNK_REQUESTS)
    for start, end in pairwise(cuts):
        yield pl.concat(replay.between(start, end) for replay in replays).sort("second", maintain_order=True)


def count_planned(plan: Plan, bin_s: float) -> pl.DataFrame:
    """The measured requests as `bin, group, endpoint, sent, requests`."""
    kind_of = 2 * np.array(plan.requests.endpoint) + np.array(plan.requests.sent)
    rows = [
        (number, replay.group, kind // 2, bool(kind % 2), count)
        for replay in _replays(plan)
        for number, start in enumerate(np.arange(0, plan.end_s, bin_s))
        for kind, count in enumerate(replay.count(start, min(start + bin_s, plan.end_s), kind_of).tolist())
        if count
    ]
    schema = {
        "bin": pl.Int64,
        "group": pl.Int32,
        "endpoint": pl.Int64,
        "sent": pl.Boolean,
        "requests": pl.Int64,
    }
    return pl.DataFrame(rows, schema, orient="row").sort("bin", "group", "endpoint", "sent")


def simulated(plan: Plan) -> Iterator[pl.DataFrame]:
    """The rows of `ctxload simulate`."""
    requests = plan.requests
    endpoint = pl.Series(plan.endpoints).gather(requests.endpoint)
    table = pl.DataFrame(
        {"method": requests.method, "endpoint": endpoint, "url": requests.url, "sent": requests.sent}
    )
    offsets, origins = (np.array(column) for column in zip(*plan.clock, strict=True))
    for chunk in planned_requests(plan):
        seconds = chunk["second"].to_numpy()
        window = (np.searchsorted(offsets, seconds, side="right") - 1).clip(0)
        ms = origins[window] + np.floor((seconds - offsets[window]) * 1000 + 1e-4).astype(np.int64)
        yield chunk.select(moments(ms, plan.timezone), "session", "group").hstack(table[chunk["request"]])


def iso_times(times: pl.Series) -> pl.Series:
    """ISO 8601 with milliseconds. Each minute is formatted once, which is many times quicker."""
    minute, ms = np.divmod(times.dt.epoch("ms").to_numpy(), MINUTE_MS)
    runs = pl.Series(minute).rle_id()
    starts = moments(minute[np.diff(minute, prepend=-1) != 0] * MINUTE_MS, times.dtype.time_zone)  # type: ignore[attr-defined]
    within = pl.select(
        pl.int_range(MINUTE_MS).cast(pl.String).str.zfill(5).str.replace("^..", "$0.")
    ).to_series()
    parts = (starts.dt.strftime("%Y-%m-%dT%H:%M:")[runs], within[ms], starts.dt.strftime("%:z")[runs])
    return pl.select(pl.concat_str(pl.lit(part) for part in parts).alias(times.name)).to_series()


def write_simulation(plan: Plan, path: Path) -> int:
    written = 0
    # A pipe or a device is written to, since renaming a file over it would destroy it.
    is_file = path.is_file() or not path.exists()
    with replacing(path.resolve()) if is_file else nullcontext(path) as draft, draft.open("wb") as file:
        for number, rows in enumerate(simulated(plan)):
            rows.with_columns(iso_times(rows["time"])).write_csv(file, include_header=number == 0)
            written += len(rows)
    return written
