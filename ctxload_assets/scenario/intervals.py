"""Sets of time as sorted, disjoint rows of [start, end) in epoch milliseconds."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ctxload_assets.times import MINUTE_MS

Intervals = NDArray[np.int64]


def union(pairs: ArrayLike) -> Intervals:
    """
    >>> union([[5, 9], [0, 2], [2, 3], [7, 7]]).tolist()
    [[0, 3], [5, 9]]
    """
    rows = np.asarray(pairs, dtype=np.int64).reshape(-1, 2)
    rows = rows[rows[:, 0] < rows[:, 1]]
    if not len(rows):
        return rows
    rows = rows[np.argsort(rows[:, 0])]
    reached = np.maximum.accumulate(rows[:, 1])
    apart = rows[1:, 0] > reached[:-1]
    return np.column_stack([rows[np.append(True, apart), 0], reached[np.append(apart, True)]])


def contains(intervals: Intervals, times: NDArray[np.int64]) -> NDArray[np.bool_]:
    inside: NDArray[np.bool_] = np.searchsorted(intervals.ravel(), times, side="right") % 2 == 1
    return inside


def pieces(intervals: Intervals, cuts: ArrayLike) -> Intervals:
    """The intervals, cut further at these times."""
    edges = np.union1d(intervals.ravel(), np.asarray(cuts, dtype=np.int64).ravel())
    parts: Intervals = np.column_stack([edges[:-1], edges[1:]])[contains(intervals, edges[:-1])]
    return parts


def intersect(first: Intervals, second: Intervals) -> Intervals:
    parts = pieces(first, second)
    return union(parts[contains(second, parts[:, 0])])


def minute_starts(intervals: Intervals) -> NDArray[np.int64]:
    """The start of every minute that the intervals touch."""
    whole = union(np.column_stack([intervals[:, 0] // MINUTE_MS, -(-intervals[:, 1] // MINUTE_MS)]))
    minutes: NDArray[np.int64] = np.concatenate([np.zeros(0, np.int64), *(np.arange(*row) for row in whole)])
    return minutes * MINUTE_MS
