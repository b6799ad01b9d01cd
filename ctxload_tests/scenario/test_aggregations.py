import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxload_assets.errors import InputError
from ctxload_assets.scenario.adjustments import ADJUSTMENTS, Workload
from ctxload_assets.scenario.aggregations import AGGREGATIONS, Load

VALUES = [0, 4, 2, 10, 6, 8, 1, 3, 9, 7]
#         0  1  2  3   4   5   6   7  8  9  10  11  12  13  14  15  16  17  18  19 20
SPIKES = [1, 1, 1, 21, 22, 12, 2, 2, 2, 2, 8, 16, 24, 30, 30, 20, 10, 2, 2, 2, 2]


def chosen(name, values, minutes=None, **options):
    minutes = np.arange(len(values)) if minutes is None else np.array(minutes)
    choice = AGGREGATIONS.parse({name: options}).choose(Load(np.array(values, dtype=float), minutes))
    return [level.tolist() for level in choice.levels] if choice.curve is None else choice.curve.tolist()


@pytest.mark.parametrize(
    ("name", "options", "values", "rows"),
    [
        ("as-is", {}, [3, 1], [0, 1]),
        ("maximum", {}, VALUES, [[3]]),
        ("minimum", {}, VALUES, [[6]]),
        ("average", {}, [3, 1], [[0, 1]]),
        ("percentile", {"p": 80}, VALUES, [[5]]),
        ("percentile", {"p": 0.8}, VALUES, [[5]]),
        ("percentile", {"p": 1}, VALUES, [[3]]),
        ("sharpest-spike", {"window": "1m"}, SPIKES, [2, 3, 4, 5, 6]),
        ("highest-spike", {"window": "1m"}, SPIKES, list(range(9, 18))),
        ("sharpest-spike", {"window": "3m"}, [0, 0, 0, 0, 9, 0, 0, 0, 0], [2, 3, 4, 5, 6]),
        ("sharpest-spike", {"window": "1m"}, [1, 1, 9, 9, 9], [1, 2]),
        ("sharp-increase", {}, VALUES, [[2], [3]]),
        ("sharp-increase", {}, [1, 8, 4, 8], [[0], [1]]),
        ("sharp-increase", {"step": "2m"}, [2, 2, 3, 5, 6, 6], [[0, 1], [2, 3]]),
        ("sharp-decrease", {}, VALUES, [[5], [6]]),
        ("slow-increase", {"window": "1m"}, SPIKES, [9, 10, 11, 12, 13]),
        ("slow-decrease", {"window": "1m"}, SPIKES, [14, 15, 16, 17]),
    ],
)
def test_an_aggregation_chooses(name, options, values, rows):
    assert chosen(name, values, **options) == rows


def test_a_jump_between_separate_windows_is_no_rise():
    assert chosen("sharp-increase", [1, 2, 50, 50], minutes=[0, 1, 7, 8]) == [[0], [1]]
    with pytest.raises(InputError, match="never rises"):
        chosen("sharpest-spike", [1, 1, 50, 50], minutes=[0, 1, 7, 8])


@pytest.mark.parametrize("name", sorted(AGGREGATIONS.classes))
@given(
    values=st.lists(st.integers(0, 50), min_size=1, max_size=80), window=st.sampled_from(["1m", "5m", "31m"])
)
def test_any_load_gives_rows_of_its_own_or_a_clear_refusal(name, values, window):
    options = {
        key: value
        for key, value in {"p": 95, "window": window}.items()
        if key in AGGREGATIONS.classes[name].model_fields
    }
    try:
        rows = np.ravel(chosen(name, values, **options))
    except InputError as refusal:
        assert "the load never" in str(refusal)
    else:
        assert len(rows)
        assert rows[0] >= 0 and rows[-1] < len(values) and (np.diff(rows) == 1).all()


def adjusted(name, **options):
    """Groups with 10 and 30 users, and one of single requests."""
    users, arrivals = np.array([[10.0, 30, 0]]), np.array([[1.0, 1, 5]])
    usual = (users[0], arrivals[0], 4 * arrivals[0])
    workload = Workload(
        pl.Series([0]),
        np.array([60.0]),
        {3: "buyers", 5: "readers", 7: "api"},
        users,
        arrivals,
        4 * arrivals,
        usual,
    )
    result = ADJUSTMENTS.parse({name: options}).apply(workload)
    assert result.requests == pytest.approx(4 * result.arrivals)
    return result.users[0].tolist(), result.arrivals[0].round(6).tolist()


@pytest.mark.parametrize(
    ("name", "options", "users", "arrivals"),
    [
        ("users-multiplied", {"factor": 2}, [20, 60, 0], [2, 2, 10]),
        ("users-multiplied", {"factor": "1,5", "group": "5"}, [10, 45, 0], [1, 1.5, 5]),
        ("users-multiplied", {"factor": 0, "groups": ["Buyers", "7 api"]}, [0, 30, 0], [0, 1, 0]),
        ("users-added", {"amount": 15}, [25, 45, 0], [2.5, 1.5, 5]),
        ("users-added", {"amount": -20}, [0, 10, 0], [0, 0.333333, 5]),
        ("users-added", {"total": 20}, [15, 45, 0], [1.5, 1.5, 5]),
        ("users-added", {"total": 20, "group": "buyers"}, [30, 30, 0], [3, 1, 5]),
        ("users-set", {"total": 20}, [5, 15, 0], [0.5, 0.5, 2.5]),
    ],
)
def test_an_adjustment_scales_arrivals_and_requests_along(name, options, users, arrivals):
    assert adjusted(name, **options) == (users, arrivals)


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ("api", "'7 api' has no concurrent users"),
        ("byers", "Did you mean 'buyers'"),
        ("4", "The groups are 3 buyers"),
    ],
)
def test_adding_to_a_group_that_is_unknown_or_has_no_concurrency_is_refused(group, message):
    with pytest.raises(InputError, match=message):
        adjusted("users-added", amount=1, group=group)
