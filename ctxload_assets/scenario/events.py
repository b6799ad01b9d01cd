"""Events: things that happen to the load, which no stored facet describes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ctxload_assets.documents import Model, Moment, Number, Span
from ctxload_assets.errors import InputError
from ctxload_assets.groups.intensity import MEASURES, Intensity
from ctxload_assets.scenario.intervals import Intervals, contains, intersect, union
from ctxload_assets.scenario.recoveries import recovery_shape
from ctxload_assets.scenario.registry import Registry
from ctxload_assets.scenario.timeframe import Scope, show
from ctxload_assets.times import DAY_MS, MINUTE_MS, Duration


@dataclass(frozen=True)
class Setting:
    """What an event may consult: the scope, the learned past, and the scenario's timeframe."""

    scope: Scope
    history: Intensity
    timeframe: Intervals


class Event(Model):
    def span(self, setting: Setting) -> Intervals:
        """The time whose load `apply` must see, inside the timeframe or not."""
        raise NotImplementedError

    def apply(self, load: Intensity, setting: Setting) -> Intensity:
        raise NotImplementedError

    def describe(self) -> str:
        return repr(self)


EVENTS: Registry[Event] = Registry("event")


class TimedEvent(Event):
    start: Moment = Field(alias="from")
    end: Moment = Field(alias="to")

    def span(self, setting: Setting) -> Intervals:
        if not len(span := union([setting.scope.at(self.start), setting.scope.at(self.end)])):
            raise InputError(f"{self.describe()} does not end after it starts")
        return span

    def during(self, load: Intensity, setting: Setting) -> NDArray[np.bool_]:
        """Marks the load's rows from `from` to before `to`."""
        return contains(TimedEvent.span(self, setting), load.time.dt.epoch("ms").to_numpy())


class FacetEvent(TimedEvent):
    """An event without a plug-in. It sets the facet, or the facet's value, that has its name."""

    name: str

    def apply(self, load: Intensity, setting: Setting) -> Intensity:
        return load

    def describe(self) -> str:
        return f"{self.name} from {show(self.start)} to {show(self.end)}"


@EVENTS.register("outage")
class Outage(TimedEvent):
    """The load that would have come is held back, and returns as a spike (Schulz et al. 2019, 4.2).

    The spike has the shape of past recoveries. Without any, or with `recovery`, it falls evenly to nothing.
    """

    recovery: Span | None = None

    def _shape(self, setting: Setting) -> NDArray[np.float64]:
        learned = None if self.recovery else recovery_shape(setting.history)
        minutes = max(1, int((self.recovery or Duration(seconds=1800)).total_seconds // 60))
        return np.arange(minutes, 0, -1.0) if learned is None else learned

    def span(self, setting: Setting) -> Intervals:
        start, end = super().span(setting)[0]
        return union([start, end + len(self._shape(setting)) * MINUTE_MS])

    def apply(self, load: Intensity, setting: Setting) -> Intensity:
        down, shape = self.during(load, setting), self._shape(setting)
        since = (load.time.dt.epoch("ms").to_numpy() - setting.scope.at(self.end)) // MINUTE_MS
        shares = np.where((since >= 0) & (since < len(shape)), shape[since.clip(0, len(shape) - 1)], 0)
        if not (down.any() and shares.any()):
            raise InputError(f"the logs have no load for {self.describe()}", hint="Forecast it with --as-of.")

        def buffered(values: NDArray[np.float32]) -> NDArray[np.float32]:
            spike = np.outer(shares / shares.sum(), values[down].sum(axis=0, dtype=np.float64))
            return np.asarray(values * ~down[:, None] + spike, dtype=np.float32)

        return load.mapped(buffered)

    def describe(self) -> str:
        return f"an outage from {show(self.start)} to {show(self.end)}"


@EVENTS.register("like")
class Like(Event):
    """The load of a past event, times `factor`, from `at` or else the timeframe's start.

    The past event is the last occurrence of `event`, its occurrence `on` a day, or the time `from` and `to`.
    """

    event: str | None = None
    on: Moment | None = None
    start: Moment | None = Field(default=None, alias="from")
    end: Moment | None = Field(default=None, alias="to")
    at: Moment | None = None
    factor: Number = Field(default=1, gt=0, le=1e6)

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.start is None) != (self.end is None) or (self.event is None) == (self.start is None):
            raise InputError("`like` needs either `event`, or `from` and `to`")
        return self

    def _model(self, scope: Scope) -> tuple[int, int]:
        past = union([scope.start, scope.now])
        if self.start and self.end:
            found = intersect(union([scope.at(self.start), scope.at(self.end)]), past)
        else:
            found = intersect(scope.occurrences(self.event or ""), past)
        if self.on:
            found = found[(found[:, 0] < scope.at(self.on) + DAY_MS) & (found[:, 1] > scope.at(self.on))]
        if not len(found):
            raise InputError(
                f"{self._which()} is not in the learned past", hint="`ctxload context list` shows events."
            )
        return int(found[-1, 0]), int(found[-1, 1])

    def span(self, setting: Setting) -> Intervals:
        start, end = self._model(setting.scope)
        at = setting.scope.at(self.at) if self.at else int(setting.timeframe[0, 0])
        return union([at, at + end - start])

    def apply(self, load: Intensity, setting: Setting) -> Intensity:
        span, ms, history = self.span(setting), load.time.dt.epoch("ms").to_numpy(), setting.history
        rows = np.flatnonzero(contains(span, ms))
        then = ms[rows] - span[0, 0] + self._model(setting.scope)[0]
        past = history.take(
            history.time.dt.epoch("ms")
            .search_sorted(pl.Series(then), side="right")
            .to_numpy()
            .astype(np.intp)
            - 1
        )
        changed = {measure: load.of(measure).copy() for measure in MEASURES}
        for measure, values in changed.items():
            values[rows] = np.where(np.isnan(past.of(measure)), values[rows], self.factor * past.of(measure))
        return replace(
            load, users=changed["users"], arrivals=changed["arrivals"], requests=changed["requests"]
        )

    def _which(self) -> str:
        if self.start and self.end:
            return f"the time from {show(self.start)} to {show(self.end)}"
        return f"{self.event} on {self.on:%Y-%m-%d}" if self.on else f"the last {self.event}"

    def describe(self) -> str:
        return f"an event like {self._which()}, times {self.factor:g}" + (
            f", at {show(self.at)}" if self.at else ""
        )
