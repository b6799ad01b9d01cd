"""Time the default forecaster against Prophet: 26 groups, 26 weeks by the hour, 6 facets, one week ahead.

    python benchmarks/forecast_speed.py

Both give a forecast per group and an 80% band. Imports are not timed. It needs the extra `prophet`.
"""

import json
import logging
import time
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
from prophet import Prophet

import ctxload_assets.forecast.adapter
import ctxload_assets.forecast.model.forecaster  # noqa: F401
from ctxload_assets.forecast.counts import Counts
from ctxload_assets.forecast.forecasters import choose
from ctxload_assets.forecast.prediction import Prediction
from ctxload_assets.times import HOUR_MS

GROUPS, WEEKS = 26, 26
PAST = WEEKS * 168
START = datetime(2025, 1, 6)


def facets_at(times: pl.Series) -> pl.DataFrame:
    hour = (times - START).dt.total_hours().to_numpy()
    day = hour // 24
    return pl.DataFrame(
        {
            "sale": hour % 151 < 2,
            "newsletter": hour % 101 == 0,
            "holiday": day % 31 == 0,
            "campaign": day % 60 < 9,
            "rain": (hour // 7) ** 2 % 11 == 3,
            "temperature": 12 + 8 * np.sin(hour / 90) + 3 * np.sin(hour * np.pi / 12),
        }
    )


def traffic(times: pl.Series) -> np.ndarray:
    random = np.random.default_rng(0)
    hour = np.arange(len(times))[:, None]
    daily = 1.1 + np.cos((hour - random.uniform(11, 20, GROUPS)) * np.pi / 12)
    weekly = np.where(hour // 24 % 7 >= 5, random.uniform(0.5, 1.3, GROUPS), 1)
    effects = random.uniform(0, 1, (6, GROUPS)) * np.array([2, 0.6, -0.6, 0.4, 0.2, -0.01])[:, None]
    factors = np.exp(facets_at(times).cast(pl.Float64).to_numpy() @ effects)
    return random.poisson(random.lognormal(5, 1, GROUPS) * daily * weekly * factors).astype(float)


def with_ctxload(times: pl.Series, load: np.ndarray) -> np.ndarray:
    history = Counts(times[:PAST], HOUR_MS, (load,))
    outlook = Prediction(history, facets_at, times[PAST:], choose("default", {}), total_only=False)
    outlook.band(0)
    return outlook.expected[0]


def with_prophet(times: pl.Series, load: np.ndarray) -> np.ndarray:
    logging.getLogger("cmdstanpy").disabled = True
    logging.getLogger("prophet").disabled = True
    facets = facets_at(times).cast(pl.Float64)
    table = pd.DataFrame({"ds": times.to_numpy(), **{facet.name: facet.to_numpy() for facet in facets}})
    forecasts = []
    for group in load.T:
        model = Prophet(interval_width=0.8)
        for name in facets.columns:
            model.add_regressor(name)
        forecasts.append(model.fit(table[:PAST].assign(y=group)).predict(table[PAST:])["yhat"])
    return np.column_stack(forecasts)


def main() -> None:
    times = pl.datetime_range(START, START + timedelta(weeks=WEEKS + 1), "1h", closed="left", eager=True)
    load = traffic(times)
    figures = {}
    for name, forecast in (("ctxload", with_ctxload), ("prophet", with_prophet)):
        began = time.perf_counter()
        forecasts = forecast(times, load[:PAST])
        figures[f"{name}_s"] = time.perf_counter() - began
        figures[f"{name}_group_error"] = np.abs(forecasts - load[PAST:]).sum() / load[PAST:].sum()
    figures["times_faster"] = figures["prophet_s"] / figures["ctxload_s"]
    print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
