"""Times and durations as people and servers spell them, and the weeks that learning is cut into."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, Literal
from zoneinfo import ZoneInfo, available_timezones

from dateutil.relativedelta import relativedelta

from ctxload_assets.errors import InputError, suggest

if TYPE_CHECKING:
    import polars as pl
    from numpy.typing import ArrayLike

DateOrder = Literal["day-first", "month-first"]
MINUTE_MS, HOUR_MS, DAY_MS, WEEK_MS = 60_000, 3_600_000, 86_400_000, 604_800_000
WEEK = timedelta(weeks=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def zone_named(name: str) -> str:
    """The IANA spelling of a time zone's name."""
    if name == "UTC":
        return name
    zones = available_timezones()
    for zone in zones:
        if zone.lower() == name.strip().lower():
            return zone
    raise InputError(f"unknown time zone {name!r}", hint=suggest(name, sorted(zones)))


def to_ms(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(milliseconds=1)


def from_ms(ms: int, zone: str) -> datetime:
    return (EPOCH + timedelta(milliseconds=ms)).astimezone(ZoneInfo(zone))


def in_zone(moment: datetime, zone: str) -> datetime:
    """`moment` on the zone's clock. A time without a zone is taken to be on that clock already."""
    return moment.astimezone(ZoneInfo(zone)) if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))


def week_of(ms: int, zone: str) -> date:
    """The Monday that names the week of a moment."""
    day = from_ms(ms, zone).date()
    return day - timedelta(days=day.weekday())


def week_bounds(week: date, zone: str) -> tuple[int, int]:
    start, end = (to_ms(datetime.combine(day, time(), ZoneInfo(zone))) for day in (week, week + WEEK))
    return start, end


def moments(ms: ArrayLike, zone: str) -> pl.Series:
    """Epoch milliseconds as times on the zone's clock."""
    import polars as pl

    return pl.Series("time", ms, pl.Int64).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)  # type: ignore[arg-type]


def parse_times(
    texts: pl.Series, zone: str, *, order: DateOrder | None = None, place: object = None
) -> pl.Series:
    """Read a column of times in any usual spelling; what is no time becomes null."""
    from ctxload_assets.time_spellings import read_times

    return read_times(texts, zone, order, place)


def parse_moment(text: str) -> datetime:
    """Read one time. It has a zone only if the text has one."""
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        import polars as pl

        texts = pl.Series([text])
        moment: datetime | None = parse_times(texts, "UTC")[0]
    if moment is None or not 1 < moment.year < 9999:
        raise InputError(f"{str(text)!r} is not a time", hint="Write it like 2025-11-28T09:00.")
    has_zone = parse_times(texts, "Etc/GMT+1")[0] == moment
    return moment if has_zone else moment.replace(tzinfo=None)


_NUMBER = r"\d+(?:[.,]\d+)?"
_ISO_DURATION = re.compile(
    r"p(?:(?P<y>\d+)y)?(?:(?P<mo>\d+)m)?(?:(?P<w>\d+)w)?(?:(?P<d>\d+)d)?"
    rf"(?:t(?:(?P<h>{_NUMBER})h)?(?:(?P<m>{_NUMBER})m)?(?:(?P<s>{_NUMBER})s)?)?"
)
_PLAIN_PART = re.compile(rf"\s*({_NUMBER})\s*([a-z]+)\s*")
_UNITS = {
    spelling: unit
    for unit, spellings in {
        "y": "y year years",
        "mo": "mo month months",
        "w": "w week weeks",
        "d": "d day days",
        "h": "h hr hrs hour hours",
        "m": "m min mins minute minutes",
        "s": "s sec secs second seconds",
        "ms": "ms",
    }.items()
    for spelling in spellings.split()
}
_LONGEST_S = 100 * 366 * 86_400


@dataclass(frozen=True)
class Duration:
    """Months and days follow the wall clock, so `P1D` is 23 hours on the day that clocks go forward."""

    months: int = 0
    days: float = 0
    seconds: float = 0

    @classmethod
    def parse(cls, text: str) -> Duration:
        """
        >>> Duration.parse("P4W"), Duration.parse("1h 30m").total_seconds
        (Duration(months=0, days=28.0, seconds=0.0), 5400.0)
        """
        plain = text.strip().lower()
        if plain == "0":
            return cls()
        parts: list[tuple[str, str]] = []
        if iso := _ISO_DURATION.fullmatch(plain):
            parts = [(amount, unit) for unit, amount in iso.groupdict().items() if amount]
        elif len(plain) < 100 and not _PLAIN_PART.sub("", plain):
            parts = _PLAIN_PART.findall(plain)
        if not parts or any(unit not in _UNITS for _, unit in parts):
            raise InputError(f"{text!r} is not a duration", hint="Write it like 90m, 2h, 3 days or P4W.")
        of = dict.fromkeys(_UNITS.values(), 0.0)
        for amount, unit in parts:
            of[_UNITS[unit]] += min(float(amount.replace(",", ".")), _LONGEST_S * 1e4)
        months = 12 * of["y"] + of["mo"]
        if months % 1:
            raise InputError(f"{text!r} is not a whole number of months", hint="Write it in days or weeks.")
        seconds = 3600 * of["h"] + 60 * of["m"] + of["s"] + of["ms"] / 1000
        duration = cls(int(months), 7 * of["w"] + of["d"], seconds)
        if duration.total_seconds > _LONGEST_S:
            raise InputError(f"{text!r} is longer than 100 years")
        return duration

    @property
    def total_seconds(self) -> float:
        """The length without a calendar, at 30 days to the month."""
        return (30 * self.months + self.days) * 86_400 + self.seconds

    def __neg__(self) -> Duration:
        return Duration(-self.months, -self.days, -self.seconds)

    def __str__(self) -> str:
        years, months = divmod(self.months, 12)
        hours, rest = divmod(self.seconds, 3600)
        parts = {"year": years, "month": months, "day": self.days, "hour": hours}
        parts |= {"minute": rest // 60, "second": rest % 60}
        said = [f"{amount:g} {unit}{'s' * (amount != 1)}" for unit, amount in parts.items() if amount]
        return " ".join(said) or "0 seconds"

    def after(self, moment: datetime) -> datetime:
        on_the_clock = moment + relativedelta(months=self.months) + timedelta(days=self.days)
        if moment.tzinfo is None:
            return on_the_clock + timedelta(seconds=self.seconds)
        return (on_the_clock.astimezone(UTC) + timedelta(seconds=self.seconds)).astimezone(moment.tzinfo)
