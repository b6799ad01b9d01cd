from datetime import timedelta

import numpy as np
import pytest

from ctxload_assets.forecast.backtest import ForecastEvaluation, evaluate_forecasts
from ctxload_tests.forecast.traffic import DAY_MINUTES, hours_of, intensity, minutes, no_facets, rhythm, sales

TIMES = minutes(28)
USUAL = 10 * rhythm(hours_of(TIMES))[:, None]
SPIKE = 10 * DAY_MINUTES + 20 * 60


@pytest.fixture(scope="module")
def evaluation():
    mean = USUAL * np.where(sales(TIMES).to_numpy(), 6, 1)
    mean[SPIKE : SPIKE + 90] *= 5

    def facets(times):
        return sales(times).with_columns(moon=np.sin(hours_of(times) / 5))

    return evaluate_forecasts(intensity(TIMES, mean), facets, weeks=2)


def test_facets_beat_last_week_in_each_of_the_latest_weeks(evaluation):
    assert [week.origin for week in evaluation.weeks] == [TIMES[14 * DAY_MINUTES], TIMES[21 * DAY_MINUTES]]
    assert all(week.error < week.last_week_error / 2 for week in evaluation.weeks)


def test_only_the_facet_that_matters_contributes(evaluation):
    sale, moon = evaluation.contributions
    assert sale.facet == "sale"
    assert sale.error_without > 2 * sale.error
    assert moon.error_without == pytest.approx(moon.error, abs=0.01)


def test_only_the_spike_without_a_facet_is_listed(evaluation):
    (spike,) = evaluation.spikes
    assert (spike.start, spike.end - spike.start) == (TIMES[SPIKE], timedelta(minutes=90))
    assert spike.factor == pytest.approx(5, rel=0.2)


def test_the_error_is_the_absolute_miss_over_the_real_load():
    history = intensity(TIMES[: 14 * DAY_MINUTES], USUAL)
    history.requests[:] = 30
    history.requests[7 * DAY_MINUTES :] = 40
    (week,) = evaluate_forecasts(history, no_facets, forecaster="last-week").weeks
    assert week.error == week.last_week_error == pytest.approx(10 / 40)


@pytest.mark.parametrize("rate", [0.001, 0.02])
def test_the_noise_of_a_quiet_site_is_no_spike(rate):
    assert not evaluate_forecasts(intensity(TIMES, USUAL * rate), no_facets, weeks=0).spikes


def test_too_little_history_gives_empty_parts():
    assert evaluate_forecasts(intensity(TIMES[:100], USUAL), sales) == ForecastEvaluation()
