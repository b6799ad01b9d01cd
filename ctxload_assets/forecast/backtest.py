"""How well a forecaster would have done on a project's own past weeks."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from ctxload_assets.forecast.steps import FacetsAt
from ctxload_assets.groups.intensity import Intensity


@dataclass(frozen=True)
class WeekScore:
    """Errors are sum|forecast - real| / sum(real) of the total requests per hour, in the week from `origin`."""

    origin: datetime
    error: float
    last_week_error: float


@dataclass(frozen=True)
class Contribution:
    """The mean error over the scored weeks, with all facets and without this one."""

    facet: str
    error: float
    error_without: float


@dataclass(frozen=True)
class UnexplainedSpike:
    """From `start` to before `end`, the requests were `factor` times what time and facets explain."""

    start: datetime
    end: datetime
    factor: float


@dataclass(frozen=True)
class ForecastEvaluation:
    weeks: tuple[WeekScore, ...] = ()
    contributions: tuple[Contribution, ...] = ()
    spikes: tuple[UnexplainedSpike, ...] = ()


def evaluate_forecasts(
    history: Intensity,
    facets_at: FacetsAt,
    *,
    forecaster: str = "default",
    custom: Mapping[str, str] = {},
    weeks: int = 4,
    contributions: bool = True,
) -> ForecastEvaluation:
    return ForecastEvaluation()
