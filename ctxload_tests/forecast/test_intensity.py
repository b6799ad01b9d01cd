from datetime import datetime

import numpy as np
import polars as pl
import pytest

from ctxload_assets.errors import InputError
from ctxload_assets.forecast.intensity import forecast_intensity
from ctxload_tests.forecast.traffic import DAY_MINUTES, hours_of, intensity, minutes, no_facets, rhythm, sales

TIMES = minutes(35)
NOW = 28 * DAY_MINUTES
SALE = sales(TIMES)["sale"].to_numpy()
MEAN = rhythm(hours_of(TIMES))[:, None] * np.where(SALE[:, None], [20, 80], [10, 2])
CLICKS = np.where(SALE, 8.0, 4.0)[:, None]
HISTORY = intensity(TIMES[:NOW], MEAN, clicks=CLICKS[:NOW])
FUTURES = np.random.default_rng(1).poisson(MEAN[NOW:].sum(axis=1), (100, len(TIMES) - NOW))


@pytest.fixture(scope="module")
def forecast():
    return forecast_intensity(HISTORY, sales, TIMES[NOW:])


def test_a_sale_starts_within_a_minute(forecast):
    onset = SALE[NOW:].argmax()
    around = slice(onset - 1, onset + 1)
    assert forecast.expected.total("arrivals")[around] == pytest.approx(
        MEAN[NOW:][around].sum(axis=1), rel=0.15
    )


def test_a_sale_changes_the_mix_and_the_pace(forecast):
    for rows, share, clicks in ((SALE[NOW:], 0.8, 8), (~SALE[NOW:], 1 / 6, 4)):
        arrivals = forecast.expected.arrivals[rows]
        assert arrivals[:, 1].sum() / arrivals.sum() == pytest.approx(share, rel=0.05)
        assert forecast.expected.requests[rows].sum() / arrivals.sum() == pytest.approx(clicks, rel=0.05)


def test_the_band_holds_about_four_minutes_in_five(forecast):
    low, high = forecast.band("arrivals")
    assert 0.74 < np.mean((low <= FUTURES) & (high >= FUTURES)) < 0.88


@pytest.mark.parametrize(
    ("first", "last", "quantile"), [(0, 10080, 1.0), (0, 10080, 0.95), (0, 1440, 1.0), (120, 240, 1.0)]
)
def test_the_uplift_covers_the_real_minutes_without_much_to_spare(forecast, first, last, quantile):
    rows = np.arange(first, last)
    expected = np.quantile(forecast.expected.total("arrivals")[rows], quantile)
    tested = expected * forecast.uplift(rows, "arrivals", quantile, 0.9)
    real = np.quantile(FUTURES[:, rows], quantile, axis=1)
    assert np.quantile(real, 0.8) <= tested < 1.35 * np.quantile(real, 0.9)


def test_the_band_widens_with_the_distance():
    wanted = pl.concat([TIMES[NOW:][:1440], TIMES[NOW:][:1440].dt.offset_by("52w")])
    result = forecast_intensity(HISTORY.take(np.arange(NOW)), no_facets, wanted, forecaster="last-week")
    low, high = result.band("users")
    near, far = (high - low).reshape(2, -1).mean(axis=1)
    assert far > near


def test_total_only_keeps_the_latest_weeks_mix():
    requests = forecast_intensity(HISTORY, sales, TIMES[NOW:], total_only=True).expected.requests
    latest = HISTORY.requests[-7 * DAY_MINUTES :].sum(axis=0)
    assert np.allclose(requests[:, 1] / requests[:, 0], latest[1] / latest[0], rtol=1e-3)


@pytest.mark.parametrize("start", [datetime(2025, 3, 12), datetime(2025, 3, 20), datetime(2025, 10, 8)])
def test_habits_follow_the_wall_clock_when_it_changes(start):
    times = minutes(21, start)
    mean = np.where(times.dt.hour().to_numpy() == 9, 100, 10)[:, None]
    now = 14 * DAY_MINUTES
    expected = forecast_intensity(intensity(times[:now], mean), no_facets, times[now:]).expected
    assert set(expected.time.filter(expected.arrivals[:, 0] > 60).dt.hour()) == {9}


def test_notes_name_the_facets_that_the_forecast_cannot_rely_on():
    def facets(times):
        hours = hours_of(times)
        warmth = pl.Series(np.where(hours < 28 * 24, 20 + hours % 24, np.nan))
        return pl.DataFrame({"warmth": warmth, "strike": hours > 30 * 24, "price": hours // 24})

    notes = forecast_intensity(HISTORY, facets, TIMES[NOW:]).notes
    assert "'warmth' is unknown for 100%" in notes[0]
    assert "'strike' was never true" in notes[1]
    assert "'price' leaves its past range of 0 to 27" in notes[2]


def test_a_time_decades_ahead_is_refused():
    with pytest.raises(InputError, match="over 10 years"):
        forecast_intensity(HISTORY, no_facets, TIMES[-1:].dt.offset_by("30y"))
