"""Puts a problem to an sktime forecaster."""

import logging
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from ctxload_assets.arrays import Floats
from ctxload_assets.errors import InputError
from ctxload_assets.forecast.events import flags_of, numbers_of
from ctxload_assets.forecast.last_week import without_gaps
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.workers import workers

Build = Callable[[Floats], BaseForecaster]


def predict_together(model: BaseForecaster, problem: Problem) -> Floats:
    """For a forecaster that takes all groups at once, with gaps, and facets of any kind."""
    facets = {facet.name: facet.to_numpy() for facet in problem.facets}
    return _predict(model, problem, problem.load, pd.DataFrame(facets, _index(problem)) if facets else None)


def predict_each(name: str, build: Build, problem: Problem, cluster: str | None = None) -> Floats:
    """For any other forecaster: one group at a time, with gaps filled and facets as numbers."""
    flags = [
        on * 1.0
        for facet in problem.facets
        if not facet.dtype.is_numeric()
        for on, _ in flags_of(facet, problem.past)
    ]
    # Prophet divides by a regressor's spread, so one that was constant makes it explode.
    varying = [column for column in (*flags, *numbers_of(problem)) if np.ptp(column[: problem.past])]
    regressors = pd.DataFrame({f"facet_{at}": column for at, column in enumerate(varying)}, _index(problem))
    # The other groups' load stays behind, since each task may travel to another machine.
    one = partial(_predict_group, name, build, problem.summed(), regressors if varying else None)
    with workers(cluster, 1) as (pool, _):
        return np.column_stack(list(pool.map(one, without_gaps(problem).T)))


def _predict_group(
    name: str, build: Build, problem: Problem, regressors: pd.DataFrame | None, load: Floats
) -> Floats:
    if not np.ptp(load):
        return np.full(problem.horizon, load[0])
    logging.getLogger("cmdstanpy").disabled = True
    model = build(load)
    try:
        with warnings.catch_warnings(record=True):
            values = _predict(model, problem, load[:, None], regressors)
        if not np.isfinite(values).all():
            raise ValueError("its forecast is not a number")
    except Exception as error:
        cause = f"forecaster {name!r} failed on this history: {str(error).strip().rstrip('.')}"
        raise InputError(cause, hint="The forecaster 'default' takes any history.") from error
    return np.maximum(values[:, 0], 0)


def _index(problem: Problem) -> pd.DatetimeIndex:
    step = pd.Timedelta(milliseconds=problem.step)
    return pd.date_range(pd.Timestamp(problem.start, unit="ms"), periods=len(problem.time), freq=step)


def _predict(model: BaseForecaster, problem: Problem, load: Floats, facets: pd.DataFrame | None) -> Floats:
    index = _index(problem)
    before, after = (None, None) if facets is None else (facets[: problem.past], facets[problem.past :])
    horizon = ForecastingHorizon(np.arange(1, problem.horizon + 1), freq=index.freq)
    model.fit(pd.DataFrame(load, index[: problem.past]).add_prefix("group_"), X=before, fh=horizon)
    future: Floats = model.predict(X=after).to_numpy(dtype=np.float64)
    return future
