"""Intensity: users, arrivals and requests per group and minute."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.times import MINUTE_MS

Measure = Literal["users", "arrivals", "requests"]
MEASURES: tuple[Measure, ...] = ("users", "arrivals", "requests")


@dataclass(frozen=True)
class Intensity:
    """One row per minute and one column per group. A row of NaN is missing data.

    `users` are time-weighted concurrent sessions; `arrivals` and `requests` are counts per minute.
    `time` holds each minute's start in the project's zone, ascending.
    """

    time: pl.Series
    groups: tuple[int, ...]
    users: NDArray[np.float32]
    arrivals: NDArray[np.float32]
    requests: NDArray[np.float32]

    def of(self, measure: Measure) -> NDArray[np.float32]:
        values: NDArray[np.float32] = getattr(self, measure)
        return values

    def total(self, measure: Measure) -> NDArray[np.float64]:
        total: NDArray[np.float64] = self.of(measure).sum(axis=1, dtype=np.float64)
        return total

    def mapped(self, change: Callable[[NDArray[np.float32]], NDArray[np.float32]]) -> Self:
        """The same change made to all three measures."""
        return type(self)(self.time, self.groups, *(change(self.of(name)) for name in MEASURES))

    def take(self, rows: NDArray[np.intp]) -> Self:
        return type(self)(self.time.gather(rows), self.groups, *(self.of(name)[rows] for name in MEASURES))


def count_intensity(sessions: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    """Rows of `time, group, users, arrivals, requests` for the minutes in which a group has load.

    `sessions` has `group, start, end` and `requests` has `group, time`, all times in epoch milliseconds.
    `users` is algorithm 4.2 of Hidiroglu (2019): session time inside the minute, over the minute's length.
    A start adds the rest of its minute and all later minutes, and an end takes the same away again.
    """
    schema = {"time": pl.Int64, "group": pl.Int32, "users": pl.Float64}
    if sessions.is_empty():
        return pl.DataFrame(schema={**schema, "arrivals": pl.Int64, "requests": pl.Int64})
    groups = sessions["group"].unique().sort().to_numpy()
    column_of = np.zeros(groups[-1] - groups[0] + 1, dtype=np.int64)
    column_of[groups - groups[0]] = np.arange(len(groups))
    first = int(sessions["start"].to_numpy().min()) // MINUTE_MS
    minutes = int(sessions["end"].to_numpy().max()) // MINUTE_MS - first + 1

    def tally(rows: pl.DataFrame, time: str, weights: NDArray[np.int64] | None = None) -> NDArray[np.int64]:
        minute = rows[time].to_numpy() // MINUTE_MS - first
        cell = minute * len(groups) + column_of[rows["group"].to_numpy() - groups[0]]
        return np.bincount(cell, weights, minutes * len(groups)).astype(np.int64).reshape(minutes, -1)

    arrivals, counts = tally(sessions, "start"), tally(requests, "time")
    present_ms = (
        np.cumsum(arrivals - tally(sessions, "end"), axis=0) * MINUTE_MS
        - tally(sessions, "start", sessions["start"].to_numpy() % MINUTE_MS)
        + tally(sessions, "end", sessions["end"].to_numpy() % MINUTE_MS)
    )
    minute, column = loaded = np.nonzero(present_ms | counts)
    return pl.DataFrame(
        {
            "time": (minute + first) * MINUTE_MS,
            "group": groups[column],
            "users": present_ms[loaded] / MINUTE_MS,
            "arrivals": arrivals[loaded],
            "requests": counts[loaded],
        },
        schema_overrides=schema,
    )
