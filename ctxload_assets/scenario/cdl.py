"""The context description language of Hidiroglu (2019, 4.4 to 4.6)."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from ctxload_assets.documents import Lowered, Model, Moment, Texts, listed
from ctxload_assets.errors import InputError, suggest
from ctxload_assets.scenario.model import Adjustments, Events, Scenario, TestOptions
from ctxload_assets.times import Duration, parse_moment

_AGGREGATIONS = {"all": "as-is", "high": "maximum", "medium": "average", "small": "minimum"} | {
    f"{pace} {change}": f"{pace}-{change}"
    for pace in ("sharp", "slow")
    for change in ("increase", "decrease")
}


def _scenario_name(text: str) -> str:
    if (name := re.sub(r"[-_\s]+", " ", text.lower())) not in _AGGREGATIONS:
        raise InputError(f"unknown load scenario {text!r}", hint=suggest(text, _AGGREGATIONS))
    return name


def _time(text: Any) -> tuple[datetime, ...]:
    return tuple(parse_moment(part) for part in re.split(r"(?i)\s+to\s+", str(text), maxsplit=1))


class _Future(Model):
    value: str
    time: Annotated[
        tuple[Annotated[tuple[datetime, ...], PlainValidator(_time)], ...], BeforeValidator(listed)
    ]


class _Parameter(Model):
    measurement: str
    future: Annotated[tuple[_Future, ...], BeforeValidator(listed)] = ()


class _Options(Model):
    forecast_date: Moment
    forecaster: Annotated[str | None, Lowered] = None
    time_unit: Annotated[Literal["second", "minute", "hour", "day"], Lowered] = "minute"
    scenarios: Annotated[
        Texts, AfterValidator(lambda names: tuple(map(_scenario_name, names))), Field(min_length=1)
    ] = ("high",)


class Cdl(Model):
    """`events`, `adjustments` and `test` are as in LCtL."""

    context: Annotated[tuple[_Parameter, ...], BeforeValidator(listed)] = ()
    forecast_options: _Options
    events: Events = ()
    adjustments: Adjustments = ()
    test: TestOptions = Field(default_factory=TestOptions)

    def scenario(self) -> Scenario:
        options = self.forecast_options
        unit = Duration.parse("1 " + options.time_unit.replace("second", "minute"))
        changes: dict[str, list[Any]] = {}
        for parameter in self.context:
            for future in parameter.future:
                for start, *end in future.time:
                    during = {"timerange": {"from": start, **({"to": end[0]} if end else {"duration": unit})}}
                    changes.setdefault(parameter.measurement, []).append(
                        {"is": future.value, "during": during}
                    )
        aggregations = {
            name.replace(" ", "-"): {_AGGREGATIONS[name]: {"step": unit} if name.startswith("sharp") else {}}
            for name in options.scenarios
        }
        return Scenario.model_validate(
            {
                "timeframe": {"timerange": {"to": options.forecast_date}},
                "context": changes,
                "events": self.events,
                "aggregation": next(iter(aggregations.values())),
                "alternatives": aggregations if len(aggregations) > 1 else {},
                "adjustments": self.adjustments,
                "test": self.test,
                "forecaster": options.forecaster,
                "measurements": [parameter.measurement for parameter in self.context],
            }
        )
