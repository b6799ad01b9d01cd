"""Bands and safe peaks from a forecaster's past misses, measured at the data's own resolution."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ctxload_assets.arrays import Floats, divide
from ctxload_assets.forecast.problem import Problem, Times
from ctxload_assets.times import DAY_MS, HOUR_MS, WEEK_MS

BAND = 0.8
LOAD_CLASSES = 6
MOST_REPLAYED_DAYS = 60
MOST_REPLAYED_ROWS = 20_000
DRAWS = 400
SHARED_LUCK = 0.7

# Standard deviations of the load's logarithm.
UNTESTED_DOUBT = 0.3
ONE_DAY_DOUBT = 0.25
LEAST_DOUBT = 0.03
LEAST_WEEKLY_DRIFT = 0.02
MOST_DRIFT = 0.5
LIKE_LOADS = 0.4


@dataclass(frozen=True)
class Misses:
    """The real and the forecast total in backtests, at wall-clock times, with the drift of the level.

    `days` were tested, up to `reach` milliseconds ahead; without backtests they are 0. Further ahead,
    the variance of the level's logarithm grows by `weekly_variance`.
    """

    wall: Times
    real: Floats
    expected: Floats
    days: float
    reach: int
    weekly_variance: float

    def band(self, expected: Floats, ahead: Times) -> tuple[Floats, Floats]:
        """The range that holds 80% of real values, for rows that lie `ahead` milliseconds from now."""
        tails = [(1 - BAND) / 2, (1 + BAND) / 2]
        at = [self.expected[rows].mean() for rows in self._classes]
        scores = np.array([np.quantile(self._scores[rows], tails) for rows in self._classes])
        below, above = (np.interp(expected, at, side) * self._scale(expected) for side in scores.T)
        doubt = np.exp(NormalDist().inv_cdf(tails[1]) * self._level_doubt(ahead))
        # A backtest's bias need not last, so neither side may be much narrower than the other.
        least = (above - below) / 3
        low = expected - np.hypot(np.maximum(-below, least), expected * (1 - 1 / doubt))
        high = expected + np.hypot(np.maximum(above, least), expected * (doubt - 1))
        idle = np.interp(expected, at, [np.mean(self.real[rows] == 0) for rows in self._classes])
        return np.where(idle > tails[0], 0, np.maximum(low, 0)), high

    def uplift(
        self, expected: Floats, wall: Times, ahead: Times, quantile: float, confidence: float
    ) -> float:
        """The factor, at least 1, that lifts a quantile of `expected` to cover the real one.

        Each day among the rows takes the misses of a backtest day, many times over. A backtest day is
        drawn the more often, the closer its load came to that of the day in question.
        """
        from scipy.special import ndtr, ndtri

        days = _telling_days(expected, wall, quantile)
        rows = np.concatenate(days)
        target = float(np.quantile(expected[rows], quantile)) if len(rows) else 0.0
        if target <= 0:
            return 1.0
        pivot = rows[np.argmin(np.abs(expected[rows] - target))]
        random = np.random.default_rng(0)
        normal = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
        outcomes, samples = [], 1.0
        for day in days:
            replays, weights = self._replays(
                expected[day], wall[day], quantile, 1 + len(rows) // MOST_REPLAYED_ROWS
            )
            # Misses come in runs, so the days of one draw share a part of their luck.
            luck = sqrt(SHARED_LUCK) * normal + sqrt(1 - SHARED_LUCK) * random.permutation(normal)
            drawn = np.searchsorted(np.cumsum(weights[:-1]) / weights.sum(), ndtr(luck))
            outcomes.append(replays[drawn])
            if pivot in day:
                samples = weights.sum() ** 2 / (weights**2).sum()
        logs = np.log(np.maximum(np.quantile(np.hstack(outcomes), quantile, axis=1) / target, 0.1))
        # Few backtest days of this kind show only a part of what can happen.
        doubt = sqrt(
            self._level_doubt(ahead[[pivot]])[0] ** 2 + (ONE_DAY_DOUBT / samples) ** 2 + LEAST_DOUBT**2
        )
        candidates = np.linspace(0, max(logs.max(), 0) + 5 * doubt, 1000)
        covered = ndtr((candidates[:, None] - logs) / doubt).mean(axis=1)
        return float(np.exp(np.interp(confidence, covered, candidates)))

    def _replays(
        self, expected: Floats, wall: Times, quantile: float, thinning: int
    ) -> tuple[Floats, Floats]:
        """One day's loads as each backtest day would have made them, mildest first, and their weights.

        Loads are matched by rank, highest with highest, so a peak that only came late is no miss.
        Only one rank in `thinning` is kept, and for a maximum only the highest.
        """
        top = int(expected.argmax())
        unlike = np.abs(np.log((self.expected + 1e-9) / (expected[top] + 1e-9)))
        hours = np.abs((self.wall - wall[top] + DAY_MS // 2) % DAY_MS - DAY_MS // 2) / HOUR_MS
        cost = unlike + 0.05 * hours
        anchors = np.array([day[cost[day].argmin()] for day in self._days])
        windows = (anchors[:, None] + (wall - wall[top]) // self._row) % len(self.real)
        count = 1 if quantile >= 1 else -(-len(expected) // thinning)
        ranks = np.linspace(len(expected) - 1, 0, count).round().astype(np.intp)
        real, forecast = (np.sort(values[windows])[:, ranks] for values in (self.real, self.expected))
        own = np.sort(expected)[ranks]
        replays = own + (real - forecast) * self._scale(own) / self._scale(forecast)
        weights = 0.02 + np.exp(-((np.log((forecast[:, 0] + 1e-9) / (own[0] + 1e-9)) / LIKE_LOADS) ** 2))
        order = np.argsort(np.quantile(replays, quantile, axis=1))
        return replays[order], weights[order]

    @cached_property
    def _days(self) -> list[NDArray[np.intp]]:
        return _by_day(self.wall)

    def _level_doubt(self, ahead: Times) -> Floats:
        drift = np.minimum(self.weekly_variance * np.maximum(ahead - self.reach, 0) / WEEK_MS, MOST_DRIFT**2)
        doubt: Floats = np.sqrt(drift + (UNTESTED_DOUBT / (1 + self.days / 2)) ** 2)
        return doubt

    @cached_property
    def _row(self) -> int:
        return max(int(np.median(np.diff(self.wall))), 1) if len(self.wall) > 1 else DAY_MS

    @cached_property
    def _classes(self) -> list[NDArray[np.intp]]:
        """The rows in classes of rising expected load."""
        return np.array_split(np.argsort(self.expected), min(LOAD_CLASSES, 1 + len(self.real) // 50))

    @cached_property
    def _variance_terms(self) -> Floats:
        """Counting noise has a variance that grows with the load, and a wrong level with its square."""
        from scipy.optimize import nnls

        # A backtest that expected nothing, as before a launch, says nothing about relative misses.
        load = np.array([max(self.expected[rows].mean(), self.real[rows].mean()) for rows in self._classes])
        misses = np.abs(self.real - self.expected)
        variance = np.array(
            [np.mean(np.minimum(misses[rows], _far(misses[rows])) ** 2) for rows in self._classes]
        )
        floor = 0.01 * variance.mean() + 1e-12
        if len(load) < 3 or load[-1] < 1.5 * load[0]:
            # Without a range of loads the two cannot be told apart, and the square is the safe one.
            return np.array([floor, 0, variance.mean() / max(load.mean() ** 2, 1e-12)])
        terms, _ = nnls(np.column_stack([load, load**2]) / (variance + floor)[:, None], np.ones(len(load)))
        return np.array([floor, terms[0], max(terms[1], LEAST_DOUBT**2)])

    def _scale(self, expected: Floats) -> Floats:
        floor, counting, level = self._variance_terms
        scale: Floats = np.sqrt(floor + counting * expected + level * expected**2)
        return scale

    @cached_property
    def _scores(self) -> Floats:
        return (self.real - self.expected) / self._scale(self.expected)


def weekly_variance(problem: Problem) -> float:
    """How fast the level has wandered: the variance of its logarithm's change over a month, per week."""
    week = problem.steps(WEEK_MS)
    weeks = problem.total[problem.past % week :].reshape(-1, week)
    known = (~np.isnan(weeks)).sum(axis=1)
    means = divide(np.nansum(weeks, axis=1), known * 1.0)
    logs = np.log(means[(means > 0) & (known > week / 2)])
    lag = min(4, len(logs) // 2)
    if not lag:
        return (3 * LEAST_WEEKLY_DRIFT) ** 2
    change = 1.48 * float(np.median(np.abs(logs[lag:] - logs[:-lag])))
    return max(change**2 / lag, LEAST_WEEKLY_DRIFT**2)


def _far(misses: Floats) -> float:
    return float(np.quantile(misses, 0.99))


def _by_day(wall: Times) -> list[NDArray[np.intp]]:
    return np.split(np.arange(len(wall)), np.flatnonzero(np.diff(wall // DAY_MS)) + 1)


def _telling_days(expected: Floats, wall: Times, quantile: float) -> list[NDArray[np.intp]]:
    """The rows of a few days that stand for all: the highest for a maximum, else days of every height."""
    days = _by_day(wall)
    if len(days) <= MOST_REPLAYED_DAYS:
        return days
    days.sort(key=lambda day: expected[day].max())
    if quantile >= 1:
        return days[-MOST_REPLAYED_DAYS:]
    return [days[int((rank + 0.5) * len(days) / MOST_REPLAYED_DAYS)] for rank in range(MOST_REPLAYED_DAYS)]
