"""Flags, states and occasional numbers, read as events with a start and an end."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ctxload_assets.arrays import Floats, Mask
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import HOUR_MS, WEEK_MS

MOST_STATES = 12
OCCASIONAL_SHARE = 0.3
ROUTINE_SHARE = 0.1
WHOLE_DAY_HOURS = 20
LASTING_HOURS = 100


@dataclass(frozen=True)
class Event:
    """The past and future steps at which something holds. `hours` is its mean length in the past."""

    on: Mask
    hours: float
    step_hours: float
    exceptional: bool
    """True for what interrupts ordinary traffic, like a sale; false for one state of several, like rain."""

    @property
    def is_brief(self) -> bool:
        return self.hours < WHOLE_DAY_HOURS

    @property
    def is_lasting(self) -> bool:
        return self.hours >= LASTING_HOURS

    @cached_property
    def since_start(self) -> Floats:
        return _steps_since(_starts(self.on)) * self.step_hours

    @cached_property
    def since_end(self) -> Floats:
        return _steps_since(self.on) * self.step_hours

    @cached_property
    def until_start(self) -> Floats:
        return _steps_since(self.on[::-1])[::-1] * self.step_hours

    @property
    def felt(self) -> Mask:
        """The event, and for a brief one its build-up and aftermath."""
        if not self.is_brief:
            return self.on
        felt: Mask = np.minimum(self.since_end, self.until_start) <= self.hours / 2
        return felt


def events_of(problem: Problem) -> list[Event]:
    """The events that have been seen with load, and also without."""
    known = ~np.isnan(problem.total)
    events: dict[bytes, Event] = {}
    for facet in problem.facets:
        for on, exceptional in flags_of(facet, problem.past):
            seen = on[: problem.past]
            if 0 < (share := seen[known].sum() / max(known.sum(), 1)) < 1:
                hours = problem.step / HOUR_MS
                length = float(seen.sum() / _starts(seen).sum()) * hours
                # Office hours or weekends are part of an ordinary week.
                routine = share > ROUTINE_SHARE and _is_weekly(seen, problem.steps(WEEK_MS))
                rare = exceptional and share < OCCASIONAL_SHARE and not routine
                events.setdefault(on.tobytes(), Event(on, length, hours, bool(rare)))
    return list(events.values())


def flags_of(facet: pl.Series, past: int) -> list[tuple[Mask, bool]]:
    """Each way in which the facet can be on, and whether its being off means that nothing happens."""
    if facet.dtype == pl.Boolean:
        return [(facet.fill_null(False).to_numpy(), True)]
    if facet.dtype.is_numeric():
        on = (facet != 0).fill_null(False).to_numpy()
        return [(on, True)] if on[:past].mean() < OCCASIONAL_SHARE else []
    counts = facet.head(past).drop_nulls().alias("state").value_counts()
    states = counts.sort("count", "state", descending=True)["state"].head(MOST_STATES)
    # The flag for any value lets a new name, such as next month's sale, act like the known ones.
    any_value = facet.is_not_null().to_numpy()
    return [(any_value, True), *((facet.eq_missing(state).to_numpy(), False) for state in states)]


def ordinary(events: list[Event], size: int) -> Mask:
    """Which of the first `size` steps no passing event touches."""
    untouched = np.ones(size, dtype=np.bool_)
    for event in events:
        if event.exceptional and not event.is_lasting:
            untouched &= ~event.felt[:size]
    return untouched


def numbers_of(problem: Problem) -> list[Floats]:
    """The numeric facets that varied in the past, held within the range that was seen with load."""
    numbers = []
    for facet in problem.facets:
        if facet.dtype.is_numeric():
            values = facet.cast(pl.Float64).to_numpy()
            seen = values[: problem.past][~np.isnan(problem.total)]
            seen = seen[np.isfinite(seen)]
            if len(seen) and seen.min() < seen.max():
                numbers.append(np.clip(np.nan_to_num(values, nan=seen.mean()), seen.min(), seen.max()))
    return numbers


def _is_weekly(on: Mask, week: int) -> bool:
    return bool((on[week:] & on[:-week]).sum() > 0.8 * max(on[week:].sum(), on[:-week].sum()))


def _starts(on: Mask) -> Mask:
    starts: Mask = on & ~np.concatenate([[False], on[:-1]])
    return starts


def _steps_since(marked: Mask) -> Floats:
    steps = np.arange(len(marked), dtype=np.float64)
    return steps - np.maximum.accumulate(np.where(marked, steps, -np.inf))
