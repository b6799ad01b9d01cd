"""The load in a timeframe: learned where it is past, and forecast where it is not."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.errors import InputError, naming
from ctxload_assets.groups.intensity import MEASURES, Intensity, Measure
from ctxload_assets.learning.history import History
from ctxload_assets.scenario.events import Setting
from ctxload_assets.scenario.intervals import Intervals, minute_starts, union
from ctxload_assets.scenario.model import Scenario
from ctxload_assets.scenario.timeframe import MAX_HORIZON, Scope
from ctxload_assets.tailor.what_if import WhatIf, require_seen
from ctxload_assets.times import MINUTE_MS, from_ms, moments

if TYPE_CHECKING:
    from ctxload_assets.forecast.intensity import IntensityForecast

PERFECT = "perfect"


@dataclass(frozen=True)
class Outlook:
    """`load` has the timeframe's minutes that have data.

    `forecast_row` is each one's row in `forecast`, or -1 if it is past or an event has decided its load.
    """

    load: Intensity
    what_if: WhatIf
    forecast_row: NDArray[np.intp]
    forecast: IntensityForecast | None = None
    notes: tuple[str, ...] = ()

    def uplift(self, rows: NDArray[np.intp], measure: Measure, quantile: float, confidence: float) -> float:
        future = self.forecast_row[rows][self.forecast_row[rows] >= 0]
        return (
            self.forecast.uplift(future, measure, quantile, confidence)
            if self.forecast and len(future)
            else 1.0
        )

    def raised(self, factor: float) -> Intensity:
        scale = np.where(self.forecast_row >= 0, factor, 1).astype(np.float32)
        return self.load.mapped(lambda values: values * scale[:, None])


def look_at(
    history: History, scenario: Scenario, timeframe: Intervals, scope: Scope, forecaster: str
) -> Outlook:
    place = scope.source.place("timeframe")
    if not len(timeframe) or timeframe[-1, 1] <= history.start:
        span = " to ".join(
            f"{from_ms(time, history.zone):%Y-%m-%d %H:%M}" for time in (history.start, history.now)
        )
        hint = (
            f"The learned data runs from {span}, and without a timerange only the year after it is searched."
        )
        raise InputError("the timeframe selects nothing", place=place, hint=hint)
    if scenario.context and timeframe[-1, 1] <= history.now:
        raise InputError(
            "`context` changes only the future, and this timeframe is all past",
            place=scope.source.place("context"),
            hint="Use --as-of with a time before it, to forecast it from there.",
        )
    setting = Setting(scope, history.intensity, timeframe)
    with naming(scope.source.place("events")):
        needed = union(np.concatenate([timeframe, *(event.span(setting) for event in scenario.events)]))
        if needed[-1, 1] > scope.later(MAX_HORIZON):
            raise InputError("an event lies past the limit of two years after the learned data")
    outlook = _expected(
        history, scenario, minute_starts(needed), WhatIf.of(scenario, timeframe, scope), forecaster
    )
    if not scenario.events and len(outlook.load.time):
        return outlook
    load = outlook.load
    with naming(scope.source.place("events")):
        for event in scenario.events:
            load = event.apply(load, setting)
    untouched = (load.requests == outlook.load.requests).all(axis=1)
    rows = np.flatnonzero(np.isin(load.time.dt.epoch("ms").to_numpy(), minute_starts(timeframe)))
    if not len(rows):
        raise InputError("the timeframe selects nothing but a gap in the logs", place=place)
    return replace(
        outlook, load=load.take(rows), forecast_row=np.where(untouched, outlook.forecast_row, -1)[rows]
    )


def _expected(
    history: History, scenario: Scenario, minutes: NDArray[np.int64], what_if: WhatIf, forecaster: str
) -> Outlook:
    known, future, notes = history.intensity, minutes[minutes >= history.now], []
    if len(future):
        history.require_forecastable()
    if len(future) and forecaster == PERFECT:
        known, future = history.with_true_future(int(future[-1]) + 1), future[:0]
    if what_if.changes and forecaster in (PERFECT, "last-week"):
        notes.append(f"The forecaster {forecaster!r} uses no facets, so the what-if has no effect.")
    learned = minutes[: len(minutes) - len(future)]
    rows = (learned[learned >= history.start] - history.start) // MINUTE_MS
    past = known.take(rows[~np.isnan(known.requests[rows, 0])])
    if missing := len(learned) - len(past.time):
        notes.append(f"The logs have no data for {missing:,} minutes of the timeframe, which are left out.")
    forecast_row = np.append(np.full(len(past.time), -1), np.arange(len(future)))
    if not len(future):
        return Outlook(past, what_if, forecast_row, notes=tuple(notes))

    from ctxload_assets.forecast.intensity import forecast_intensity

    for clause in scenario.timeframe:
        for name in clause.facets_used(what_if.scope):
            require_seen(what_if.scope, name)
    settings, wanted = history.project.settings, moments(future, history.zone)
    options = settings.forecast.model_dump(exclude={"forecaster"})
    forecast = forecast_intensity(
        known, what_if.at, wanted, forecaster=forecaster, cluster=settings.cluster, **options
    )
    both = (np.concatenate([past.of(measure), forecast.expected.of(measure)]) for measure in MEASURES)
    load = Intensity(pl.concat([past.time, wanted]), past.groups, *both)
    return Outlook(load, what_if, forecast_row, forecast, (*notes, *forecast.notes))
