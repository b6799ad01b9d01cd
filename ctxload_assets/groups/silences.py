"""Tell missing data from a quiet night."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.arrays import stretches
from ctxload_assets.times import MINUTE_MS

_DAY, _WEEK = 1440, 10_080
_SHORTEST_MINUTES = 5
_IMPLAUSIBLE_ARRIVALS = 20


def missing_minutes(
    time: pl.Series, requests: NDArray[np.floating], arrivals: NDArray[np.floating]
) -> NDArray[np.bool_]:
    """Mark each silence during which, in most nearby weeks, the same stretch had many sessions.

    With under two weeks of data, nearby days stand in for the weeks. A silent week is always missing.
    """
    starts, ends = stretches(requests == 0).T
    long_enough = ends - starts >= _SHORTEST_MINUTES
    starts, ends = starts[long_enough], ends[long_enough]
    # Habits follow the wall clock across a change of daylight-saving time.
    clock = np.maximum.accumulate(time.dt.replace_time_zone(None).dt.epoch("ms").to_numpy() // MINUTE_MS)
    period, around = (_WEEK, 4) if len(time) >= 2 * _WEEK else (_DAY, 6)
    shifts = period * np.array([shift for shift in range(-around, around + 1) if shift])
    then_start, then_end = clock[starts, None] + shifts, clock[ends - 1, None] + 1 + shifts
    arrived = np.append(0, np.cumsum(arrivals, dtype=np.float64))
    counts = arrived[np.searchsorted(clock, then_end)] - arrived[np.searchsorted(clock, then_start)]
    # A stretch counts if it lies in the data, or has plenty of sessions in the part that does.
    busy = counts >= _IMPLAUSIBLE_ARRIVALS
    comparable = busy | ((then_start >= clock[0]) & (then_end <= clock[-1] + 1))
    implausible = (2 * busy.sum(axis=1) > comparable.sum(axis=1)) | (ends - starts >= _WEEK)
    marks = np.zeros(len(time) + 1, dtype=np.int8)
    marks[starts[implausible]], marks[ends[implausible]] = 1, -1
    return np.cumsum(marks[:-1]) > 0
