"""The learned past as tailoring sees it from one moment, "now"."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ctxload_assets.errors import InputError
from ctxload_assets.groups.intensity import MEASURES, Intensity
from ctxload_assets.groups.silences import missing_minutes
from ctxload_assets.learning.imported import stored_steps, with_imported
from ctxload_assets.learning.inputs import endpoint_rules, learning_settings, read_requests
from ctxload_assets.learning.snapshot import Snapshot, learned
from ctxload_assets.learning.stages import load_model, load_sessions
from ctxload_assets.learning.summaries import endpoint_names, group_names
from ctxload_assets.logs.ledger import MAX_WEEKS, Ledger
from ctxload_assets.sessions.sessions import Sessions, form_sessions
from ctxload_assets.settings import Project
from ctxload_assets.store.store import Result, Store
from ctxload_assets.times import (
    DAY_MS,
    MINUTE_MS,
    WEEK,
    WEEK_MS,
    from_ms,
    in_zone,
    moments,
    to_ms,
    week_bounds,
)

# A week's tables by name, as `groups.week.describe_week` makes them.
WeekTables = Callable[[str], pl.DataFrame]
_LONGEST_SILENCE_MS = 5 * 366 * DAY_MS


@dataclass(frozen=True)
class History:
    """Nothing in it depends on traffic at or after `now`. Times are epoch milliseconds."""

    project: Project
    snapshot: Snapshot
    imported: pl.DataFrame
    start: int
    now: int
    model: Result
    weeks: Mapping[date, WeekTables]
    # The sessions of the last weeks before `now`, where they differ from the stored ones.
    redone: Mapping[date, Sessions] = field(default_factory=dict)

    @classmethod
    def load(cls, project: Project, as_of: datetime | None = None) -> "History":
        snapshot = learned(project)
        if snapshot.facts["settings"] != learning_settings(project):
            raise InputError("the settings have changed since the last learning", hint="Run `ctxload learn`.")
        imported, (first, last) = stored_steps(Store(project.folder)), snapshot.span
        first, last = first // MINUTE_MS * MINUTE_MS, (last // MINUTE_MS + 1) * MINUTE_MS
        start = min([first, *imported["start"].head(1) // MINUTE_MS * MINUTE_MS])
        end = max([last, *imported["end"].tail(1) // MINUTE_MS * MINUTE_MS])
        now = end if as_of is None else to_ms(in_zone(as_of, project.zone)) // MINUTE_MS * MINUTE_MS
        if not first < now < end + _LONGEST_SILENCE_MS or end - start > MAX_WEEKS * WEEK_MS:
            span = " to ".join(f"{from_ms(time, project.zone):%Y-%m-%d %H:%M}" for time in (first, last))
            cause = (
                f"--as-of {as_of} is outside the logs"
                if as_of
                else f"the history is over {MAX_WEEKS} weeks long"
            )
            raise InputError(cause, hint=f"The logs run from {span}.")
        if now >= last:
            weeks = {week: stages["intensity"].table for week, stages in snapshot.weeks.items()}
            return cls(project, snapshot, imported, start, now, snapshot.model, weeks)
        return cls(project, snapshot, imported, start, now, *_as_if_logs_ended(project, snapshot, now))

    @property
    def zone(self) -> str:
        return self.project.zone

    @cached_property
    def names(self) -> dict[int, str]:
        return group_names(self.model, self.project.settings.groups.names)

    @cached_property
    def endpoints(self) -> list[str]:
        return endpoint_names(self.model)

    @cached_property
    def intensity(self) -> Intensity:
        return self._dense((tables("intensity") for tables in self.weeks.values()), self.now)

    def sessions(self, week: date) -> Sessions:
        return (
            self.redone[week] if week in self.redone else load_sessions(self.snapshot.weeks[week]["sessions"])
        )

    def describe(self, sessions: Sessions) -> WeekTables:
        """The tables of any sessions, with the groups as of now."""
        return _describe(self.project, sessions, self.model)

    def require_forecastable(self) -> None:
        """The first groups are made from all initial weeks, so inside them they would know the future."""
        initial_end = week_bounds(date.fromisoformat(self.model.facts["initial_until"]), self.zone)[1]
        if self.now < initial_end and self.now <= self.snapshot.span[1]:
            raise InputError(
                "--as-of lies inside the initial weeks, from which the groups were learned",
                hint=f"Use {from_ms(initial_end, self.zone):%Y-%m-%d} or later, or lower `groups.initial_weeks`.",
            )

    def with_true_future(self, until: int) -> Intensity:
        """The intensity up to `until` from all stored sessions, assigned with the groups as of now."""
        last = self.snapshot.span[1]
        logged_until = max(last + self.project.settings.sessions.timeout_ms, self.now)
        if until > logged_until and until > week_bounds(max(self.snapshot.weeks), self.zone)[1]:
            raise InputError(
                f"'perfect' needs the real traffic, and the logs end {from_ms(last, self.zone):%Y-%m-%d %H:%M}",
                hint="End the timeframe before then, and set --as-of to its start.",
            )
        parts = [
            stages["intensity"].table("intensity")
            if week_bounds(week + WEEK, self.zone)[1] <= self.now
            else self.describe(load_sessions(stages["sessions"]))("intensity")
            for week, stages in self.snapshot.weeks.items()
            if week_bounds(week, self.zone)[0] < until
        ]
        return self._dense(parts, until)

    def _dense(self, parts: Iterable[pl.DataFrame], end: int) -> Intensity:
        time, groups = moments(np.arange(self.start, end, MINUTE_MS), self.zone), tuple(self.names)
        values = {measure: np.zeros((len(time), len(groups)), np.float32) for measure in MEASURES}
        for part in parts:
            rows = part.filter(pl.col("time") < end)
            minute = (rows["time"].to_numpy() - self.start) // MINUTE_MS
            column = (
                rows["group"].replace_strict(groups, range(len(groups)), return_dtype=pl.Int64).to_numpy()
            )
            for measure in MEASURES:
                values[measure][minute, column] += rows[measure].to_numpy()
        # Before the logs, and after them if an imported history goes on, nothing is known of silences.
        first, last = ((moment - self.start) // MINUTE_MS for moment in self.snapshot.span)
        logged = slice(first, last + 1 if len(self.imported) else None)
        _, arrivals, requests = (values[measure][logged].sum(axis=1) for measure in MEASURES)
        missing = np.ones(len(time), dtype=bool)
        missing[logged] = missing_minutes(time[logged], requests, arrivals)
        for measure in MEASURES:
            values[measure][missing] = np.nan
        intensity = Intensity(time, groups, *values.values())
        return with_imported(intensity, self.imported) if len(self.imported) else intensity


def _describe(project: Project, sessions: Sessions, model: Result) -> WeekTables:
    from ctxload_assets.groups.week import describe_week

    return describe_week(sessions, load_model(model), endpoint_rules(project), project.settings).__getitem__


def _as_if_logs_ended(
    project: Project, snapshot: Snapshot, now: int
) -> tuple[Result, dict[date, WeekTables], dict[date, Sessions]]:
    """Sessions cross "now", and their later requests would decide their groups, so the last weeks are redone."""
    settings, ledger = project.settings, Ledger.load(Store(project.folder))
    bounds = {week: week_bounds(week, project.zone) for week in snapshot.weeks}
    begun = [week for week, (start, _) in bounds.items() if start < now]
    redone = [week for week in begun if week_bounds(week + WEEK, project.zone)[1] > now]
    requests = {
        week: read_requests(ledger, bounds[week][0], min(bounds[week][1], now), settings)[0]
        for week in begun
        if redone and week >= redone[0] - WEEK
    }
    lasts: list[Any] = [
        snapshot.weeks[week]["requests"].facts["last"] for week in begun if week not in redone
    ]
    lasts += [week.rows["time"].last() for week in requests.values()]
    last = max(filter(None, lasts))
    model, timeout = snapshot.weeks[begun[0]]["model"], settings.sessions.timeout_ms
    sessions = {week: form_sessions(list(requests.values()), *bounds[week], timeout) for week in redone}
    weeks: dict[date, WeekTables] = {}
    for week in begun:
        if bounds[week][1] <= now and last >= bounds[week][1] - timeout:
            model = snapshot.weeks[week]["model"]
        stored = snapshot.weeks[week]["intensity"].table
        weeks[week] = _describe(project, sessions[week], model) if week in redone else stored
    return model, weeks, sessions
