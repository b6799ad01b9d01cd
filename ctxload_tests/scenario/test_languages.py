import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxload_assets.errors import InputError
from ctxload_assets.scenario.languages import parse_scenario
from ctxload_tests.support import SHARED, needs_shared

EXPLORATION = """Given the next 2 weeks and the number of users set to the maximum
when varying the cache between 0.5GB and 2GB in steps of 0.5GB and varying the mode among (a, b, c)
and leaving out mode is a with cache is greater than 1GB and leaving out mode is c
then run each experiment for 90 seconds and break if the error rate exceeds 5 percent"""


def parts(text):
    return dict(parse_scenario(text, "s"))


@needs_shared
def test_every_example_of_the_papers_is_accepted(ctxload):
    answers = {path.name: ctxload("check", path) for path in (SHARED / "examples").glob("*-*")}
    assert {name: answer.err for name, answer in answers.items() if answer.status} == {}
    assert "120 experiments" in answers["bdlt-exploration.txt"].out


@pytest.mark.parametrize(
    ("english", "lctl"),
    [
        ("GIVEN 2025/03/04", "timeframe: !timerange {from: 2025-03-04, duration: P1D}\naggregation: as-is"),
        ("given 4 March 2025 9:30 then run for 2 hours", "timeframe: !timerange {from: 2025-03-04T09:30, duration: 2h}\naggregation: as-is"),
        ("Given from 2025-03-04 to 2025-03-06.", "timeframe: !timerange {from: 2025-03-04, to: 2025-03-06}\naggregation: as-is"),
        ("GIVEN 2025 AND the number of users set to the 95th percentile", "timeframe: !timerange {from: 2025-01-01, duration: P1Y}\naggregation: !percentile {p: 0.95}"),
        ("GIVEN calendar week 1 in 2025 AND the number of users is the minimum", "timeframe: !timerange {from: 2024-12-30, duration: P1W}\naggregation: minimum"),
        ("GIVEN the next three months AND the number of users set to the average decreased by 10%", "timeframe: !timerange {duration: P3M}\naggregation: average\nadjustments: !users-multiplied {factor: 0.9}"),
        ("Given the next Black Friday, then run the experiment for 1h", "timeframe: !next {event: Black Friday}\naggregation: maximum\ntest: {duration: 1h}"),
        ("GIVEN the number of users set to 500 AND the region is eu-1", "aggregation: maximum\nadjustments: !users-set {total: 500}\nexploration: {set: {region: eu-1}}"),
        ("GIVEN the next day WHEN an outage happens at 2025/03/04 7:00 for 2 hours", "timeframe: !timerange {duration: P1D}\naggregation: as-is\nevents: !outage {from: 2025-03-04T07:00, to: 2025-03-04T09:00}"),
        ("GIVEN the next week WHEN an event like the last flash sale, times two, happens at 2025/03/04 7:00", "timeframe: !timerange {duration: P1W}\naggregation: as-is\nevents: !like {event: flash sale, factor: 2, at: 2025-03-04T07:00}"),
        (
            "GIVEN the next hour THEN collect the CPU load, memory AND ensure the 99th percentile response time of GET /a/{id} is at most 2 seconds AND ensure the summarized cost is below 4 AND break if the throughput is less than 5 per second",
            "timeframe: !timerange {duration: 1h}\naggregation: as-is\ntest:\n  collect: [CPU load, memory]\n  gates:\n  - p99 latency of GET /a/{id} <= 2s\n  - sum cost < 4\n  break_if: throughput < 5/s",
        ),
    ],
)  # fmt: skip
def test_english_says_the_same_as_lctl(english, lctl):
    assert parts(english) == parts(lctl)


def test_an_exploration_has_every_combination_that_is_not_left_out():
    experiments = parse_scenario(EXPLORATION, "s").exploration.experiments()
    assert [" ".join(one.values()) for one in experiments] == [
        "0.5GB a",
        "0.5GB b",
        "1GB a",
        "1GB b",
        "1.5GB b",
        "2GB b",
    ]


def test_cdl_gives_one_test_per_load_scenario_and_sets_future_values():
    scenario = parse_scenario(
        "context:\n- measurement: heat\n  future: [{value: 35, time: [2025/03/04 14:00:00]}]\n"
        "forecast-options: {forecast-date: 2025/03/09 00:00:00, time-unit: hour, scenarios: [all, Slow Increase]}",
        "s",
    )
    assert list(scenario.alternatives) == ["all", "slow-increase"]
    assert dict(scenario.describe())["What if"] == "heat is 35 from 2025-03-04 14:00 for 1 hour"


def test_yaml_as_people_type_it_reads_like_the_clean_text():
    typed = "\ufeff# peak\r\nTimeframe:\r\n\t- !TimeRange\r\n\t  From: 4.3.2025\r\n\t  Duration: 1 day\r\n\r\nAGGREGATION: Maximum\r\ncontext:\r\n"
    assert parts(typed) == parts(
        "timeframe: [!<timerange> {from: 2025-03-04, duration: P1D}]\naggregation: !<maximum> {}"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("aggregation: maximum\nadjustmnts: []", "s:2: unknown key 'adjustmnts'. Did you mean 'adjustments'?"),
        ("timeframe: []\naggregation: !<maxmum> {}", "s:2: unknown aggregation 'maxmum'. Did you mean 'maximum'?"),
        ("aggregation: average\ntimeframe:\n- !timerange\n  from: 2025-03-04\n  duration: soon", "s:5: 'soon' is not a duration"),
        ("aggregation: !percentile {p: 120}", "s:1: p: the value should be less than or equal to 100"),
        ("timeframe: []", "s:1: 'aggregation' is missing"),
        ("aggregation: average\naggregation: maximum", "s:2: key 'aggregation' appears twice"),
        ("aggregation: average\ntest:\n  gates: [p95 < 500]", "s:3: 'p95 < 500' has no fitting unit"),
        ("aggregation: !!python/object/apply:os.getcwd []", "unknown aggregation"),
        ("aggregation: [", "s:1: not valid YAML"),
        ("a: &a [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1 or ''}, *a{n - 1 or ''}]\n" for n in range(1, 40)), "limits of 100,000 values"),
        ("a: &a [*a]", "60 levels"),
        ("forecast-options:\n  forecast-date: 2025-03-04\n  scenarios: [hihg]", "s:3: unknown load scenario 'hihg'"),
        ("GIVEN 2025\nTHEN walk for 1h", "s:2: did not expect 'walk'\n  THEN walk for 1h\n       ^\nHere could come: break if; collect; ensure; run."),
        ("GIVEN 2025 THEN run for", "the text ends too early"),
        ("GIVEN 2025\nWHEN varying cores between 4 and 1", "s:2: cannot count from 4 to 1"),
        ("GIVEN 2025/13/45", "s:1: '2025/13/45' is not a time"),
    ],
)  # fmt: skip
def test_a_wrong_text_gets_its_line_and_cause(text, message):
    with pytest.raises(InputError) as refusal:
        parse_scenario(text, "s")
    assert message in str(refusal.value)


def test_all_problems_of_a_file_come_at_once():
    with pytest.raises(InputError) as refusal:
        parse_scenario("aggregation: top\ntest:\n  model: half\n  confidence: 2", "s")
    assert [line.split(":")[1] for line in str(refusal.value).splitlines()] == ["1", "3", "4"]


@given(st.text(max_size=80), st.sampled_from(["", "GIVEN ", "aggregation: ", "forecast-options:\n  "]))
def test_random_text_is_understood_or_refused(text, start):
    with suppress(InputError):
        assert parse_scenario(start + text, "s").describe()


def test_shuffled_words_of_good_texts_are_understood_or_refused():
    texts = [
        EXPLORATION,
        "GIVEN calendar week 5 in 2019 WHEN a sale like 2025/01/01 to 2025/01/02 happens times 2 THEN ensure the final queue is below 1",
        "timeframe: [ !timerange { from: 2025-03-04 , duration: P1D } , !weekday { days: [ mon ] } , !conditional { a: { is: 1 } } ]\n"
        "context: { a: [ { added: 1 , during: [ ] } ] }\naggregation: !percentile { p: 5 }\ntest: { gates: [ errors<1% ] }",
        "context: [ { measurement: a , future: [ { value: 1 , time: [ 2025-03-04 ] } ] } ]\nforecast-options: { forecast-date: 2025-03-04 }",
    ]
    rng, understood = random.Random(0), 0
    spare = [word for text in texts for word in text.split(" ")] + [
        "0",
        "9999",
        "1e999",
        "-1",
        "null",
        "{}",
        "[]",
        "0.5",
    ]
    for _ in range(1500):
        words = rng.choice(texts).split(" ")
        words[rng.randrange(len(words))] = rng.choice(spare)
        with suppress(InputError):
            understood += bool(parse_scenario(" ".join(words), "s").describe())
    assert understood > 30
