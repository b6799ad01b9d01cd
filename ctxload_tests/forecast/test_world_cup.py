"""Real spikes: requests to the 1998 World Cup site (Arlitt and Jin), which the repository does not hold."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from ctxload_assets.forecast.model.forecaster import forecast_groups
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import MINUTE_MS

CASE = Path(__file__).parents[3] / "shared/data/forecast/worldcup"


@pytest.mark.skipif(not CASE.exists(), reason="needs the World Cup series in ../shared")
def test_matches_come_out_as_spikes_at_their_times():
    origin = datetime(1998, 6, 24)
    load, context = (pl.read_csv(CASE / name, try_parse_dates=True) for name in ("load.csv", "context.csv"))
    past = load.filter(pl.col("time") < origin).drop("time").cast(pl.Float64).to_numpy()
    facets = context.filter(pl.col("time") < origin + timedelta(days=2)).drop("time")
    problem = Problem(load["time"].dt.epoch("ms")[0], 10 * MINUTE_MS, past, 288, facets)
    forecast, real = forecast_groups(problem)[:, 0], load[len(past) :][:288, 1].to_numpy()
    match = facets["match"][len(past) :].to_numpy()
    # The real load peaks just after the final whistle, on both days.
    assert forecast.reshape(2, -1).argmax(axis=1) == pytest.approx(real.reshape(2, -1).argmax(axis=1), abs=2)
    assert forecast[match].mean() > 2.5 * np.median(forecast[~match])
    assert np.corrcoef(forecast, real)[0, 1] > 0.9
