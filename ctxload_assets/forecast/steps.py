"""Between real times and a forecaster's regular steps on the wall clock.

People keep their habits when clocks change, so a skipped hour is missing data and a repeated hour is
averaged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.arrays import Floats
from ctxload_assets.forecast.problem import Times
from ctxload_assets.time_spellings import with_zone
from ctxload_assets.times import MINUTE_MS

FacetsAt = Callable[[pl.Series], pl.DataFrame]
Load = NDArray[np.floating[Any]]

FACET_SAMPLING = 5 * MINUTE_MS


def wall_clock(times: pl.Series) -> Times:
    return times.dt.replace_time_zone(None).dt.epoch("ms").to_numpy()


def on_clock(wall: Times, zone: str | None) -> pl.Series:
    """Real times for wall-clock ones. A time that the clocks skipped becomes the one an hour later."""
    naive = pl.Series("time", wall).cast(pl.Datetime("ms")).to_frame()
    return naive.select(with_zone(pl.col("time"), zone).forward_fill()).to_series()


@dataclass(frozen=True)
class Grid:
    """Steps of length `step` from `start`, for data that comes in rows of length `row`."""

    start: int
    step: int
    row: int

    def index(self, wall: Times) -> NDArray[np.intp]:
        return np.maximum((wall + self.row // 2 - self.start) // self.step, 0).astype(np.intp)

    def gather(self, wall: Times, load: Load) -> Floats:
        """The mean of each step's known rows, NaN where it has none."""
        index = self.index(wall)
        known = ~np.isnan(load).any(axis=1)
        size = int(index.max()) + 1
        means = np.full((size, load.shape[1]), np.nan)
        if not known.all():
            index, load = index[known], load[known]
        counts = np.bincount(index, minlength=size)
        for column in range(load.shape[1]):
            sums = np.bincount(index, load[:, column], size)
            np.divide(sums, counts, out=means[:, column], where=counts > 0)
        return means

    def facets(self, facets_at: FacetsAt, size: int, zone: str | None) -> pl.DataFrame:
        """Each step's facets. A flag is set if it holds at any time in the step, so short events count."""
        samples = max(1, self.step // max(self.row, FACET_SAMPLING))
        wall = self.start + np.arange(size * samples, dtype=np.int64) * self.step // samples
        facets = facets_at(on_clock(wall, zone))
        if samples == 1 or not facets.width:
            return facets
        return facets.select(
            _per_step(pl.nth(at), kind, samples).alias(name)
            for at, (name, kind) in enumerate(facets.schema.items())
        )

    def spread(self, values: Floats, first: int, wall: Times, edges: NDArray[np.bool_]) -> Load:
        """Rows at `wall` from `values`, which begin at step `first`.

        They follow straight lines between the steps' middles, but jump at the start of a step that is
        marked in `edges`, so that a sale's onset stays sharp.
        """
        own = np.clip(self.index(wall) - first, 0, len(values) - 1)
        if self.row >= self.step:
            return values[own]
        offset = (wall + self.row / 2 - self.start) / self.step - first - own - 0.5
        other = np.clip(own + np.sign(offset).astype(np.intp), 0, len(values) - 1)
        other = np.where(edges[np.maximum(own, other) + first], own, other)
        compact = values.astype(np.float32)
        rows: Load = compact[other]
        base = compact[own]
        rows -= base
        rows *= np.minimum(np.abs(offset), 0.5).astype(np.float32)[:, None]
        rows += base
        return rows


def _per_step(facet: pl.Expr, kind: pl.DataType, samples: int) -> pl.Expr:
    parts = [facet.gather_every(samples, offset) for offset in range(samples)]
    if kind == pl.Boolean:
        return pl.any_horizontal(parts)
    return pl.mean_horizontal(parts) if kind.is_numeric() else pl.coalesce(parts)


def event_edges(facets: pl.DataFrame, size: int) -> NDArray[np.bool_]:
    """Marks the steps at which a flag or a state changes."""
    edges = np.zeros(size, dtype=np.bool_)
    for facet in facets:
        if not facet.dtype.is_numeric():
            edges |= facet.ne_missing(facet.shift(1)).to_numpy()
    return edges
