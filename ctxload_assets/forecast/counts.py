"""Counted load, and the problem that it poses to a forecaster."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from ctxload_assets.arrays import Floats
from ctxload_assets.forecast.forecasters import Method
from ctxload_assets.forecast.problem import Problem, Times
from ctxload_assets.forecast.steps import FacetsAt, Grid, Load, wall_clock
from ctxload_assets.times import DAY_MS, MINUTE_MS

LONGEST_HISTORY = 3 * 366 * DAY_MS
COARSE_ROW = 10 * MINUTE_MS


@dataclass(frozen=True)
class Counts:
    """Ascending rows of `row` milliseconds each, with a column per group. A row of NaN is missing data.

    The first of the `measures` is forecast, and the others follow it.
    """

    time: pl.Series
    row: int
    measures: tuple[Load, ...]

    @cached_property
    def wall(self) -> Times:
        return wall_clock(self.time)

    @property
    def zone(self) -> str | None:
        assert isinstance(self.time.dtype, pl.Datetime)
        return self.time.dtype.time_zone

    def recent(self) -> Self:
        first = int(np.argmax(self.wall >= self.wall[-1] - LONGEST_HISTORY))
        return replace(self, time=self.time[first:], measures=tuple(load[first:] for load in self.measures))

    def grid(self, method: Method) -> Grid:
        first = int(self.wall.min())
        # Rows of 10 minutes are kept where 15 are asked for, since they would not divide evenly.
        if self.row >= COARSE_ROW and 2 * self.row > method.step:
            return Grid(first, self.row, self.row)
        return Grid(first // method.step * method.step, method.step, self.row)

    def pose(self, grid: Grid, facets_at: FacetsAt, until: int) -> tuple[Problem, list[Floats]]:
        """The problem of forecasting up to the wall-clock time `until`, and the following measures."""
        load, *followers = (grid.gather(self.wall, measure) for measure in self.measures)
        size = max(len(load), (until - grid.start) // grid.step) + 1
        facets = grid.facets(facets_at, size, self.zone).fill_nan(None)
        return Problem(grid.start, grid.step, load, size - len(load), facets), followers
