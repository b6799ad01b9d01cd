import numpy as np
import polars as pl
import pytest

from ctxload_assets.forecast.normals import seasonal_normal
from ctxload_tests.forecast.traffic import hours_of, minutes

TIMES = minutes(730).gather_every(60)
HOURS = hours_of(TIMES)
WARMTH = 10 - 12 * np.cos(HOURS * 2 * np.pi / 8766) + 4 * np.sin(HOURS * np.pi / 12)


def known_for(days):
    return pl.Series("warmth", np.where(24 * days > HOURS, WARMTH, np.nan), nan_to_null=True)


def test_next_year_is_like_last_year_at_that_date_and_hour():
    filled = seasonal_normal(TIMES, known_for(365))
    assert filled.name == "warmth"
    assert filled.to_numpy() == pytest.approx(WARMTH, abs=1)
    assert filled[:8000].to_list() == WARMTH[:8000].tolist()


def test_an_unseen_season_takes_the_nearest_seen_one():
    assert seasonal_normal(TIMES, known_for(180))[24 * 200 : 24 * 201].mean() == pytest.approx(22, abs=1)


def test_nothing_known_stays_unknown():
    assert seasonal_normal(TIMES, known_for(0)).null_count() == len(TIMES)
