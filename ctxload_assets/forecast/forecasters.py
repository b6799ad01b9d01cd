"""Forecasters by name. Each imports its libraries only when it is used."""

from collections.abc import Mapping
from dataclasses import dataclass

from ctxload_assets.errors import InputError, suggest
from ctxload_assets.forecast.last_week import repeat_last_week
from ctxload_assets.forecast.problem import MINUTE, Forecaster

FINE_STEP = 15 * MINUTE


@dataclass(frozen=True)
class Method:
    """A forecaster, and the step at which it is given load that was counted more finely."""

    predict: Forecaster
    step: int


BUILT_IN = {
    "default": Method(repeat_last_week, FINE_STEP),
    "last-week": Method(repeat_last_week, FINE_STEP),
}


def choose(name: str, custom: Mapping[str, str]) -> Method:
    if name in BUILT_IN:
        return BUILT_IN[name]
    raise InputError(f"unknown forecaster {name!r}", hint=suggest(name, [*BUILT_IN, "perfect", *custom]))
