"""The baseline: every week is like the last one."""

import numpy as np

from ctxload_assets.arrays import Floats
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import DAY_MS, WEEK_MS


def repeat_last_week(problem: Problem) -> Floats:
    """The latest known load at the same time of the week, else of the day, else the mean."""
    return _repeat(problem, np.arange(problem.past, problem.past + problem.horizon))


def without_gaps(problem: Problem) -> Floats:
    """The past load, with missing steps taken from the week before where there is one."""
    load = problem.load.copy()
    missing = np.flatnonzero(np.isnan(problem.total))
    load[missing] = _repeat(problem, missing)
    return load


def _repeat(problem: Problem, steps: np.typing.NDArray[np.intp]) -> Floats:
    known = ~np.isnan(problem.total)
    result = np.tile(problem.load[known].mean(axis=0), (len(steps), 1))
    for period in (problem.steps(DAY_MS), problem.steps(WEEK_MS)):
        cycles = -(-problem.past // period)
        source = np.full(cycles * period, -1)
        source[: problem.past][known] = np.flatnonzero(known)
        latest = np.maximum.accumulate(source.reshape(cycles, period), axis=0)
        latest = np.where(latest < 0, latest[-1], latest)
        found = latest[np.minimum(steps // period, cycles - 1), steps % period]
        result[found >= 0] = problem.load[found[found >= 0]]
    return result
