"""The forecast of a project's intensity, by the minute."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.forecast.forecasters import choose
from ctxload_assets.forecast.problem import MINUTE, Floats, Problem
from ctxload_assets.forecast.steps import FacetsAt, Grid, wall_clock
from ctxload_assets.groups.intensity import MEASURES, Intensity, Measure


@dataclass(frozen=True)
class IntensityForecast:
    expected: Intensity
    notes: tuple[str, ...]

    def band(self, measure: Measure) -> tuple[Floats, Floats]:
        total = self.expected.total(measure)
        return total * 0.7, total * 1.3

    def uplift(self, rows: NDArray[np.intp], measure: Measure, quantile: float, confidence: float) -> float:
        return 1.3


def forecast_intensity(
    history: Intensity,
    facets_at: FacetsAt,
    wanted: pl.Series,
    *,
    forecaster: str = "default",
    custom: Mapping[str, str] = {},
    total_only: bool = False,
) -> IntensityForecast:
    method = choose(forecaster, custom)
    past, future = wall_clock(history.time), wall_clock(wanted)
    grid = Grid(int(past.min()) // method.step * method.step, method.step, MINUTE)
    parts = []
    for measure in MEASURES:
        load = grid.gather(past, history.of(measure))
        horizon = max(1, int(grid.index(future).max()) + 1 - len(load))
        values = method.predict(Problem(grid.start, grid.step, load, horizon, pl.DataFrame()))
        edges = np.zeros(len(load) + horizon, dtype=np.bool_)
        parts.append(grid.spread(values, len(load), future, edges).astype(np.float32))
    return IntensityForecast(Intensity(wanted, history.groups, *parts), ())
