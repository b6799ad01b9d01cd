"""How a file writes its times, so that a forecast can continue in the same way."""

from dataclasses import dataclass
from itertools import chain, product
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from ctxload_assets.times import parse_times

ISO = "%Y-%m-%dT%H:%M:%S"
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%b/%Y", "%d %b %Y", "%d-%b-%Y", "%b %-d, %Y"),
    *(
        f"{first}{mark}{second}{mark}{year}"
        for first, second in (("%d", "%m"), ("%m", "%d"), ("%-d", "%-m"), ("%-m", "%-d"))
        for mark in "./-"
        for year in ("%Y", "%y")
    ),
)
_CLOCKS = (
    *("%H:%M:%S", "%H:%M", "%H:%M:%S%.3f", "%H:%M:%S%.6f", "%H:%M:%S%.9f", "%-H:%M", "%-H:%M:%S", "%H%M%S"),
    *("%-I:%M %p", "%-I:%M:%S %p", "%I:%M %p", "%I:%M:%S %p"),
)
_ZONES = ("Z", "%:z", "%z", " %z", " %:z", " UTC", "%:::z")
_EPOCHS = ("%s", "%s%3f", "%s%6f", "%s%9f", "%s.0", "%s%.3f")
_OFFSET = r"\d:\d\d(?:[.,]\d+)? ?([+-]\d\d)(?::?(\d\d))?$"


@dataclass(frozen=True)
class Notation:
    """A `layout` for strftime, on the clock of `zone`. Where `zoned` is false, the texts name no zone."""

    layout: str
    zone: str
    zoned: bool

    def write(self, times: pl.Series) -> pl.Series:
        return times.dt.convert_time_zone(self.zone).dt.strftime(self.layout)


def notation_of(texts: pl.Series, times: pl.Series, zone: str) -> Notation:
    """The notation that turns `times`, which were read in `zone`, back into `texts`; else ISO 8601."""
    other_zone = "Etc/GMT+1" if times[0].utcoffset().total_seconds() != -3600 else "UTC"
    zoned = bool((parse_times(texts, other_zone).dt.epoch("ms") == times.dt.epoch("ms")).all())
    # An odd stride meets every hour of the day, and so shows whether the hours are padded.
    stride = len(texts) // 200 | 1
    texts, times = texts.gather_every(stride), times.gather_every(stride)
    written = _zone_of_offsets(texts, times, zone) if zoned else zone
    layouts = (
        "".join(parts)
        for parts in product(_DATES, ("T", " ", ":", ", ", ""), _CLOCKS, _ZONES if zoned else ("",))
    )
    times = times.dt.convert_time_zone(written)
    last = times.tail(1)
    for layout in chain(_EPOCHS if zoned else _DATES, layouts):
        if last.dt.strftime(layout)[0] == texts[-1] and (
            times.dt.strftime(layout) == texts
        ).sum() > 0.9 * len(texts):
            return Notation(layout, written, zoned)
    return Notation(ISO + "%:z" * zoned, written, zoned)


def _zone_of_offsets(texts: pl.Series, times: pl.Series, preferred: str) -> str:
    """A zone whose clock has the offsets in `texts`, a fixed one if that will do."""
    hours, minutes = (texts.str.extract(_OFFSET, part).fill_null("0") for part in (1, 2))
    seconds = [
        int(hour) * 3600 + int(minute) * (-60 if hour.startswith("-") else 60)
        for hour, minute in zip(hours, minutes, strict=True)
    ]
    moments = times.to_list()

    def fits(name: str) -> bool:
        offsets = (moment.astimezone(ZoneInfo(name)).utcoffset().total_seconds() for moment in moments)
        return all(offset == written for offset, written in zip(offsets, seconds, strict=True))

    if not any(seconds):
        return "UTC"
    places = sorted(
        (name for name in available_timezones() if "/" in name), key=lambda name: ("Etc/" not in name, name)
    )
    return next(filter(fits, [preferred, *places]), "UTC")
