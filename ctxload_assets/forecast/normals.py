"""The seasonal normal of a numeric facet: what it usually is at that time of the year and of the day."""

from dataclasses import replace

import numpy as np
import polars as pl

from ctxload_assets.arrays import Floats
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.forecast.steps import on_clock, wall_clock
from ctxload_assets.times import DAY_MS, HOUR_MS

YEAR_DAYS = 365
SEASON_DAYS = 10.0


def seasonal_normal(times: pl.Series, values: pl.Series) -> pl.Series:
    """`values` with each null replaced by its normal. They stay null only if no value is known.

    The normal is the mean of the known values near that day of the year, plus the usual offset of that
    hour of the day. A season that was never seen takes the nearest one that was.
    """
    numbers = values.cast(pl.Float64).fill_nan(None)
    if numbers.null_count() in (0, len(numbers)):
        return numbers
    known = numbers.is_not_null().to_numpy()
    seen = numbers.to_numpy()[known]
    wall = wall_clock(times)
    day = (wall / DAY_MS % 365.2425).astype(np.intp) % YEAR_DAYS
    hour = wall % DAY_MS // HOUR_MS

    apart = np.abs(np.arange(YEAR_DAYS)[:, None] - np.arange(YEAR_DAYS))
    nearness = np.exp(-np.minimum(apart, YEAR_DAYS - apart) / SEASON_DAYS)
    sums, counts = (np.bincount(day[known], weights, YEAR_DAYS) for weights in (seen, None))
    of_day: Floats = nearness @ sums / (nearness @ counts)
    offsets = seen - of_day[day[known]]
    of_hour = np.bincount(hour[known], offsets, 24) / np.maximum(np.bincount(hour[known], minlength=24), 1)
    normal = np.clip(of_day[day] + of_hour[hour], seen.min(), seen.max())
    return numbers.fill_null(pl.Series(normal))


def with_normals(problem: Problem) -> Problem:
    """The problem with its unknown numeric facets filled in."""
    times = on_clock(problem.time, None)
    filled = [seasonal_normal(times, facet) for facet in problem.facets if facet.dtype.is_numeric()]
    return replace(problem, facets=problem.facets.with_columns(filled))
