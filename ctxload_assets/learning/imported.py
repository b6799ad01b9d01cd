"""A long record of total load beside a short log. It fills the time for which there are no logs."""

import numpy as np
import polars as pl

from ctxload_assets.groups.intensity import Intensity
from ctxload_assets.store.files import read_parquet
from ctxload_assets.store.store import Store
from ctxload_assets.times import HOUR_MS, MINUTE_MS

IMPORTED_FILE = "imported.parquet"
_SCHEMA = pl.Schema({"start": pl.Int64, "end": pl.Int64, "load": pl.Float64})
_LEAST_OVERLAP_MINUTES = 1440


def load_steps(times: pl.Series, values: pl.Series) -> pl.DataFrame:
    """Rows of `start, end, load`. Each value counts the requests in the usual step from its time."""
    rows = pl.DataFrame({"start": times.dt.epoch("ms"), "load": values.cast(pl.Float64)}).drop_nulls()
    rows = rows.group_by("start").mean().sort("start")
    step = rows["start"].diff().drop_nulls().mode().sort().append(pl.Series([HOUR_MS]))[0]
    # A day on which the clocks go back is an hour longer than the others.
    gap = pl.col("start").shift(-1) - pl.col("start")
    return rows.select(
        "start", end=pl.col("start") + pl.when(gap < 1.5 * step).then(gap).otherwise(step), load="load"
    )


def stored_steps(store: Store) -> pl.DataFrame:
    path = store.root / IMPORTED_FILE
    return read_parquet(path) if path.exists() else _SCHEMA.to_frame()


def with_imported(logged: Intensity, steps: pl.DataFrame) -> Intensity:
    """Fill missing minutes from the steps, in the logs' mix of groups.

    Where both cover a day or more, the steps are scaled to the logs, so they may count in any unit.
    """
    ms, starts = logged.time.dt.epoch("ms").to_numpy(), steps["start"].to_numpy()
    row = np.searchsorted(starts, ms, side="right") - 1
    ends = steps["end"].to_numpy()[row]
    # A step that reaches past the last minute would tell of traffic after it.
    covered = (row >= 0) & (ms < ends) & (ends <= ms[-1] + MINUTE_MS)
    rate = steps["load"].to_numpy()[row] * MINUTE_MS / (ends - starts[row])
    requests = logged.total("requests")
    known = ~np.isnan(requests)
    if (both := covered & known).sum() >= _LEAST_OVERLAP_MINUTES and rate[both].any():
        rate *= requests[both].sum() / rate[both].sum()
    factor, fill = (rate / requests[known].mean())[:, None], (covered & ~known)[:, None]
    return logged.mapped(
        lambda values: np.where(fill, factor * values[known].mean(axis=0), values).astype(np.float32)
    )
