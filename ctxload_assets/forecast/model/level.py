"""The level: how busy the site is from day to day, apart from the pattern of the week.

The logarithm of each day's load over its expected load is a Gaussian process (Rasmussen and Williams,
2006): a lasting drift, plus swings that fade within days, plus noise. Their sizes are estimated from the
series, so the forecast follows a trend and lets a busy weekend pass. A sudden shift that has held for some
days is too large for any of them, and gets a term of its own.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.ndimage import median_filter

from ctxload_assets.arrays import Floats, divide
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import DAY_MS

SWING_DAYS = 3.0
DRIFT_DAYS = 400.0
YEAR_DAYS = 365.25
SEASON_DAYS = 14.0
TUNING_DAYS = 90
CAUSE_VARIANCE = 0.5**2
SHIFT_DAYS = 4
SHIFT_UNITS = 4.0
LEAST_SHIFT = 0.2
# Candidate sizes of drift, swings and noise, in units of the usual change from one day to the next.
_SIZES = np.array(list(product((0.04, 0.12, 0.35, 1.0), (0.4, 1.0, 2.0), (0.3, 0.8))))
_LOG_PRIOR = -1.5 * np.log(_SIZES[:, 0] / 0.2) ** 2


@dataclass(frozen=True)
class Level:
    """Factors for each past and future step. `slow` leaves out the swings."""

    slow: Floats
    full: Floats


def fit_level(problem: Problem, load: Floats, shape: Floats, weights: Floats, causes: Floats) -> Level:
    """The level that makes the past `load` of `shape`.

    `causes` has a column for each facet that moves as slowly as the level. Their effects are estimated
    with it, since a campaign of two weeks would otherwise pass for drift and be lost to a what-if.
    """
    days = (problem.time - problem.time[problem.past - 1]) / DAY_MS
    day_of = np.ceil(days[: problem.past]).astype(np.intp)
    day_of -= day_of[0]
    weight = np.bincount(day_of, weights)
    seen = weight > 0

    def daily(values: Floats) -> Floats:
        return np.bincount(day_of, values[: problem.past] * weights)[seen] / weight[seen]

    day, logs = daily(days), _log_ratios(daily(load), daily(shape))
    by_day = np.array([daily(cause) for cause in causes.T]).reshape(-1, len(day)).T
    coverage = np.minimum(weight[seen] / problem.steps(DAY_MS), 1)
    usual = np.median(logs[-28:])
    knots = np.arange(np.floor(days[0]), days[-1] + 1, max(0.5, (days[-1] - days[0]) / 2000))
    drift, swing, effects = _regress(day, logs - usual, 0.05**2 * (1 / coverage - 1), by_day, knots)
    slow = np.exp(usual + np.interp(days, knots, drift) + causes @ effects)
    return Level(slow, slow * np.exp(np.interp(days, knots, swing)))


def _log_ratios(load: Floats, shape: Floats) -> Floats:
    """Drawn a little towards the days around, so that a day without load has a logarithm."""
    around = np.maximum(
        median_filter(divide(load, shape), 15, mode="mirror"), 0.02 * load.sum() / shape.sum()
    )
    cushion = 0.1 * shape.mean()
    logs: Floats = np.log((load + cushion * around) / (shape + cushion))
    return logs


def _regress(
    day: Floats, logs: Floats, doubt: Floats, causes: Floats, knots: Floats
) -> tuple[Floats, Floats, Floats]:
    """The drift and the swings at `knots`, and the effect of each cause."""
    change = np.abs(np.diff(logs[-TUNING_DAYS:]))
    unit = max(1.05 * float(np.median(change)), 0.005) if len(change) > 2 else 0.1
    season = _season_size(day, logs)
    drifting, swinging, yearly = _kernels(day.tobytes(), day.tobytes())
    fixed = CAUSE_VARIANCE * causes @ causes.T + season**2 * yearly

    def solve(others: Floats) -> tuple[Floats, Floats]:
        recent = slice(-TUNING_DAYS, None)
        sizes = _tune(
            drifting[recent, recent], swinging[recent, recent], logs[recent], others[recent, recent], unit
        )
        return sizes, cho_solve(cho_factor(_covariance(drifting, swinging, sizes) + others), logs)

    _, pull = solve(fixed + np.diag(doubt))
    rest = logs - causes @ (CAUSE_VARIANCE * causes.T @ pull)
    shifts = _shifts(day, rest, unit)
    before, knots_before = ((times[:, None] < shifts) * 1.0 for times in (day, knots))
    # A day far from the median of its neighbors is an outlier and counts less.
    surprise = (rest - median_filter(rest, 2 * SHIFT_DAYS + 1, mode="mirror")) ** 2
    sizes, pull = solve(fixed + before @ before.T + np.diag(doubt + np.maximum(surprise - 3 * unit**2, 0)))

    drift, swing, seasonal = (kernel @ pull for kernel in _kernels(knots.tobytes(), day.tobytes()))
    drift = sizes[0] ** 2 * drift + knots_before @ (before.T @ pull) + season**2 * seasonal
    return drift, sizes[1] ** 2 * swing, CAUSE_VARIANCE * causes.T @ pull


def _shifts(day: Floats, logs: Floats, unit: float) -> Floats:
    """The times after which `SHIFT_DAYS` days in a row lie clear of as many days before."""
    if len(day) < 2 * SHIFT_DAYS:
        return np.empty(0)
    runs = np.lib.stride_tricks.sliding_window_view(logs, SHIFT_DAYS)
    earlier, later = runs[:-SHIFT_DAYS], runs[SHIFT_DAYS:]
    gap = np.maximum(later.min(axis=1) - earlier.max(axis=1), earlier.min(axis=1) - later.max(axis=1))
    first = SHIFT_DAYS + np.flatnonzero(gap > max(SHIFT_UNITS * unit, LEAST_SHIFT))
    times: Floats = (day[first - 1] + day[first]) / 2
    return times


def _tune(drifting: Floats, swinging: Floats, logs: Floats, others: Floats, unit: float) -> Floats:
    """The candidate sizes, averaged by how likely each makes the days."""
    scores = _LOG_PRIOR.copy()
    for index, sizes in enumerate(_SIZES * unit):
        factor = cho_factor(_covariance(drifting, swinging, sizes) + others, check_finite=False)
        scores[index] -= logs @ cho_solve(factor, logs) / 2 + np.log(np.diag(factor[0])).sum()
    chosen: Floats = unit * np.exp(np.average(np.log(_SIZES), axis=0, weights=np.exp(scores - scores.max())))
    return chosen


def _season_size(day: Floats, logs: Floats) -> float:
    """How much of the level came back a year later. Zero until two months have been seen twice."""
    again = day >= day[0] + YEAR_DAYS
    if again.sum() < 8 or day[-1] - day[0] < YEAR_DAYS + 60:
        return 0.0
    rest = logs - np.polyval(np.polyfit(day, logs, 1), day)
    return float(np.sqrt(max(np.mean(rest[again] * np.interp(day[again] - YEAR_DAYS, day, rest)), 0)))


def _covariance(drifting: Floats, swinging: Floats, sizes: Floats) -> Floats:
    drift, swing, noise = sizes**2
    covariance: Floats = drift * drifting + swing * swinging + noise * np.eye(len(drifting))
    return covariance


@lru_cache(maxsize=2)
def _kernels(times: bytes, days: bytes) -> tuple[Floats, Floats, Floats]:
    """How alike the drift, the swings and the season are at two times. One forecast asks for them many times."""
    apart = np.abs(np.frombuffer(times)[:, None] - np.frombuffer(days))
    in_year = np.sin(np.pi * apart / YEAR_DAYS) * YEAR_DAYS / np.pi
    drifting = DRIFT_DAYS / 2 * np.exp(-apart / DRIFT_DAYS)
    return drifting, np.exp(-apart / SWING_DAYS), np.exp(-((in_year / SEASON_DAYS) ** 2) / 2)
