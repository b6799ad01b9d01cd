import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxload_assets.context.calendars import read_holidays
from ctxload_assets.context.facets import Facets
from ctxload_assets.context.files import read_facets
from ctxload_assets.context.series import facet_rows
from ctxload_assets.errors import InputError
from ctxload_assets.times import moments, parse_times

ZONE = "Europe/Prague"
CLEAN = "time,sale,weather,heat\n2025-03-13T10:00,true,rainy,1.5\n2025-03-13T11:00,false,dry,-2\n2025-03-13T12:00,false,,1200.25\n"


@pytest.fixture
def read(tmp_path):
    def facets(text, name="context.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_facets(tmp_path / name, ZONE)

    return facets


def values(facets, *times):
    return facets.at(parse_times(pl.Series([f"2025-{time}" for time in times]), ZONE)).to_dict(
        as_series=False
    )


def test_a_value_with_only_a_time_holds_for_its_series_step(read):
    assert values(read(CLEAN), "03-13 09:59", "03-13 10:59", "03-13 12:59", "03-13 13:00") == {
        "heat": [None, 1.5, 1200.25, None],
        "sale": [False, True, False, False],
        "weather": [None, "rainy", None, None],
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffTIME;Sale;Weather;Heat\r\n13.03.2025 10:00;TRUE;Rainy;1,5\r\n13.03.2025 11:00;FALSE;dry;-2\r\n;;;\r\n13.03.2025 12:00;FALSE;;1.200,25\r\n",
        'Context, March\n\ntime,sale,weather,heat,\n3/13/2025 12:00 PM,no,N/A,"1,200.25",\n3/13/2025 10:00 AM, yes, rainy ,1.5\n3/13/2025 11:00 AM,no,dry,-2\n\n',
        "Date\tTime\tsale\tweather\theat\n13 Mar 2025\t10:00\ttrue\trainy\t1.5\n13 Mar 2025\t11:00\tfalse\tdry\t-2\n13 Mar 2025\t12:00\tfalse\t\t1 200.25",
    ],
)  # fmt: skip
def test_a_file_reads_the_same_however_it_was_saved(text, read):
    assert read(text).rows.equals(read(CLEAN).rows)


def test_intervals_take_their_kind_from_their_values_and_the_later_row_wins(read):
    facets = read(
        "from,to,facet,value\n2025-03-01,2025-03-20,Campaign,spring\n2025-03-05,2025-03-06,campaign,flash\n"
        "2025-03-05,2025-03-05,Black Friday,\n2025-03-05,2025-03-06,discount,30\n2025-04-05,2025-04-06,discount,20\n"
    )
    assert values(facets, "03-04 23:59", "03-05 23:59", "03-06 00:00") == {
        "black_friday": [False, True, False],
        "campaign": ["spring", "flash", "spring"],
        "discount": [0, 30, 0],
    }


def test_listed_days_last_a_day_each_even_when_the_clocks_change(read):
    facets = read("date,sale\n2025-03-23,true\n2025-03-30,true\n2025-04-06,true\n2025-04-13,true\n")
    assert values(facets, "03-30 23:59", "03-31 00:00") == {"sale": [True, False]}


def test_records_and_measurements_in_json(read):
    records = [
        {
            "time": "2025-03-13T10:00",
            "boolean": ["sale"],
            "string": {"release": "hats"},
            "numeric": {"heat": 21},
        },
        {"time": "2025-03-13T10:30", "numeric": {"heat": 22}},
        {"from": "2025-03-13T10:30", "to": "2025-03-14", "boolean": ["strike"]},
        {"measurement": "number of offers", "values": [{"timestamp": 1741856400000, "value": 3}]},
    ]
    expected = {
        "heat": [21, 22],
        "number_of_offers": [3, 3],
        "release": ["hats", None],
        "sale": [True, False],
        "strike": [False, True],
    }
    for text in (json.dumps(records), "\n".join(map(json.dumps, records))):
        assert values(read(text, "context.json"), "03-13 10:29", "03-13 10:59") == expected


def test_an_icalendar_recurs_on_its_own_clock_with_its_exceptions(read):
    text = """BEGIN:VCALENDAR\nVERSION:2.0\nBEGIN:VEVENT\nUID:1\nSUMMARY:Quiz night
DTSTART;TZID=Europe/Prague:20250321T180000\nDTEND;TZID=Europe/Prague:20250321T200000
RRULE:FREQ=WEEKLY;COUNT=3\nEXDATE;TZID=Europe/Prague:20250328T180000\nEND:VEVENT\nEND:VCALENDAR\n"""
    found = values(read(text, "Shows.ics"), "03-21 19:59", "03-28 18:00", "04-04 18:00", "04-11 18:00")
    assert found == {"shows": ["quiz night", None, "quiz night", None]}


def test_holidays_follow_the_country_and_region():
    assert values(read_holidays(["cz"], ZONE), "10-28 00:00", "10-29 00:00") == {"holiday": [True, False]}
    assert values(read_holidays(["DE-BY", "DE-BE"], ZONE), "01-06 12:00") == {
        "holiday_de_be": [False],
        "holiday_de_by": [True],
    }
    with pytest.raises(InputError, match="no holidays are known for 'XX'"):
        read_holidays(["XX"], ZONE)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.csv", "time,heat\n2025-03-13,1\nsoon,2\n", "c.csv:3: 'soon' in column 'time' is not a time"),
        (
            "c.csv",
            "time,heat\n2025-03-13,1\n2025-03-14,2\n2025-03-15,3o\n",
            "c.csv:4: '3o' in column 'heat' is not a number",
        ),
        ("c.csv", "time,heat\n01/02/2025,1\n", "day or the month first"),
        ("c.csv", "time;heat\n2025-03-13;1.234\n", "a fraction or thousands"),
        ("c.csv", "time,heat\n2025-03-13,1,5\n", "c.csv:2: 3 cells under a header of 2"),
        (
            "c.csv",
            "from,to,facet\n2025-03-13,2025-03-12,sale\n",
            "c.csv:2: '2025-03-12' in column 'to' is not after",
        ),
        ("c.csv", "when,heat\n", "found no header row"),
        ("c.csv", "time,heat\n", "holds no facet values"),
        ("c.csv", "time,heat\n".encode("utf-16"), "not UTF-8"),
        (
            "c.json",
            '{"time": "2025-03-13", "bolean": []}',
            "record 1: unknown key 'bolean'. Did you mean 'boolean'?",
        ),
        ("c.json", '{"boolean": ["sale"]}', "needs either `time`, or `from` and `to`"),
        ("c.json", "{", "not valid JSON"),
        ("c.ics", "hello", "not a valid iCalendar file"),
    ],
)
def test_a_wrong_file_gets_its_place_and_cause(name, text, message, read):
    with pytest.raises(InputError) as refusal:
        read(text, name)
    assert message in str(refusal.value)
    assert name in str(refusal.value)


@given(
    st.lists(
        st.tuples(st.integers(0, 20), st.integers(1, 9), st.sampled_from("abc")), min_size=1, max_size=12
    )
)
def test_overlapping_intervals_equal_painting_them_in_order(rows):
    painted = [None] * 30
    for start, length, value in rows:
        painted[start : start + length] = [value] * length
    starts, lengths, texts = (pl.Series(column) for column in zip(*rows, strict=True))
    facets = Facets.of([facet_rows("x", moments(starts, "UTC"), moments(starts + lengths, "UTC"), texts)])
    assert facets.values("x", moments(list(range(30)), "UTC")).to_list() == painted


@pytest.mark.parametrize("quote", ["", '"'])
def test_accounting_negatives_comments_and_repeated_headers_are_read_with_or_without_quotes(quote, tmp_path):
    rows = f"time,degrees\n2025-03-03,(1.5)\n# cold\n,\ntime,degrees\n2025-03-04, {quote}2-{quote},\n2025-03-05,3\n"
    (tmp_path / "a.csv").write_text(rows)
    assert read_facets(tmp_path / "a.csv", "UTC").rows["number"].to_list() == [-1.5, -2, 3]
    (tmp_path / "a.csv").write_text(rows + "2025-03-06,1,5\n")
    with pytest.raises(InputError, match=r"a\.csv:8: 3 cells under a header of 2"):
        read_facets(tmp_path / "a.csv", "UTC")
