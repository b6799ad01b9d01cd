"""Timeframe clauses: each narrows or widens the time that the clauses before it selected."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from ctxload_assets.context.facets import Facets
from ctxload_assets.documents import Model, Moment, Number, Source, Span, listed
from ctxload_assets.errors import InputError, suggest
from ctxload_assets.scenario.intervals import Intervals, intersect, pieces, union
from ctxload_assets.scenario.registry import Registry
from ctxload_assets.times import Duration, from_ms, in_zone, moments, to_ms

YEAR = Duration(months=12)
MAX_HORIZON = Duration(months=24)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True)
class Scope:
    """What a clause may consult. `start` and `now` bound the learned past, in epoch milliseconds."""

    start: int
    now: int
    zone: str
    facets: Facets
    source: Source

    def later(self, duration: Duration, than: int | None = None) -> int:
        return to_ms(duration.after(from_ms(self.now if than is None else than, self.zone)))

    def at(self, moment: datetime) -> int:
        return to_ms(in_zone(moment, self.zone))

    def facet(self, name: str) -> str:
        return self.facets.resolve(name, self.source.place(name))

    def value(self, name: str, text: str) -> bool | float | str:
        """A scenario's text as a value of this facet."""
        return self.facets.parse_value(self.facet(name), text, self.source.place(text, name))

    def event(self, name: str) -> tuple[str, bool | str]:
        """The facet that has this name, or else the facet that has it as a value, with that value."""
        return self.facets.find_event(name, self.source.place(name))

    def occurrences(self, name: str) -> Intervals:
        return union(self.facets.occurrences(*self.event(name)))


class Clause(Model):
    def apply(self, selected: Intervals, scope: Scope) -> Intervals:
        raise NotImplementedError

    def describe(self) -> str:
        return repr(self)

    @property
    def bounds_time(self) -> bool:
        """Whether it names its own dates. With no such clause, a timeframe starts as the year from now."""
        return False

    def facets_used(self, scope: Scope) -> tuple[str, ...]:
        return ()


CLAUSES: Registry[Clause] = Registry("timeframe clause")
Timeframe = Annotated[tuple[Annotated[Clause, PlainValidator(CLAUSES.parse)], ...], BeforeValidator(listed)]


def select(timeframe: Sequence[Clause], scope: Scope) -> Intervals:
    everything = [min(scope.start, scope.now), scope.later(MAX_HORIZON)]
    selected = union(
        everything if any(clause.bounds_time for clause in timeframe) else [scope.now, scope.later(YEAR)]
    )
    for clause in timeframe:
        selected = clause.apply(selected, scope)
    return selected


def show(moment: datetime) -> str:
    return moment.isoformat(" ", "seconds" if moment.second else "minutes")


@CLAUSES.register("timerange", "timeframe")
class Timerange(Clause):
    start: Moment | None = Field(default=None, alias="from")
    end: Moment | None = Field(default=None, alias="to")
    duration: Span | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.start and self.end and self.duration:
            raise InputError("a timerange has `to` and `duration`", hint="Keep one.")
        comparable = self.start and self.end and (self.start.tzinfo is None) == (self.end.tzinfo is None)
        if comparable and self.end <= self.start:  # type: ignore[operator]
            raise InputError(
                "`to` is not after `from`", hint="The end is excluded, so one day ends on the next."
            )
        return self

    @property
    def bounds_time(self) -> bool:
        return True

    def apply(self, selected: Intervals, scope: Scope) -> Intervals:
        start = scope.at(self.start) if self.start else scope.now
        if self.end and self.duration:
            start = scope.later(-self.duration, scope.at(self.end))
        end = scope.at(self.end) if self.end else scope.later(self.duration or YEAR, start)
        if end > scope.later(MAX_HORIZON):
            limit = from_ms(scope.later(MAX_HORIZON), scope.zone)
            cause = f"the timeframe ends after {limit:%Y-%m-%d}, the limit of two years past the learned data"
            raise InputError(cause, place=scope.source.place("timeframe"), hint="Choose an earlier time.")
        return intersect(selected, union([start, end]))

    def describe(self) -> str:
        if self.end and self.duration:
            return f"for {self.duration} up to {show(self.end)}"
        end = f"to {show(self.end)}" if self.end else f"for {self.duration or YEAR}"
        return f"from {show(self.start) if self.start else 'now'} {end}"


def _bare_value(value: Any) -> Any:
    return {"is": value} if isinstance(value, str) else value


class Condition(Model):
    equals: str | None = Field(default=None, alias="is")
    greater: Number | None = None
    less: Number | None = None
    exists: bool | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.model_fields_set:
            raise InputError("the condition is empty", hint="Give `is`, `greater`, `less` or `exists`.")
        return self

    def holds(self, name: str, times: pl.Series, scope: Scope) -> pl.Series:
        facet = scope.facet(name)
        values, kind = scope.facets.values(facet, times), scope.facets.kinds[facet]
        if kind != "numeric" and (self.greater, self.less) != (None, None):
            raise InputError(
                f"facet {name!r} is not a number", place=scope.source.place(name), hint="Use `is`."
            )
        tests = []
        if self.equals is not None:
            tests.append(values == scope.value(name, self.equals))
        if self.greater is not None:
            tests.append(values >= self.greater)
        if self.less is not None:
            tests.append(values <= self.less)
        if self.exists is not None:
            tests.append(scope.facets.present(facet, times) == self.exists)
        return pl.select(pl.all_horizontal(tests).fill_null(False)).to_series()

    def describe(self) -> str:
        parts = {"is": self.equals, "is at least": self.greater, "is at most": self.less}
        said = [f"{words} {value}" for words, value in parts.items() if value is not None]
        return " and ".join(
            said + ([] if self.exists is None else ["is set" if self.exists else "is not set"])
        )


@CLAUSES.register("conditional")
class Conditional(Clause):
    conditions: dict[str, Annotated[Condition, BeforeValidator(_bare_value)]]

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        if not data:
            raise InputError("a conditional names no facet", hint="Write it like `holiday: {is: true}`.")
        return {"conditions": data}

    def facets_used(self, scope: Scope) -> tuple[str, ...]:
        return tuple(self.conditions)

    def apply(self, selected: Intervals, scope: Scope) -> Intervals:
        for name, condition in self.conditions.items():
            parts = pieces(
                selected, scope.facets.intervals(scope.facet(name)).select("start", "end").to_numpy()
            )
            selected = union(parts[condition.holds(name, moments(parts[:, 0], scope.zone), scope).to_numpy()])
        return selected

    def describe(self) -> str:
        return "while " + " and ".join(f"{name} {test.describe()}" for name, test in self.conditions.items())


@CLAUSES.register("next")
class Next(Clause):
    """The first occurrence of a facet, or of a facet's value, in the time selected so far."""

    event: str

    def facets_used(self, scope: Scope) -> tuple[str, ...]:
        return (scope.event(self.event)[0],)

    def apply(self, selected: Intervals, scope: Scope) -> Intervals:
        return intersect(selected, scope.occurrences(self.event))[:1]

    def describe(self) -> str:
        return f"during the first {self.event}"


@CLAUSES.register("extended")
class Extended(Clause):
    beginning: Span = Duration()
    end: Span = Duration()

    def apply(self, selected: Intervals, scope: Scope) -> Intervals:
        wider = [
            [scope.later(-self.beginning, start), scope.later(self.end, end)]
            for start, end in selected.tolist()
        ]
        return union(np.minimum(np.array(wider, dtype=np.int64), scope.later(MAX_HORIZON)))

    def describe(self) -> str:
        return f"with {self.beginning} before and {self.end} after"


def _weekdays(value: Any) -> tuple[int, ...]:
    days: list[int] = []
    for word in (word.strip().lower() for text in listed(value) for word in str(text).split(",")):
        named = [day for day, name in enumerate(WEEKDAYS) if len(word) > 1 and f"{name}s".startswith(word)]
        if not named:
            raise InputError(f"unknown weekday {word!r}", hint=suggest(word, WEEKDAYS))
        days += named
    return tuple(days)


@CLAUSES.register("weekday")
class Weekday(Clause):
    days: Annotated[tuple[int, ...], PlainValidator(_weekdays)]

    def apply(self, selected: Intervals, scope: Scope) -> Intervals:
        if not len(selected):
            return selected
        first, last = (from_ms(int(time), scope.zone).date() for time in (selected[0, 0], selected[-1, 1]))
        midnights = [
            datetime(first.year, first.month, first.day) + timedelta(day)
            for day in range((last - first).days + 1)
        ]
        days = [
            [scope.at(day), scope.at(day + timedelta(1))] for day in midnights if day.weekday() in self.days
        ]
        return intersect(selected, union(days))

    def describe(self) -> str:
        return "on " + ", ".join(f"{WEEKDAYS[day].title()}s" for day in self.days)
