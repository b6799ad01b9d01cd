"""How well a forecaster would have done on a project's own past weeks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from statistics import fmean

import numpy as np

from ctxload_assets.arrays import Floats
from ctxload_assets.forecast.counts import Counts
from ctxload_assets.forecast.forecasters import DEFAULT, LAST_WEEK, Method, choose
from ctxload_assets.forecast.measures import predict_totals
from ctxload_assets.forecast.normals import with_normals
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.forecast.steps import FacetsAt, on_clock
from ctxload_assets.groups.intensity import Intensity
from ctxload_assets.times import DAY_MS, HOUR_MS, MINUTE_MS, WEEK_MS

LEAST_HISTORY = 6 * DAY_MS
SPIKE_FACTOR = 2.0
SPIKE_SPREADS = 6.0
MOST_SPIKES = 20


@dataclass(frozen=True)
class WeekScore:
    """Errors are sum|forecast - real| / sum(real) of the hourly requests in the week from `origin`."""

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
    """Forecast each of the last `weeks` weeks from the history before it, with the true facets.

    Weeks and spikes are in the order of time, and contributions start with the facet that helps most.
    """
    method = choose(forecaster, custom)
    counted = Counts(history.time, MINUTE_MS, (history.total("requests")[:, None],))
    if np.count_nonzero(~np.isnan(counted.measures[0])) * MINUTE_MS < LEAST_HISTORY:
        return ForecastEvaluation()
    counted = counted.recent()

    def posed(to: Method) -> Problem:
        return counted.pose(counted.grid(to), facets_at, int(counted.wall[-1]))[0]

    problem = posed(method)
    origins = _origins(problem, weeks)
    errors = [_error(method, problem, origin) for origin in origins]
    scores = tuple(
        WeekScore(_moment(problem, origin, counted.zone), error, _error(LAST_WEEK, problem, origin))
        for origin, error in zip(origins, errors, strict=True)
    )
    parts = []
    for facet in problem.facets.columns if contributions and origins else ():
        without = replace(problem, facets=problem.facets.drop(facet))
        # A facet that never changed cannot matter, and each try costs a forecast per week.
        matters = method.uses_facets and problem.facets[facet].head(problem.past).n_unique() > 1
        others = [_error(method, without, origin) for origin in origins] if matters else errors
        parts.append(Contribution(facet, fmean(errors), fmean(others)))
    parts.sort(key=lambda part: -part.error_without)
    spikes = _unexplained_spikes(with_normals(posed(DEFAULT)), counted.zone)
    return ForecastEvaluation(scores, tuple(parts), spikes)


def _origins(problem: Problem, weeks: int) -> list[int]:
    week, known = problem.steps(WEEK_MS), np.cumsum(~np.isnan(problem.total))
    return [
        origin
        for origin in range(problem.past - weeks * week, problem.past, week)
        if origin > 0
        and known[origin - 1] * problem.step >= LEAST_HISTORY
        and np.nansum(problem.total[origin : origin + week]) > 0
    ]


def _error(method: Method, problem: Problem, origin: int) -> float:
    week = problem.steps(WEEK_MS)
    real = problem.total[origin : origin + week]
    forecast = predict_totals(method, with_normals(problem.as_of(origin, week)), [])[0][:, 0]
    by_hour = np.nansum((forecast - real).reshape(-1, problem.steps(HOUR_MS)), axis=1)
    return float(np.abs(by_hour).sum() / np.nansum(real))


def _unexplained_spikes(problem: Problem, zone: str | None) -> tuple[UnexplainedSpike, ...]:
    """The largest runs of load far above the default model's fit, both as a factor and beside the noise."""
    from scipy.ndimage import find_objects, label, uniform_filter1d
    from threadpoolctl import threadpool_limits

    from ctxload_assets.forecast.model.total import fit_total

    with threadpool_limits(1):
        explained = fit_total(problem).explained
    if not explained.any():
        return ()
    real = np.where(np.isnan(problem.total), explained, problem.total)
    scores: Floats = uniform_filter1d((real - explained) / np.sqrt(explained + 0.1 * explained.mean()), 3)
    spread = np.quantile(np.abs(scores[~np.isnan(problem.total)]), 0.9) / 1.64
    # On a quiet site most steps are empty, and a single visit must not count as a spike.
    spread = max(spread, np.median(scores[problem.total > 0]))
    runs, _ = label(scores > 2 * spread)
    spikes = []
    for (run,) in find_objects(runs):
        high = run.start + np.flatnonzero(real[run] > SPIKE_FACTOR * explained[run])
        if len(high) and scores[run].max() > SPIKE_SPREADS * spread:
            first, end = int(high[0]), int(high[-1]) + 1
            load, usual = real[first:end].sum(), explained[first:end].sum()
            start, stop = _moment(problem, first, zone), _moment(problem, end, zone)
            spikes.append((load - usual, UnexplainedSpike(start, stop, float(load / usual))))
    largest = sorted(spikes, key=lambda spike: -spike[0])[:MOST_SPIKES]
    return tuple(sorted((spike for _, spike in largest), key=lambda spike: spike.start))


def _moment(problem: Problem, step: int, zone: str | None) -> datetime:
    moment: datetime = on_clock(np.array([problem.start + step * problem.step]), zone)[0]
    return moment
