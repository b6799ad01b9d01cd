"""The facets as a forecast sees them: the stored ones, with the scenario's changes in the future."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ctxload_assets.errors import InputError
from ctxload_assets.scenario.events import FacetEvent
from ctxload_assets.scenario.intervals import Intervals, contains, intersect, union
from ctxload_assets.scenario.model import Change, Scenario
from ctxload_assets.scenario.timeframe import MAX_HORIZON, Scope, select
from ctxload_assets.times import HOUR_MS, moments


@dataclass(frozen=True)
class WhatIf:
    scope: Scope
    changes: tuple[tuple[str, Change, Intervals], ...] = ()

    @classmethod
    def of(cls, scenario: Scenario, timeframe: Intervals, scope: Scope) -> "WhatIf":
        future, changes = union([scope.now, scope.later(MAX_HORIZON)]), []
        for name in scenario.measurements:
            scope.facet(name)
        for name, some in (
            *scenario.context.items(),
            *_assumed(scenario, scope),
            *_set_by_events(scenario, scope),
        ):
            facet, place = scope.facet(name), scope.source.place(name)
            for change in some:
                if scope.facets.kinds[facet] != "numeric" and (change.multiplied, change.added) != (
                    None,
                    None,
                ):
                    raise InputError(f"facet {name!r} is not a number", place=place, hint="Use `is`.")
                require_seen(scope, name, None if change.equals is None else scope.value(name, change.equals))
                during = intersect(
                    timeframe if change.during is None else select(change.during, scope), future
                )
                if not len(during):
                    hint = "A what-if changes only the future. Use --as-of with a time before it."
                    raise InputError(
                        f"the time given for {name!r} is not in the future", place=place, hint=hint
                    )
                changes.append((facet, change, during))
        return cls(scope, tuple(changes))

    def at(self, times: pl.Series) -> pl.DataFrame:
        facets, ms = self.scope.facets.at(times), times.dt.epoch("ms").to_numpy()
        for facet, change, during in self.changes:
            value = pl.col(facet) if change.equals is None else pl.lit(self.scope.value(facet, change.equals))
            if (change.multiplied, change.added) != (None, None):
                value = value.fill_null(self._normal(facet, times)) if facets[facet].has_nulls() else value
                value = value * (1 if change.multiplied is None else change.multiplied) + (change.added or 0)
            changed = pl.when(pl.lit(contains(during, ms))).then(value).otherwise(facet)
            facets = facets.with_columns(changed.alias(facet))
        return facets

    def _normal(self, facet: str, times: pl.Series) -> pl.Series:
        from ctxload_assets.forecast.normals import seasonal_normal

        stored = self.scope.facets.intervals(facet)
        known = moments(np.arange(stored["start"][0], stored["end"][-1], HOUR_MS), self.scope.zone)
        both = pl.concat([known, times.alias(known.name)])
        return seasonal_normal(both, self.scope.facets.values(facet, both)).tail(len(times))


def _assumed(scenario: Scenario, scope: Scope) -> Iterator[tuple[str, tuple[Change, ...]]]:
    for words in scenario.assume:
        facet, value = scope.event(words)
        if value is True and scope.facets.kinds[facet] != "boolean":
            hint = f"Name a value of it, or write `context: {{{facet}: {{is: VALUE}}}}` in LCtL."
            raise InputError(
                f"facet {words!r} is not true or false", place=scope.source.place(words), hint=hint
            )
        yield facet, (Change.model_validate({"is": str(value)}),)


def _set_by_events(scenario: Scenario, scope: Scope) -> Iterator[tuple[str, tuple[Change, ...]]]:
    for event in scenario.events:
        if isinstance(event, FacetEvent):
            facet, value = scope.event(event.name)
            during = {"timerange": {"from": event.start, "to": event.end}}
            yield facet, (Change.model_validate({"is": str(value), "during": during}),)


def require_seen(scope: Scope, name: str, value: bool | float | str | None = None) -> None:
    """A forecaster can only know what a facet does to the load if the learned past has it."""
    facet = scope.facet(name)
    past = scope.facets.intervals(facet).filter(pl.col("start") < scope.now, pl.col("end") > scope.start)
    if scope.facets.kinds[facet] == "boolean" and value is not False:
        past = past.filter(pl.col("number") > 0)
    elif isinstance(value, str):
        past = past.filter(pl.col("text") == value)
    if past.is_empty():
        what = f"facet {name!r}" + (f" as {value!r}" if isinstance(value, str) else "")
        raise InputError(
            f"{what} is never seen in the learned past, so its effect cannot be forecast",
            place=scope.source.place(name),
            hint="Add its past dates with `ctxload context add`, or name the time with a timerange and "
            "estimate the effect with `users-multiplied`.",
        )
