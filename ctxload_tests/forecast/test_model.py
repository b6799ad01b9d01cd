import os
from dataclasses import replace

import numpy as np
import pytest
from sktime.utils.estimator_checks import check_estimator

from ctxload_assets.forecast.model.forecaster import ContextForecaster, forecast_groups
from ctxload_assets.times import DAY_MS
from ctxload_tests.forecast.traffic import error, hourly, rhythm

HOURS = np.arange(9 * 168)
DAYS, CLOCK = np.divmod(HOURS, 24)
PAST = 56
AHEAD = slice(24 * PAST, None)
USUAL = 500 * rhythm(HOURS)
# These repeat fit and predict hundreds of times, so only CI runs them.
SLOW_CHECKS = [
    "test_hierarchical_with_exogenous",
    "test_predict_time_index",
    "test_predict_time_index_with_X",
    "test_update_predict_predicted_index",
]


def total(problem):
    return forecast_groups(problem).sum(axis=1)


def test_passes_sktimes_estimator_checks():
    slow = [] if os.environ.get("CI") else SLOW_CHECKS
    check_estimator(ContextForecaster(), raise_exceptions=True, verbose=False, tests_to_exclude=slow)


def test_two_weeks_are_enough_for_the_weekly_pattern():
    assert error(total(hourly(USUAL[: 3 * 168], 14)), USUAL[:168]) < 0.03


def test_learns_the_build_up_spike_and_aftermath_of_an_event():
    starts = 24 * np.arange(2, 63, 4) + np.resize([9, 15, 12, 18, 11], 16)
    mean, sale = USUAL.copy(), np.zeros(len(HOURS), bool)
    for start in starts:
        sale[start : start + 2] = True
        mean[start - 1 : start + 3] *= [1.5, 6, 3, 2]
    forecast = np.r_[mean[: AHEAD.start], total(hourly(mean, PAST, sale=sale))]
    around = slice(starts[-1] - 2, starts[-1] + 4)
    assert forecast[around] / USUAL[around] == pytest.approx([1, 1.5, 6, 3, 2, 1], rel=0.15)


@pytest.mark.parametrize(("hours", "factor"), [(1, 5), (3, 5), (24, 3), (24, 1.3), (24, 0.3), (7 * 24, 2)])
def test_an_event_seen_once_long_ago_is_remembered(hours, factor):
    first = 24 * 10 + 10 * (hours < 24)
    again = AHEAD.start + (24 + 13 * (hours < 24)) * (hours <= 24)
    on = ((first <= HOURS) & (first + hours > HOURS)) | ((again <= HOURS) & (again + hours > HOURS))
    forecast = total(hourly(USUAL * np.where(on, factor, 1), PAST, event=on))
    assert forecast[on[AHEAD]].sum() / USUAL[AHEAD][on[AHEAD]].sum() == pytest.approx(factor, rel=0.12)


def test_one_holiday_shows_that_holidays_have_the_form_of_a_weekend():
    holiday = np.isin(DAYS, [21, 58])
    commuting = 100 + 900 * np.isin(CLOCK, [7, 8, 17])
    mean = np.where(holiday | (DAYS % 7 >= 5), 100 + 400 * (abs(CLOCK - 14) < 4), commuting)
    forecast = total(hourly(mean, PAST, holiday=holiday))
    assert error(forecast[holiday[AHEAD]], mean[AHEAD][holiday[AHEAD]]) < 0.05


def test_learns_that_rain_matters_only_on_weekends():
    weather = np.where(DAYS % 3 == 1, "rain", "sun")
    mean = USUAL * np.where((weather == "rain") & (DAYS % 7 >= 5), 2, 1)
    forecast = total(hourly(mean, PAST, weather=weather))
    assert forecast.reshape(7, 24).sum(axis=1) == pytest.approx(
        mean[AHEAD].reshape(7, 24).sum(axis=1), rel=0.12
    )


def test_effects_that_never_met_are_combined():
    sale = np.isin(DAYS, [3, 12, 22, 30, 44, 58]) & (abs(CLOCK - 12) < 2)
    weather = np.where(np.isin(DAYS, [1, 8, 9, 17, 26, 32, 38, 46, 51, 58]), "rain", "sun")
    mean = USUAL * np.where(sale, 4, 1) * np.where(weather == "rain", 1.5, 1)
    forecast = total(hourly(mean, PAST, sale=sale, weather=weather))
    assert forecast[sale[AHEAD]] == pytest.approx(mean[AHEAD][sale[AHEAD]], rel=0.15)


def test_a_number_that_changes_every_few_weeks_has_its_effect():
    budget = np.array([1.0, 1, 3, 3, 2, 2, 1, 1, 3])[DAYS // 7]
    mean = USUAL * 1.3**budget
    assert error(total(hourly(mean, PAST, budget=budget)), mean[AHEAD]) < 0.08


def test_a_new_name_acts_like_the_known_ones():
    on = (DAYS % 6 == 4) & (abs(CLOCK - 15) < 2)
    names = [f"sale {day}" if sale else None for day, sale in zip(DAYS, on, strict=True)]
    mean = USUAL * np.where(on, 4, 1)
    assert total(hourly(mean, PAST, sale=names))[on[AHEAD]] == pytest.approx(mean[AHEAD][on[AHEAD]], rel=0.1)


@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_follows_a_level_shift_of_five_days_ago(factor):
    mean = USUAL * np.where(DAYS >= PAST - 5, factor, 1)
    assert error(total(hourly(mean, PAST)), mean[AHEAD]) < 0.1


@pytest.mark.parametrize(("days_ago", "hours"), [(1, 3), (3, 24), (7, 3)])
def test_a_spike_without_a_facet_is_not_repeated(days_ago, hours):
    mean, start = USUAL.copy(), 24 * (PAST - days_ago) + 12
    mean[start : start + hours] *= 8
    assert error(total(hourly(mean, PAST)), USUAL[AHEAD]) < 0.1


def test_a_missing_stretch_is_not_taken_for_silence():
    problem = hourly(USUAL, PAST)
    problem.load[24 * 45 : 24 * 55] = np.nan
    assert error(total(problem), USUAL[AHEAD]) < 0.03


def test_a_sparse_series_keeps_its_mean():
    assert total(hourly(USUAL / 5000, PAST)).mean() == pytest.approx(USUAL.mean() / 5000, rel=0.3)


def test_groups_keep_their_own_rhythm_and_a_new_one_its_new_size():
    nightly = 20 + 200.0 * (CLOCK < 4)
    mean = np.column_stack([USUAL, nightly, 0.3 * USUAL * (DAYS >= PAST - 6), 0 * USUAL])
    forecast = forecast_groups(hourly(mean, PAST))
    assert [error(forecast[:, group], mean[AHEAD, group]) for group in range(3)] == pytest.approx(
        [0, 0, 0], abs=0.15
    )
    assert not forecast[:, 3].any()


def test_a_season_seen_twice_comes_back_a_year_ahead():
    days = np.arange(3 * 365)
    mean = 1000 * (1 + np.exp(-(((days % 365 - 200) / 25) ** 2)))
    problem = hourly(mean, len(days))
    problem = replace(problem, step=DAY_MS, load=problem.load[:730], horizon=365)
    assert error(total(problem), mean[730:]) < 0.05
