"""The scenario, whichever language it was written in."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, PrivateAttr, model_validator

from ctxload_assets.documents import Lowered, Model, Number, Source, Span, Texts, listed
from ctxload_assets.errors import InputError
from ctxload_assets.scenario.adjustments import ADJUSTMENTS, Adjustment
from ctxload_assets.scenario.aggregations import AGGREGATIONS, Aggregation
from ctxload_assets.scenario.events import EVENTS, Event
from ctxload_assets.scenario.exploration import Exploration
from ctxload_assets.scenario.gates import Gates
from ctxload_assets.scenario.timeframe import Timeframe
from ctxload_assets.times import Duration

STEADY_DURATION = Duration(seconds=15 * 60)
MAX_TEST_DAYS = 35


class Change(Model):
    """A what-if for one facet: `is`, then `multiplied`, then `added`. It holds in the timeframe, or `during`."""

    equals: str | None = Field(default=None, alias="is")
    multiplied: Number | None = None
    added: Number | None = None
    during: Timeframe | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if (self.equals, self.multiplied, self.added) == (None, None, None):
            raise InputError("the change is empty", hint="Give `is`, `multiplied` or `added`.")
        return self

    def describe(self) -> str:
        parts = {"is": self.equals, "is multiplied by": self.multiplied, "changes by": self.added}
        said = " and ".join(f"{words} {value}" for words, value in parts.items() if value is not None)
        return " ".join([said, *(clause.describe() for clause in self.during or ())])


def _changes(value: Any) -> Any:
    return [{"is": change} if isinstance(change, str) else change for change in listed(value)]


class TestOptions(Model):
    __test__ = False

    duration: Span | None = None
    warm_up: Span | None = None
    model: Annotated[Literal["open", "closed"], Lowered] = "open"
    confidence: Number = Field(default=0.9, gt=0, lt=1)
    gates: Gates = ()
    break_if: Gates = ()
    collect: Texts = ()

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.duration and not 1 <= self.duration.total_seconds <= MAX_TEST_DAYS * 86_400:
            raise InputError(f"a test's duration must be between 1 second and {MAX_TEST_DAYS} days")
        if self.warm_up and self.warm_up.total_seconds > 86_400:
            raise InputError("a warm-up can last a day at most")
        return self


Adjustments = Annotated[
    tuple[Annotated[Adjustment, PlainValidator(ADJUSTMENTS.parse)], ...], BeforeValidator(listed)
]
Events = Annotated[tuple[Annotated[Event, PlainValidator(EVENTS.parse)], ...], BeforeValidator(listed)]
_Aggregation = Annotated[Aggregation, PlainValidator(AGGREGATIONS.parse)]


class Scenario(Model):
    """With `alternatives`, each of those aggregations gives a test of its own, in a folder of that name."""

    timeframe: Timeframe = ()
    context: dict[str, Annotated[tuple[Change, ...], BeforeValidator(_changes)]] = Field(default_factory=dict)
    # Flags and facets' values, in words, that hold throughout the timeframe.
    assume: Texts = ()
    events: Events = ()
    aggregation: _Aggregation
    alternatives: dict[Annotated[str, Field(pattern=r"^\w[\w-]*$")], _Aggregation] = Field(
        default_factory=dict
    )
    adjustments: Adjustments = ()
    test: TestOptions = Field(default_factory=TestOptions)
    exploration: Exploration = Field(default_factory=Exploration)
    forecaster: str | None = None
    # Facets that must exist. Those that are not stored are read from InfluxDB.
    measurements: Texts = ()
    _source: Source = PrivateAttr(Source("scenario"))

    @property
    def source(self) -> Source:
        return self._source

    def found_in(self, source: Source) -> Self:
        located = self.model_copy()
        located._source = source
        return located

    def describe(self) -> list[tuple[str, str]]:
        """What was understood, in plain words."""
        when = [clause.describe() for clause in self.timeframe]
        if not any(clause.bounds_time for clause in self.timeframe):
            when.insert(0, "in the year from now")
        test, by = self.test, f", judged by {self.aggregation.by}" if self.aggregation.by else ""
        loads = " / ".join(f"{one.describe()} ({name})" for name, one in self.alternatives.items())
        changes = (f"{name} {change.describe()}" for name, some in self.context.items() for change in some)
        said = {
            "When": when,
            "What if": [*changes, *self.assume],
            "Events": [event.describe() for event in self.events],
            "Facets": list(self.measurements),
            "Forecaster": [self.forecaster] if self.forecaster else [],
            "Load": [
                (loads or self.aggregation.describe()) + by,
                *(step.describe() for step in self.adjustments),
            ],
            "Test": [f"{test.model} model", *([f"for {test.duration}"] if test.duration else [])],
            "Configuration": self.exploration.describe(),
            "Gates": [gate.text for gate in test.gates],
            "Stop if": [gate.text for gate in test.break_if],
            "Collect": list(test.collect),
        }
        return [(topic, ", ".join(parts)) for topic, parts in said.items() if parts]
