"""Facets from calendars: public holidays by country, and iCalendar files with their recurrences."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice, takewhile
from typing import Any

import polars as pl

from ctxload_assets.context.facets import Facets
from ctxload_assets.context.series import facet_rows
from ctxload_assets.errors import InputError, suggest
from ctxload_assets.times import in_zone, moments, to_ms

MAX_CALENDAR_BYTES = 16 * 2**20
MAX_EVENTS = 20_000
_FIRST_YEAR, _YEARS_AHEAD = 1990, 3


def _spans(spans: Sequence[tuple[date, date]], zone: str) -> tuple[pl.Series, pl.Series]:
    def ms(moment: date) -> int:
        return to_ms(
            in_zone(moment if isinstance(moment, datetime) else datetime.combine(moment, time()), zone)
        )

    return moments([ms(start) for start, _ in spans], zone), moments([ms(end) for _, end in spans], zone)


def read_holidays(places: Sequence[str], zone: str) -> Facets:
    """`holiday` for one place such as `CZ` or `DE-BY`, and `holiday_de_by` and so on for several."""
    parts = []
    for place in places:
        import holidays

        country, _, region = place.upper().partition("-")
        known = holidays.list_supported_countries(include_aliases=True)
        if country not in known or (region and region not in known[country]):
            choices = [f"{country}-{region}" for region in known[country]] if country in known else known
            raise InputError(f"no holidays are known for {place!r}", hint=suggest(place, choices))
        years = range(_FIRST_YEAR, date.today().year + _YEARS_AHEAD + 1)
        days = [
            (day, day + timedelta(1)) for day in holidays.country_holidays(country, region or None, years)
        ]
        name = "holiday" if len(places) == 1 else f"holiday {place}"
        parts.append(facet_rows(name, *_spans(days, zone), pl.Series([True] * len(days))))
    return Facets.of(parts)


def read_calendar(text: str, name: str, zone: str) -> Facets:
    """One facet, whose values are the events' titles. An event without a length lasts an hour."""
    import icalendar
    import recurring_ical_events

    horizon = date.today().year + _YEARS_AHEAD
    try:
        occurring: Any = recurring_ical_events.of(icalendar.Calendar.from_ical(text)).after(
            date(_FIRST_YEAR, 1, 1)
        )
        events = list(
            islice(takewhile(lambda event: event["DTSTART"].dt.year <= horizon, occurring), MAX_EVENTS + 1)
        )
    except (ValueError, KeyError) as error:
        raise InputError(f"not a valid iCalendar file: {error}") from None
    if len(events) > MAX_EVENTS:
        raise InputError(f"its events recur more often than the limit of {MAX_EVENTS:,} times")
    events = [event for event in events if str(event.get("STATUS", "")).upper() != "CANCELLED"]
    starts, ends = _spans([(event["DTSTART"].dt, event["DTEND"].dt) for event in events], zone)
    titles = pl.Series([str(event.get("SUMMARY") or "event") for event in events], dtype=pl.String)
    return Facets.of(
        [facet_rows(name, starts, ends.zip_with(ends > starts, starts.dt.offset_by("1h")), titles)]
    )
