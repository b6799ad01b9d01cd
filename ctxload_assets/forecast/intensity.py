"""The forecast of a project's intensity, by the minute."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.arrays import Floats
from ctxload_assets.forecast.counts import Counts
from ctxload_assets.forecast.forecasters import choose
from ctxload_assets.forecast.prediction import Prediction
from ctxload_assets.forecast.steps import FacetsAt
from ctxload_assets.groups.intensity import Intensity, Measure
from ctxload_assets.times import MINUTE_MS

# Requests lead, because every group with load has them, and some have no users.
_ORDER: tuple[Measure, ...] = ("requests", "users", "arrivals")


@dataclass(frozen=True)
class IntensityForecast:
    """`expected` has a row per wanted minute. The first call of a method runs the backtests."""

    expected: Intensity
    notes: tuple[str, ...]
    _prediction: Prediction = field(repr=False)

    def band(self, measure: Measure) -> tuple[Floats, Floats]:
        """For each row, the range in which the real total lies 80% of the time."""
        return self._prediction.band(_ORDER.index(measure))

    def uplift(self, rows: NDArray[np.intp], measure: Measure, quantile: float, confidence: float) -> float:
        """The factor, at least 1, that lifts the expected total's `quantile` over `rows` to the real one.

        It is enough with probability `confidence`. The quantile 1.0 is the maximum.
        """
        return self._prediction.uplift(rows, _ORDER.index(measure), quantile, confidence)


def forecast_intensity(
    history: Intensity,
    facets_at: FacetsAt,
    wanted: pl.Series,
    *,
    forecaster: str = "default",
    custom: Mapping[str, str] = {},
    total_only: bool = False,
    cluster: str | None = None,
) -> IntensityForecast:
    """Forecast the `wanted` minutes, which ascend and lie after the history.

    `facets_at` gives a column per facet for any times, past or future. `custom` maps names of forecasters
    to sktime specifications. With `total_only`, the groups keep their shares of the latest week.
    """
    counted = Counts(history.time, MINUTE_MS, tuple(history.of(measure) for measure in _ORDER))
    prediction = Prediction(
        counted, facets_at, wanted, choose(forecaster, custom, cluster), total_only=total_only
    )
    requests, users, arrivals = (measure.astype(np.float32, copy=False) for measure in prediction.expected)
    return IntensityForecast(
        Intensity(wanted, history.groups, users, arrivals, requests), prediction.notes, prediction
    )
