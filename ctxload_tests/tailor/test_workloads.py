"""Scenarios on a log whose load is known by hand.

Every 5 minutes a session of two requests, 60 seconds apart, starts on the full minute. In each sale, on
Wednesdays from 12:00 to 13:00, three more start every minute.
"""

from datetime import timedelta

import polars as pl
import pytest

from ctxload_assets.errors import InputError
from ctxload_assets.learning.history import History
from ctxload_assets.scenario.recoveries import recovery_shape
from ctxload_tests.support import at, learned_project, log_text, make_project, traffic

pytestmark = pytest.mark.xdist_group("workloads")
EVENTS = "from,to,facet,value\n2025-06-01,2025-06-02,eclipse,true\n" + "".join(
    f"{at(weeks=week, days=2, hours=12):%F %H:%M},{at(weeks=week, days=2, hours=13):%F %H:%M},sale,true\n"
    for week in (0, 1, 2, 3)
)


def visits(minutes, count=1, url="/"):
    return [
        (at(minutes=minute + step), f"c{url}{minute}.{n}", url)
        for minute in minutes
        for n in range(count)
        for step in (0, 1)
    ]


ROWS = visits(range(0, 3 * 10_080, 5))
ROWS += [
    row for week in range(3) for row in visits(range(week * 10_080 + 3600, week * 10_080 + 3660), 3, "/sale")
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "events.csv").write_text(EVENTS)
    return learned_project(
        folder, ROWS, context={"files": "events.csv"}, forecast={"forecaster": "last-week"}
    )


def scenario(start, duration, aggregation="as-is", more=""):
    return f"timeframe:\n- !timerange {{from: {start}, duration: {duration}}}\naggregation: {aggregation}\n{more}"


def test_the_past_plays_as_it_was(project, tailored):
    test = tailored(project, scenario("2025-03-05T11:58", "4m"))
    assert test.workload.columns == ["time", "group", "users", "arrivals_per_s"]
    assert test.totals["users"].to_list() == [0, 0, 4, 3]
    assert test.totals["arrivals_per_s"].to_list() == pytest.approx([0, 0, 4 / 60, 3 / 60])


def test_a_steady_state_holds_the_chosen_minutes_mix_and_is_adjusted(project, tailored):
    more = "adjustments: [!users-multiplied {factor: 10, group: sale}]\ntest: {duration: 150s, warm_up: 10s}"
    test = tailored(project, scenario("2025-03-03", "P1W", "maximum", more))
    assert test.workload["users"].to_list() == [1, 30] * 3
    assert (test.plan.edges_s, test.workload["time"][0]) == ([-10, 0, 60, 120, 150], at(days=2, hours=12))


def test_a_timeframe_across_now_joins_the_past_and_the_forecast(project, tailored):
    test = tailored(project, scenario("2025-03-17", "P2W"), as_of="2025-03-19T13:30")
    by_day = test.totals.group_by(pl.col("time").dt.date(), maintain_order=True).agg(pl.sum("users"))
    assert by_day["users"].to_list() == pytest.approx(([288] * 2 + [288 + 180] + [288] * 4) * 2, rel=0.02)


def test_separate_windows_play_one_after_another_on_their_own_clocks(project, tailored):
    test = tailored(
        project,
        "timeframe: [!timerange {from: 2025-03-03, duration: P2W}, !conditional {sale: true}]\naggregation: as-is",
    )
    assert test.plan.end_s == 2 * 3600
    hours = test.simulated.filter(pl.col("time") >= at(days=2, hours=12))["time"].dt.truncate("1h")
    assert dict(hours.value_counts().rows()) == pytest.approx(
        {at(days=2, hours=12): 381, at(days=9, hours=12): 381}, abs=8
    )


def test_the_default_forecaster_follows_the_facets_and_the_what_if(project, tailored):
    text = scenario("2025-03-28T12:00", "1h", "average")
    plain, on_sale = (
        tailored(project, text + more, forecaster="default") for more in ("", "context: {sale: {is: true}}")
    )
    assert plain.totals["users"][0] == pytest.approx(0.2, abs=0.1)
    assert on_sale.totals["users"][0] > 1.5
    assert History.load(project).now == History.load(project).snapshot.span[1] + 60_000


def test_the_same_wish_gives_the_same_workload_in_all_three_languages(project, tailored):
    texts = [
        "timeframe: !timerange {to: 2025-03-26}\naggregation: maximum\n"
        "context: {sale: {is: true, during: !timerange {from: 2025-03-25T18:00, to: 2025-03-25T19:00}}}",
        "context: [{measurement: sale, future: [{value: true, time: [2025/03/25 18:00:00 to 2025/03/25 19:00:00]}]}]\n"
        "forecast-options: {forecast-date: 2025/03/26 00:00:00, scenarios: [high]}",
        "GIVEN the next 2 days AND the number of users set to the maximum WHEN a sale happened from 2025/03/25 18:00 to 2025/03/25 19:00",
    ]
    first, *others = (
        tailored(project, text, forecaster="default", as_of="2025-03-24").workload for text in texts
    )
    assert all(first.equals(other) for other in others)
    assert first["time"][0].hour == 18


def test_a_recovery_carries_exactly_the_buffered_load(project, tailored):
    outage = "events: !outage {from: 2025-03-05T11:00, to: 2025-03-05T13:00}"
    calm, spiked = (
        tailored(project, scenario("2025-03-05T13:00", "2h", more=more)).totals for more in ("", outage)
    )
    extra = (spiked["arrivals_per_s"] - calm["arrivals_per_s"]) * 60
    assert extra.sum() == pytest.approx(24 + 180, abs=1e-3)
    assert (extra[0], extra[30:].abs().max()) == pytest.approx((204 * 30 / 465, 0), abs=1e-4)


def test_the_shape_of_a_recovery_is_learned_from_past_ones(tmp_path):
    down = range(15_000, 15_120)
    rows = visits(minute for minute in range(3 * 10_080) if minute not in down)
    rows += [
        (at(minutes=15_120 + minute), f"b{minute}.{n}", "/")
        for minute, count in enumerate([120, 80, 40])
        for n in range(count)
    ]
    shape = recovery_shape(History.load(learned_project(tmp_path, rows)).intensity)
    assert shape[:3] == pytest.approx([3 / 6, 2 / 6, 1 / 6], abs=0.02)


def test_a_new_event_can_be_like_a_past_one_times_two(project, tailored):
    like = "events: !like {event: sale, factor: 2, at: 2025-03-29T08:00}"
    users = tailored(project, scenario("2025-03-29T08:00", "2h", more=like)).totals["users"]
    assert (users[:60].sum(), users[60:].sum()) == pytest.approx((2 * (180 + 12), 12), abs=0.5)


def test_the_perfect_forecaster_plays_what_came(project, tailored):
    text = scenario("2025-03-19T11:00", "3h")
    assert tailored(project, text, as_of="2025-03-17", forecaster="perfect").workload.equals(
        tailored(project, text).workload
    )


@pytest.mark.parametrize("as_of", ["2025-03-17", "2025-03-19T12:30"])
def test_traffic_after_as_of_changes_nothing(as_of, tailored, tmp_path):
    now = at(weeks=2) + timedelta(days=2, hours=12.5) * ("T" in as_of)
    before = [row for row in traffic(3, 400) if row[0] < now]
    before += [
        (now - timedelta(seconds=30), "crossing", "/search"),
        (now - timedelta(seconds=20), "crossing", "/product/77777"),
    ]
    others = traffic(4, 900, seed=5, journeys={"new": ["/x", "/product/77777"]})
    futures = [
        [],
        [row for row in others if row[0] >= now]
        + [(now + timedelta(seconds=n), "crossing", "/basket") for n in range(9)],
    ]
    made = []
    for number, future in enumerate(futures):
        project = learned_project(
            tmp_path / str(number), before + future, groups={"k": 4, "initial_weeks": 1, "min_new_group": 20}
        )
        test = tailored(project, scenario("2025-03-20", "P1D"), as_of=as_of)
        made.append((test.plan, test.workload.rows()))
    assert made[0] == made[1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (scenario("2020-01-01", "P1D"), {}, "s:1: the timeframe selects nothing"),
        ("timeframe: !conditional {eclipse: true}\naggregation: maximum", {}, "facet 'eclipse' is never seen in the learned past"),
        (scenario("2025-03-25", "P1D", more="context:\n  eclipse: true"), {}, "s:5: facet 'eclipse' is never seen"),
        (scenario("2025-03-04", "P1D", more="context: {sale: true}"), {}, "Use --as-of"),
        (scenario("2025-03-06", "P1D"), {"as_of": "2025-03-05"}, "inside the initial weeks"),
        (scenario("2025-03-06", "P1D"), {"as_of": "2024-03-05"}, "outside the logs"),
        (scenario("2025-03-25", "P1W"), {"forecaster": "perfect"}, "needs the real traffic"),
        (scenario("2025-03-25", "P1D"), {"forecaster": "prohpet"}, "Did you mean 'prophet'"),
        (scenario("2025-03-25", "P6W"), {}, "past the limit of 35"),
        (scenario("2025-03-04", "P1D", more="adjustments:\n- !users-multiplied\n  factor: 2\n  group: sael"), {}, "s:7: unknown group 'sael'. Did you mean 'sale'?"),
        (scenario("2025-03-04T00:02", "2m"), {}, "the workload has no requests"),
    ],
)  # fmt: skip
def test_a_scenario_that_cannot_be_met_is_refused(text, options, message, project, tailored):
    with pytest.raises(InputError) as refusal:
        tailored(project, text, **options)
    assert message in str(refusal.value)


def test_requests_decide_where_sessions_are_single_requests(tmp_path, tailored):
    rows = [
        (at(minutes=minute), f"c{minute}.{n}", "/api")
        for minute in range(60)
        for n in range(1 + 9 * (minute == 40))
    ]
    test = tailored(learned_project(tmp_path / "p", rows), scenario("2025-03-03", "1h", "maximum"))
    assert test.workload.row(0)[::3] == (at(minutes=40), pytest.approx(10 / 60))
    assert "requests decided" in test.overview["notes"][0]


def test_an_imported_history_stands_in_where_there_are_no_logs(tmp_path, tailored):
    hours = "".join(f"{at(hours=hour):%F %H:%M},{5000 if hour == -30 else 1000}\n" for hour in range(-48, 48))
    (tmp_path / "load.csv").write_text("time,messages\n" + hours)
    project = learned_project(
        tmp_path, {"a": log_text(visits(range(0, 2880, 5)))}, history={"file": "load.csv"}
    )
    test = tailored(project, scenario("2025-03-01", "P2D", "maximum"))
    assert test.workload.row(0)[::2] == (at(hours=-30), pytest.approx(5 * 0.2, rel=0.01))


def test_changed_settings_must_be_learned_before_tailoring(project, tailored, tmp_path):
    learned_project(tmp_path / "p", traffic(1, 10))
    with pytest.raises(InputError, match="Run `ctxload learn`"):
        tailored(make_project(tmp_path / "p", timezone="Asia/Tokyo"), scenario("2025-03-04", "P1D"))
