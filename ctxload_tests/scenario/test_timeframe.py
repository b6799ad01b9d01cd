from datetime import datetime

import polars as pl
import pytest

from ctxload_assets.context.facets import Facets
from ctxload_assets.context.series import facet_rows
from ctxload_assets.errors import InputError
from ctxload_assets.scenario.languages import parse_scenario
from ctxload_assets.scenario.timeframe import Scope, select
from ctxload_assets.times import from_ms, in_zone, parse_times, to_ms

ZONE = "Europe/Prague"


def facet(name, *rows):
    starts, ends, values = zip(*rows, strict=True)
    times = (parse_times(pl.Series([f"2025-{text}" for text in texts]), ZONE) for texts in (starts, ends))
    return facet_rows(name, *times, pl.Series(values))


FACETS = Facets.of(
    [
        facet(
            "sale",
            ("03-05 10:00", "03-05 12:00", True),
            ("03-14 18:00", "03-14 20:00", True),
            ("03-21 18:00", "03-21 20:00", True),
        ),
        facet("release", ("03-11", "03-12", "Sneakers"), ("03-14", "03-15", "hats")),
        facet("heat", ("03-10", "03-11", 10.0), ("03-11", "03-12", 20.0), ("03-12", "03-13", 30.0)),
    ]
)


def selected(clauses):
    """Now is Monday, 10 March 2025."""
    scenario = parse_scenario(f"timeframe: [{clauses}]\naggregation: as-is", "s.yaml")
    start, now = (to_ms(in_zone(datetime(2025, 3, day), ZONE)) for day in (3, 10))
    rows = select(scenario.timeframe, Scope(start, now, ZONE, FACETS, scenario.source)).tolist()
    return [
        " ".join(f"{from_ms(time, ZONE):%Y-%m-%d %H:%M}".removeprefix("2025-") for time in row)
        for row in rows
    ]


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("", ["03-10 00:00 2026-03-10 00:00"]),
        ("!<timerange> {from: 2025-03-04T08:00:00, to: 2025-03-12}", ["03-04 08:00 03-12 00:00"]),
        ("!<timeframe> {from: 2025-03-04, duration: 90m}", ["03-04 00:00 03-04 01:30"]),
        ("!timerange {duration: P4W}", ["03-10 00:00 04-07 00:00"]),
        ("!timerange {from: 2025-03-30, duration: PT24H}", ["03-30 00:00 03-31 01:00"]),
        ("!timerange {from: 2025-04-01}", ["04-01 00:00 2026-04-01 00:00"]),
        ("!timerange {from: '2025-03-11T00:00Z', duration: 1h}", ["03-11 01:00 03-11 02:00"]),
        ("!conditional {sale: {is: true}}", ["03-14 18:00 03-14 20:00", "03-21 18:00 03-21 20:00"]),
        (
            "!conditional {sale: {is: true}}, !timerange {from: 2025-03-03, duration: P1W}",
            ["03-05 10:00 03-05 12:00"],
        ),
        (
            "!timerange {from: 2025-03-14, duration: P1D}, !conditional {Sale: no}",
            ["03-14 00:00 03-14 18:00", "03-14 20:00 03-15 00:00"],
        ),
        ("!conditional {release: {is: sneakers}}", ["03-11 00:00 03-12 00:00"]),
        ("!conditional {release: {exists: true}, sale: {exists: true}}", ["03-14 18:00 03-14 20:00"]),
        ("!timerange {duration: P2D}, !conditional {release: {exists: false}}", ["03-10 00:00 03-11 00:00"]),
        ("!conditional {heat: {greater: 20}}", ["03-11 00:00 03-13 00:00"]),
        ("!conditional {heat: {less: 20}}", ["03-10 00:00 03-12 00:00"]),
        ("!conditional {heat: {greater: 15, less: 25}}", ["03-11 00:00 03-12 00:00"]),
        ("!conditional {release: hats}, !extended {beginning: PT2H, end: 30m}", ["03-13 22:00 03-15 00:30"]),
        ("!conditional {sale: true}, !extended {end: P1W}", ["03-14 18:00 03-28 20:00"]),
        (
            "!timerange {duration: P8D}, !weekday {days: [Monday, sat, SUNDAY]}",
            ["03-10 00:00 03-11 00:00", "03-15 00:00 03-18 00:00"],
        ),
        ("!next {event: sale}", ["03-14 18:00 03-14 20:00"]),
        ("!next {event: Sneakers}", ["03-11 00:00 03-12 00:00"]),
    ],
)
def test_a_timeframe_selects(clauses, expected):
    assert selected(clauses) == expected


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ("!conditional {sael: true}", "s.yaml:1: unknown facet 'sael'. Did you mean 'sale'?"),
        ("!conditional {release: sneekers}", "is never 'sneekers'. Did you mean 'sneakers'?"),
        ("!conditional {sale: {greater: 1}}", "facet 'sale' is not a number"),
        ("!conditional {heat: warm}", "facet 'heat' cannot be 'warm'"),
        ("!timerange {to: 2040-01-01}", "the limit of two years"),
    ],
)
def test_a_timeframe_that_does_not_fit_the_project_is_refused(clauses, message):
    with pytest.raises(InputError) as refusal:
        selected(clauses)
    assert message in str(refusal.value)
