"""The load in a timeframe: learned where it is past, and forecast where it is not."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.errors import InputError
from ctxload_assets.groups.intensity import MEASURES, Intensity, Measure
from ctxload_assets.learning.history import History
from ctxload_assets.scenario.intervals import Intervals, minute_starts
from ctxload_assets.scenario.model import Scenario
from ctxload_assets.scenario.timeframe import Scope
from ctxload_assets.tailor.what_if import WhatIf, require_seen
from ctxload_assets.times import from_ms, moments

if TYPE_CHECKING:
    from ctxload_assets.forecast.intensity import IntensityForecast

PERFECT = "perfect"


@dataclass(frozen=True)
class Outlook:
    """`load` has the timeframe's minutes that have data. Those from row `first_forecast` on are `forecast`."""

    load: Intensity
    what_if: WhatIf
    first_forecast: int
    forecast: IntensityForecast | None = None
    notes: tuple[str, ...] = ()

    def uplift(self, rows: NDArray[np.intp], measure: Measure, quantile: float, confidence: float) -> float:
        future = rows[rows >= self.first_forecast] - self.first_forecast
        return (
            self.forecast.uplift(future, measure, quantile, confidence)
            if self.forecast and len(future)
            else 1.0
        )

    def raised(self, factor: float) -> Intensity:
        scale = np.where(np.arange(len(self.load.time)) >= self.first_forecast, factor, 1).astype(np.float32)
        return replace(self.load, **{measure: self.load.of(measure) * scale[:, None] for measure in MEASURES})  # type: ignore[arg-type]


def look_at(
    history: History, scenario: Scenario, timeframe: Intervals, scope: Scope, forecaster: str
) -> Outlook:
    minutes, place = minute_starts(timeframe), scope.source.place("timeframe")
    minutes = minutes[minutes >= history.start]
    span = " to ".join(
        f"{from_ms(time, history.zone):%Y-%m-%d %H:%M}" for time in (history.start, history.now)
    )
    if not len(minutes):
        hint = (
            f"The learned data runs from {span}, and without a timerange only the year after it is searched."
        )
        raise InputError("the timeframe selects nothing", place=place, hint=hint)
    future = minutes[minutes >= history.now]
    if scenario.context and not len(future):
        raise InputError(
            "`context` changes only the future, and this timeframe is all past",
            place=scope.source.place("context"),
            hint="Use --as-of with a time before it, to forecast it from there.",
        )
    what_if = WhatIf.of(scenario, timeframe, scope)
    notes = []
    known = history.intensity
    if len(future):
        history.require_forecastable()
    if len(future) and forecaster == PERFECT:
        known, future = history.with_true_future(int(future[-1]) + 1), future[:0]
        notes += ["The forecaster 'perfect' plays what really happened, so `context` has no effect."] * bool(
            scenario.context
        )
    rows = np.searchsorted(known.time.dt.epoch("ms").to_numpy(), minutes[: len(minutes) - len(future)])
    has_data = ~np.isnan(known.requests[rows, 0])
    if not has_data.all():
        notes.append(
            f"The logs have no data for {(~has_data).sum():,} minutes of the timeframe, which are left out."
        )
    past = known.take(rows[has_data])
    if not len(future):
        if not has_data.any():
            raise InputError("the timeframe selects nothing but a gap in the logs", place=place)
        return Outlook(past, what_if, len(past.time), notes=tuple(notes))

    from ctxload_assets.forecast.intensity import forecast_intensity

    for clause in scenario.timeframe:
        for name in clause.facets_used:
            require_seen(scope, name)
    options = history.project.settings.forecast
    wanted = moments(future, history.zone)
    forecast = forecast_intensity(
        known, what_if.at, wanted, forecaster=forecaster, custom=options.custom, total_only=options.total_only
    )
    both = (np.concatenate([past.of(measure), forecast.expected.of(measure)]) for measure in MEASURES)
    load = Intensity(pl.concat([past.time, wanted]), past.groups, *both)
    return Outlook(load, what_if, len(past.time), forecast, (*notes, *forecast.notes))
