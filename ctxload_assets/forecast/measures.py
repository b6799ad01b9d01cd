"""From a forecaster of one measure to forecasts of all measures that agree with each other."""

from dataclasses import replace

import numpy as np

from ctxload_assets.arrays import Floats, divide
from ctxload_assets.forecast.forecasters import LAST_WEEK, Method
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import WEEK_MS


def able(method: Method, problem: Problem) -> Method:
    """The method, or the baseline where the history is too short for it."""
    return method if np.count_nonzero(~np.isnan(problem.total)) >= method.least_steps else LAST_WEEK


def predict_measures(method: Method, problem: Problem, followers: list[Floats]) -> list[Floats]:
    """The forecast of the problem's load, then of each follower as a ratio to it, group by group."""
    method = able(method, problem)
    if not np.nan_to_num(problem.load).any():
        return [np.zeros((problem.horizon, problem.load.shape[1])) for _ in range(1 + len(followers))]
    lead = method.predict(problem)
    if method is LAST_WEEK or not followers:
        return [lead, *(method.predict(replace(problem, load=follower)) for follower in followers)]

    from threadpoolctl import threadpool_limits

    from ctxload_assets.forecast.model.mix import forecast_mix

    with threadpool_limits(1):
        mix = forecast_mix(problem, np.hstack([problem.load, *followers]))
    of_lead, *of_followers = np.hsplit(mix, 1 + len(followers))
    # Where the mix has none of a group and the forecaster has some, the group's overall ratio holds.
    overall = [divide(np.nansum(each, axis=0), np.nansum(problem.load, axis=0)) for each in followers]
    return [
        lead,
        *(lead * divide(each, of_lead, usual) for each, usual in zip(of_followers, overall, strict=True)),
    ]


def predict_totals(method: Method, problem: Problem, followers: list[Floats]) -> list[Floats]:
    """Like `predict_measures`, for the sums over the groups: each result has one column."""
    return predict_measures(method, problem.summed(), [each.sum(axis=1, keepdims=True) for each in followers])


def predict_in_fixed_mix(method: Method, problem: Problem, followers: list[Floats]) -> list[Floats]:
    """Forecast only the totals, and split each as it was split in the latest week with load."""
    latest = np.flatnonzero(problem.total > 0)[-problem.steps(WEEK_MS) :]
    sums = [measure[latest].sum(axis=0) for measure in (problem.load, *followers)]
    totals = predict_totals(method, problem, followers)
    return [total * divide(each, each.sum(keepdims=True)) for total, each in zip(totals, sums, strict=True)]
