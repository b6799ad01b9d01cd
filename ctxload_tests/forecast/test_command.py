import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pytest

START = datetime(2025, 3, 3)


def write(lines, name="load.csv"):
    Path(name).write_text("\n".join(lines))


def hours(count, start=START):
    return [start + timedelta(hours=hour) for hour in range(count)]


@pytest.fixture
def forecast(ctxload):
    def run(*options, until="2025-03-18", name="last-week"):
        return ctxload(
            "forecast",
            "--history",
            "load.csv",
            "--until",
            until,
            "--out",
            "out",
            "--forecaster",
            name,
            *options,
        )

    return run


def written():
    return pl.read_csv("out/forecast.csv", schema_overrides={"time": pl.String})


def test_writes_groups_total_band_and_peak(forecast):
    sales = [time for time in hours(15 * 24) if time.day % 3 == 2 and time.hour == 10]
    write(["time,buyers,bots", *(f"{time},{500 if time in sales else 100},20" for time in hours(14 * 24))])
    write(["from,to,sale", *(f"{time},{time + timedelta(hours=1)},true" for time in sales)], "context.csv")
    answer = forecast("--context", "context.csv", name="default")
    table, summary = written(), json.loads(Path("out/summary.json").read_text())
    assert answer.status == 0
    assert table.columns == ["time", "buyers", "bots", "total", "total_low", "total_high"]
    assert table["time"].to_list() == [str(time) for time in hours(24, datetime(2025, 3, 17))]
    assert table["total"].to_list() == pytest.approx((table["buyers"] + table["bots"]).to_list())
    assert summary["expected_peak_time"] == "2025-03-17 10:00:00"
    assert 520 < summary["peak"] < 700
    assert "Expected peak" in answer.out


@pytest.mark.parametrize(
    "spell",
    [
        lambda time: time.isoformat(),
        lambda time: f"{time:%Y-%m-%d %H:%M}",
        lambda time: f"{time:%Y-%m-%dT%H:%M:%S}.000Z",
        lambda time: f"{time:%Y-%m-%dT%H:%M:%S}+05:30",
        lambda time: f"{time:%d.%m.%Y %H:%M}",
        lambda time: f"{time.month}/{time.day}/{time.year} {time.hour}:00",
        lambda time: f"{time.replace(tzinfo=UTC).timestamp():.0f}",
        lambda time: f"{time.replace(tzinfo=UTC).timestamp():.0f}000",
    ],
)
def test_continues_the_historys_time_notation(forecast, spell):
    write(["Time,load", *(f"{spell(time)},{time.hour}" for time in hours(14 * 24))])
    assert forecast().status == 0
    assert written().select("time", "load").rows() == [(spell(time), time.hour) for time in hours(360)[336:]]


@pytest.mark.parametrize("clock", [UTC, ZoneInfo("Europe/Prague")])
def test_with_a_zone_habits_move_with_its_clock(forecast, clock):
    prague = ZoneInfo("Europe/Prague")
    times = hours(14 * 24, datetime(2025, 3, 14, tzinfo=UTC))
    write(
        [
            "time,load",
            *(f"{time.astimezone(clock).isoformat()},{time.astimezone(prague).hour}" for time in times),
        ]
    )
    forecast("--timezone", "Europe/Prague", until="2025-04-01")
    assert written().row(-1)[:2] == (
        datetime(2025, 3, 31, 23, tzinfo=prague).astimezone(clock).isoformat(),
        23,
    )


def test_takes_days_in_any_order_with_gaps_a_late_group_and_a_total(forecast):
    days = [
        f"2025-03-{day:02},10,{5 if day > 6 else ''},{15 if day > 6 else 10}"
        for day in range(1, 16)
        if day != 4
    ]
    write(["date,old,new,Total", *reversed(days)])
    forecast()
    assert written().select("time", "old", "new", "total").rows() == [
        ("2025-03-16", 10, 5, 15),
        ("2025-03-17", 10, 5, 15),
    ]


def test_a_collectors_jitter_does_not_change_the_step(forecast):
    write(["time,load", *(f"{START + timedelta(minutes=5 * row, seconds=row % 3)},7" for row in range(1000))])
    forecast(until="2025-03-07")
    assert written()["time"].str.to_datetime().diff().drop_nulls().unique().to_list() == [
        timedelta(minutes=5)
    ]


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["time,a", "2025-03-01,1"], {}, "at least two rows"),
        (["time,a", "2025-03-01,1", "2025-03-02,-1"], {}, "load.csv:3: '-1' in column 'a' is negative"),
        (["time,a", "2025-03-01,", "2025-03-02,"], {}, "no row has a number"),
        (["time,a", "2025-01-01,1", "2025-02-01,1"], {}, "regular steps"),
        (["time,a,total", "2025-03-01,1,9", "2025-03-02,1,9"], {}, "not the groups' sum"),
        (["time,a", "2025-03-01,1", "2025-03-02,1"], {"until": "2025-03-03"}, "ends at 2025-03-02"),
        (["time,a", "2025-03-01,1", "2025-03-02,1"], {"until": "soon"}, "--until: 'soon' is not a time"),
        (["time,a", "2025-03-01,1", "2025-03-02,1"], {"until": "9000-01-01"}, "over 10 years"),
        (["time,a", "2025-03-01,1", "2025-03-02,1"], {"name": "perfect"}, "stored traffic"),
    ],
)
def test_bad_input_is_explained(forecast, lines, options, message):
    write(lines)
    answer = forecast(**options)
    assert answer.status == 2
    assert message in answer.err
    assert not Path("out").exists()
