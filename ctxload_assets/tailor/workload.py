"""From the timeframe's load to the test's workload: aggregate, cover the forecast's error, adjust."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ctxload_assets.errors import InputError, naming
from ctxload_assets.groups.intensity import MEASURES, Intensity, Measure
from ctxload_assets.learning.history import History
from ctxload_assets.scenario.adjustments import Workload
from ctxload_assets.scenario.aggregations import Choice, Load
from ctxload_assets.scenario.model import MAX_TEST_DAYS, STEADY_DURATION, Scenario
from ctxload_assets.tailor.outlook import Outlook
from ctxload_assets.times import MINUTE_MS, moments

_PER_SECOND = {"users": 1, "arrivals": 60, "requests": 60}


@dataclass(frozen=True)
class Aggregated:
    workload: Workload
    choice: Choice
    measure: Measure
    notes: tuple[str, ...]


def users_track_load(history: Intensity) -> bool:
    """They do not where most sessions are one request, or where busy hours have no more users than quiet ones."""
    users, arrivals, requests = (np.nan_to_num(history.total(measure)) for measure in MEASURES)
    if not users.any() or arrivals.sum() > 2 / 3 * requests.sum():
        return False
    users, requests = (
        values[: len(values) // 60 * 60].reshape(-1, 60).sum(axis=1) for values in (users, requests)
    )
    varying = len(users) >= 48 and users.std() > 0 and requests.std() > 0.1 * requests.mean()
    return not varying or np.corrcoef(users, requests)[0, 1] >= 0.5


def aggregate(history: History, scenario: Scenario, outlook: Outlook) -> Aggregated:
    aggregation, load, notes = scenario.aggregation, outlook.load, []
    tracks = users_track_load(history.intensity) and load.users.any()
    measure: Measure = aggregation.by or ("users" if tracks else "requests")
    minute = load.time.dt.epoch("ms").to_numpy() // MINUTE_MS
    with naming(scenario.source.place("aggregation")):
        choice = aggregation.choose(Load(load.total(measure), minute))
        if not (aggregation.by or tracks or len(choice.rows) == len(minute)):
            notes.append("Concurrent users do not track this site's load, so requests decided.")
        if choice.quantile is not None:
            judged = choice.rows if choice.curve is not None else np.arange(len(minute))
            factor = outlook.uplift(judged, measure, choice.quantile, scenario.test.confidence)
            if factor != 1:
                expected, load = load.total(measure)[choice.rows].max(), outlook.raised(factor)
                choice = aggregation.choose(Load(load.total(measure), minute))
                unit = "users" if measure == "users" else "requests a minute"
                tested = load.total(measure)[choice.rows]
                notes.append(
                    f"The forecast is a smooth mean of {expected:,.1f} {unit}, and real minutes scatter around it. "
                    f"To cover them with {scenario.test.confidence:.0%} confidence, {tested.max():,.1f} are tested "
                    "before adjustments."
                )
        workload = _workload(history, load, choice, scenario)
    if choice.curve is not None and scenario.test.duration:
        notes.append("`duration` is for steady states. This test lasts as long as its curve.")
    for adjustment in scenario.adjustments:
        with naming(scenario.source.place(*getattr(adjustment, "named", ()), "adjustments")):
            workload = adjustment.apply(workload)
    if not workload.requests.any():
        hint = "Choose another timeframe, or an aggregation such as `maximum`."
        raise InputError("the workload has no requests", place=scenario.source.name, hint=hint)
    return Aggregated(workload, choice, measure, tuple(notes))


def _workload(history: History, load: Intensity, choice: Choice, scenario: Scenario) -> Workload:
    usual = [
        np.asarray(np.nanmean(history.intensity.of(name), axis=0, dtype=np.float64)) / _PER_SECOND[name]
        for name in MEASURES
    ]
    if choice.curve is not None:
        if len(choice.curve) > MAX_TEST_DAYS * 1440:
            cause = f"the test would last {len(choice.curve) // 1440} days, past the limit of {MAX_TEST_DAYS}"
            raise InputError(cause, hint="Shorten the timeframe, or use an aggregation such as `maximum`.")
        time, seconds = load.time.gather(choice.curve), np.full(len(choice.curve), 60.0)
        values = [load.of(name)[choice.curve].astype(np.float64) for name in MEASURES]
    else:
        hold = (scenario.test.duration or STEADY_DURATION).total_seconds / len(choice.levels)
        if len(choice.levels) > 1 and not scenario.test.duration:
            hold = max(hold // 60, len(choice.levels[0])) * 60
        steps = np.diff(np.append(np.arange(0, hold, 60), hold))
        seconds = np.tile(steps, len(choice.levels))
        offsets = ((np.cumsum(seconds) - seconds) * 1000).astype(np.int64)
        time = moments(load.time.dt.epoch("ms")[int(choice.rows[0])] + offsets, history.zone)
        means = (
            [load.of(name)[rows].mean(axis=0, dtype=np.float64) for rows in choice.levels]
            for name in MEASURES
        )
        values = [np.repeat(levels, len(steps), axis=0) for levels in means]
    users, arrivals, requests = (
        value / _PER_SECOND[name] for name, value in zip(MEASURES, values, strict=True)
    )
    workload = Workload(
        time, seconds, history.names, users, arrivals, requests, (usual[0], usual[1], usual[2])
    )
    if requests.any():
        return workload
    # On a quiet site, the users of the chosen minute may all be thinking. They then go at their usual pace.
    present = users / np.maximum(usual[0], 1e-12)
    return replace(workload, arrivals=present * usual[1], requests=present * usual[2])


def workload_table(workload: Workload) -> pl.DataFrame:
    """The rows of `workload.csv`, for the groups that have any load."""
    columns = np.flatnonzero((workload.users + workload.requests).any(axis=0))
    return pl.DataFrame(
        {
            "time": workload.time.gather(np.repeat(np.arange(len(workload.time)), len(columns))),
            "group": np.tile(np.array(list(workload.names))[columns], len(workload.time)),
            "users": workload.users[:, columns].ravel().round(6),
            "arrivals_per_s": workload.arrivals[:, columns].ravel().round(8),
        }
    )
