"""The default forecaster behind sktime's interface."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import polars as pl
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
from threadpoolctl import threadpool_limits

from ctxload_assets.arrays import Floats, divide
from ctxload_assets.forecast.model.mix import forecast_mix
from ctxload_assets.forecast.model.total import fit_total
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import HOUR_MS


class ContextForecaster(BaseForecaster):  # type: ignore[misc]
    """Forecasts load from the time of the week and from facets, with nothing to tune.

    Each column of `y` is a group. Their sum is forecast, and then split among them. The columns of `X`
    are facets: flags, numbers or states. An integer index counts hours. The work is done in `predict`,
    because the build-up to a coming event may already be part of the past.

    >>> import pandas as pd
    >>> from ctxload_assets.forecast.model.forecaster import ContextForecaster
    >>> time = pd.date_range("2025-03-03", periods=21 * 24, freq="h")
    >>> sale = pd.DataFrame({"sale": (time.hour == 10) & (time.day % 4 == 3)}, index=time)
    >>> load = 100 + 400.0 * sale["sale"]
    >>> model = ContextForecaster().fit(load[:-24], X=sale[:-24])
    >>> model.predict(fh=[10, 11], X=sale[-24:]).round(-2).tolist()
    [100.0, 500.0]
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "ctxload",
        "maintainers": "ctxload",
        "y_inner_mtype": "pd.DataFrame",
        "capability:multivariate": True,
        "capability:missing_values": True,
        "capability:insample": False,
        "capability:pred_int:insample": False,
        "capability:update": True,
        "capability:random_state": True,
        "property:randomness": "derandomized",
        "requires-fh-in-fit": False,
    }

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state
        super().__init__()

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> Self:
        self.load_, self.facets_ = y, X
        return self

    def _update(self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True) -> Self:
        self.load_, self.facets_ = _joined(self.load_, y), _joined(self.facets_, X)
        return self

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.DataFrame:
        ahead = fh.to_relative(self.cutoff).to_numpy()
        horizon = int(ahead.max())
        coming = ForecastingHorizon(np.arange(1, horizon + 1), freq=self.cutoff).to_absolute_index(
            self.cutoff
        )
        past = self.load_.loc[: self.cutoff[0]]
        index = past.index.append(coming)
        start, step = _clock(index)
        load = np.maximum(past.to_numpy(dtype=np.float64), 0)
        load[np.isnan(load).any(axis=1)] = np.nan
        facets = pl.DataFrame() if self.facets_ is None else _facets(_joined(self.facets_, X).reindex(index))
        future = forecast_groups(Problem(start, step, load, horizon, facets), self.random_state)
        return pd.DataFrame(future[ahead - 1], fh.to_absolute_index(self.cutoff), past.columns)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, int]]:
        return [{}, {"random_state": 1}]


def forecast_groups(problem: Problem, seed: int = 0) -> Floats:
    # The tables are small: BLAS and OpenMP threads gain nothing, and spin on a busy machine.
    with threadpool_limits(1):
        total = fit_total(problem, seed).future[:, None]
        if problem.load.shape[1] == 1:
            return total
        mix = forecast_mix(problem, problem.load, seed)
    return total * divide(mix, mix.sum(axis=1, keepdims=True))


def _joined(old: pd.DataFrame | None, new: pd.DataFrame | None) -> pd.DataFrame:
    if old is None or new is None:
        return new if old is None else old
    return pd.concat([old[~old.index.isin(new.index)], new]).sort_index()


def _clock(index: pd.Index) -> tuple[int, int]:
    """The start and step of the regular wall-clock grid that fits most of `index`."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if not isinstance(index, pd.DatetimeIndex):
        return int(index[0]) * HOUR_MS, HOUR_MS
    wall = index.tz_localize(None).as_unit("ms").asi8
    step = max(int(np.median(np.diff(wall))), 1)
    return int(np.median(wall - step * np.arange(len(wall)))), step


def _facets(table: pd.DataFrame) -> pl.DataFrame:
    def convert(values: pd.Series) -> pl.Series:
        if pd.api.types.infer_dtype(values) == "boolean":
            return pl.Series(values.eq(True).to_numpy(dtype=np.bool_, na_value=False))
        if pd.api.types.is_numeric_dtype(values):
            return pl.Series(values.to_numpy(dtype=np.float64, na_value=np.nan), nan_to_null=True)
        return pl.Series(
            values.astype("string").to_numpy(dtype=object, na_value=None).tolist(), dtype=pl.String
        )

    return pl.DataFrame({str(name): convert(values) for name, values in table.items()})
