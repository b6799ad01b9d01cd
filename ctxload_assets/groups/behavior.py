"""Behavior models: per group, a Markov chain with think times and real URLs, kept as counts that add up.

A state is an endpoint and a position in the session (1, 2-3, 4-7, ...). Without the position, a chain
gives sessions of geometric length, which real ones are not.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.groups.features import OUTSIDE, sources
from ctxload_assets.sessions.sessions import Sessions

# Each table's keys. Its other columns are sums: `count`, and for times `total_ms`.
KEYS = {
    "transitions": ("group", "position", "source", "destination"),
    "think_times": ("group", "stage", "source", "destination", "bin"),
    "urls": ("group", "endpoint", "method", "host", "url", "status", "made_up"),
}
Behavior = Mapping[str, pl.DataFrame]


def position_of(steps_done: NDArray[np.intp]) -> NDArray[np.int32]:
    """
    >>> position_of(np.arange(9)).tolist()
    [0, 1, 2, 2, 3, 3, 3, 3, 4]
    """
    position: NDArray[np.int32] = np.frexp(steps_done.astype(np.float32))[1]
    return position


def stages(lengths: NDArray[np.intp]) -> NDArray[np.int8]:
    """Per step, for think times: its position up to 4-7, doubled, plus 1 if it is its session's last.

    >>> stages(np.array([2, 3])).tolist()
    [0, 3, 0, 2, 5]
    """
    ends = np.cumsum(lengths)
    done = np.arange(lengths.sum()) - np.repeat(ends - lengths, lengths)
    stage = (2 * position_of(np.minimum(done, 4))).astype(np.int8)
    stage[ends - 1] += 1
    return stage


def count_behavior(sessions: Sessions, group_of: NDArray[np.int32], targets: pl.DataFrame) -> Behavior:
    """`targets` has each target's `endpoint` and its public `method, host, url, status, made_up`."""
    steps, firsts, lengths = sessions.steps, sessions.firsts, sessions.lengths
    endpoints = targets["endpoint"].to_numpy()[steps["target"].to_numpy()]
    rows = steps.lazy().select(
        "target",
        "duration",
        group=np.repeat(group_of, lengths),
        position=position_of(np.arange(len(steps)) - np.repeat(firsts, lengths)),
        stage=stages(lengths),
        source=sources(endpoints, firsts),
        destination=endpoints,
        # Thinking starts when the response before has ended.
        think=(pl.col("time") - (pl.col("time") + pl.col("duration")).shift()).clip(0),
    )
    exits = pl.LazyFrame(
        {"group": group_of, "position": position_of(lengths), "source": endpoints[firsts + lengths - 1]}
    ).with_columns(destination=pl.lit(OUTSIDE, pl.Int32))
    count = pl.len().cast(pl.Int64).alias("count")
    # Bins of two significant digits keep the round values of timers and pollers apart from their neighbors.
    width = (10 ** (pl.col("think").clip(10) + 0.5).log10().floor() // 10).cast(pl.Int32)
    bin_of = (pl.col("think") // width * width).cast(pl.Int32)
    tables = {
        "transitions": pl.concat(part.group_by(KEYS["transitions"]).agg(count) for part in (rows, exits)),
        "think_times": rows.filter(pl.col("position") > 0)
        .with_columns(bin=bin_of)
        .group_by(KEYS["think_times"])
        .agg(count, total_ms=pl.col("think").sum()),
        "urls": rows.group_by("group", "target")
        .agg(count, total_ms=pl.col("duration").cast(pl.Int64).sum())
        .join(targets.lazy().with_row_index("target"), "target")
        .group_by(KEYS["urls"])
        .agg(pl.col("count", "total_ms").sum()),
    }
    return {name: table.sort(KEYS[name]).collect(engine="streaming") for name, table in tables.items()}


def merge(weeks: Iterable[tuple[Behavior, Mapping[int, float]]]) -> Behavior:
    """Add up weeks' counts, each group's with its weight for that week."""
    parts: dict[str, list[pl.DataFrame]] = {name: [] for name in KEYS}
    for behavior, weights in weeks:
        weight = pl.col("group").replace_strict(weights, default=0.0, return_dtype=pl.Float64)
        for name, keys in KEYS.items():
            parts[name].append(behavior[name].filter(weight > 0).with_columns(pl.exclude(keys) * weight))
    # Sorted first, so that the floating-point sums come out the same on every run.
    return {
        name: pl.concat(parts[name]).sort(keys, maintain_order=True).group_by(keys, maintain_order=True).sum()
        for name, keys in KEYS.items()
    }
