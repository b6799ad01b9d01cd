"""The contract that every forecaster keeps."""

import os
from dataclasses import replace

import numpy as np
import pytest

from ctxload_assets.errors import InputError
from ctxload_assets.forecast.forecasters import BUILT_IN
from ctxload_assets.forecast.intensity import forecast_intensity
from ctxload_assets.groups.intensity import MEASURES
from ctxload_tests.forecast.traffic import (
    DAY_MINUTES,
    error,
    hours_of,
    intensity,
    minutes,
    no_facets,
    rhythm,
    sales,
)

CUSTOM = {"naive": "NaiveForecaster(sp=24)"}
TIMES = minutes(11)
NOW = 9 * DAY_MINUTES
MEAN = rhythm(hours_of(TIMES))[:, None] * [20, 0, 5]


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in (*BUILT_IN, *CUSTOM)],
)
def forecast(request):
    if request.param == "prophet" and not os.environ.get("CI"):
        pytest.importorskip("prophet", reason="needs the extra 'prophet'")

    def run(history, wanted=TIMES[NOW:]):
        return forecast_intensity(history, sales, wanted, forecaster=request.param, custom=CUSTOM)

    return run


@pytest.fixture(scope="module")
def history():
    """The second group is silent, the third has no users, and half a day is missing."""
    history = intensity(TIMES[:NOW], MEAN)
    history.users[:, 2] = 0
    for measure in MEASURES:
        history.of(measure)[2000:2700] = np.nan
    return history


@pytest.fixture(scope="module")
def result(forecast, history):
    return forecast(history)


def test_comes_near_the_true_load(result):
    assert result.expected.time.equals(TIMES[NOW:])
    assert error(result.expected.arrivals, MEAN[NOW:]) < 0.3


def test_is_never_negative_and_invents_no_load(result):
    assert all((result.expected.of(measure) >= 0).all() for measure in MEASURES)
    assert not result.expected.requests[:, 1].any()
    assert not result.expected.users[:, 1:].any()


def test_measures_agree(result):
    expected = result.expected
    assert np.allclose(expected.requests, 4 * expected.arrivals, rtol=0.01)
    assert np.allclose(expected.users[:, 0], 3 * expected.arrivals[:, 0], rtol=0.01)


def test_the_band_surrounds_the_total(result):
    low, high = result.band("users")
    total = result.expected.total("users")
    assert ((low >= 0) & (low <= total) & (total < high)).all()


def test_more_confidence_needs_more_load(result):
    low, middle, high = (result.uplift(np.arange(2880), "users", 1.0, level) for level in (0.5, 0.9, 0.99))
    assert 1 <= low < middle < high < 4


def test_is_repeatable(forecast, history, result):
    assert np.array_equal(forecast(history).expected.requests, result.expected.requests)


@pytest.mark.parametrize("length", [1, 200])
def test_a_very_short_history_is_continued_with_a_warning(forecast, length):
    result = forecast(intensity(TIMES[:length], np.full((length, 1), 100)), TIMES[length : length + 3000])
    assert result.expected.arrivals.mean() == pytest.approx(100, rel=0.3)
    assert 1.2 < result.uplift(np.arange(3000), "requests", 1.0, 0.9) < 3
    assert "short" in result.notes[0]


@pytest.mark.parametrize("value", [0, np.nan])
def test_no_load_gives_no_load(forecast, history, value):
    result = forecast(replace(history, **dict.fromkeys(MEASURES, np.full_like(history.users, value))))
    assert not result.expected.requests.any()
    assert result.uplift(np.arange(10), "users", 1.0, 0.9) == 1
    assert result.band("users")[1] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "spec", "message"),
    [
        ("profet", "", "Did you mean 'prophet'"),
        ("perfekt", "", "Did you mean 'perfect'"),
        ("mine", "NoSuchForecaster()", "cannot build forecaster 'mine'"),
        ("mine", "NaiveForecaster(colour=1)", "colour"),
        ("mine", "__import__('os').getcwd()", "cannot build forecaster 'mine'"),
        ("mine", "Detrender()", "does not forecast"),
        ("mine", "NaiveForecaster(window_length=9999)", "failed on this history"),
    ],
)
def test_a_wrong_forecaster_is_explained(history, name, spec, message):
    with pytest.raises(InputError, match=message):
        forecast_intensity(history, no_facets, TIMES[NOW:], forecaster=name, custom={"mine": spec})
