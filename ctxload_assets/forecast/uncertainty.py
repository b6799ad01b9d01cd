"""Bands and safe peaks from a forecaster's past misses, measured at the data's own resolution."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ctxload_assets.forecast.problem import DAY, HOUR, WEEK, Floats, Problem, Times, divide

BAND = 0.8
LOAD_CLASSES = 6
UNTESTED_DOUBT = 0.3
"""The standard deviation of the load's logarithm that is assumed before any backtest."""
LEAST_WEEKLY_DRIFT = 0.02
MOST_DRIFT = 0.5
LEAST_LEVEL_MISS = 0.03
MOST_REPLAYED_ROWS = 100_000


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

        The misses are replayed over the rows once for each backtest day. That gives a sample of the real
        quantile, in which days count more the closer their load came to the one in question.
        """
        from scipy.special import stdtrit

        target = float(np.quantile(expected, quantile)) if len(expected) else 0.0
        if target <= 0:
            return 1.0
        if len(expected) > MOST_REPLAYED_ROWS:
            rows = _representative(expected, quantile)
            expected, wall, ahead = expected[rows], wall[rows], ahead[rows]
        pivot = int(np.argmin(np.abs(expected - target)))
        anchors, weights = self._anchors(target, int(wall[pivot]))
        scale, steps = self._scale(expected), (wall - wall[pivot]) // self._row
        replays = [
            np.quantile(expected + scale * self._scores[(anchor + steps) % len(self.real)], quantile)
            for anchor in anchors
        ]
        logs = np.log(np.maximum(np.array(replays) / target, 0.5))
        mean = np.average(logs, weights=weights)
        samples = weights.sum() ** 2 / (weights**2).sum()
        variance = np.average((logs - mean) ** 2, weights=weights) * (samples + 1) / max(samples - 1, 1)
        spread = sqrt(variance + self._level_doubt(ahead[pivot : pivot + 1])[0] ** 2 + PEAK_DOUBT**2)
        margin = stdtrit(samples + 4, min(max(confidence, 0.001), 0.999))
        return max(1.0, float(np.exp(mean + margin * spread)))

    def _anchors(self, load: float, wall: int) -> tuple[NDArray[np.intp], Floats]:
        """Each backtest day's row that is most like this load at this time of day, and how like it is."""
        unlike = np.abs(np.log(np.maximum(self.expected / load, 1e-3)))
        hours = np.abs((self.wall - wall + DAY // 2) % DAY - DAY // 2) / HOUR
        cost = unlike + 0.05 * hours
        days = np.split(np.arange(len(cost)), np.flatnonzero(np.diff(self.wall // DAY)) + 1)
        anchors = np.array([day[cost[day].argmin()] for day in days])
        return anchors, 0.02 + np.exp(-((unlike[anchors] / 0.6) ** 2))

    def _level_doubt(self, ahead: Times) -> Floats:
        drift = np.minimum(self.weekly_variance * np.maximum(ahead - self.reach, 0) / WEEK, MOST_DRIFT**2)
        doubt: Floats = np.sqrt(drift + (UNTESTED_DOUBT / (1 + self.days / 2)) ** 2)
        return doubt

    @cached_property
    def _row(self) -> int:
        return max(int(np.median(np.diff(self.wall))), 1) if len(self.wall) > 1 else DAY

    @cached_property
    def _classes(self) -> list[NDArray[np.intp]]:
        """The rows in classes of rising expected load."""
        return np.array_split(np.argsort(self.expected), min(LOAD_CLASSES, 1 + len(self.real) // 50))

    @cached_property
    def _variance_terms(self) -> Floats:
        """Counting noise has a variance that grows with the load, and a wrong level with its square."""
        from scipy.optimize import nnls

        load = np.array([self.expected[rows].mean() for rows in self._classes])
        misses = np.abs(self.real - self.expected)
        variance = np.array(
            [np.mean(np.minimum(misses[rows], _far(misses[rows])) ** 2) for rows in self._classes]
        )
        floor = 0.01 * variance.mean() + 1e-12
        if len(load) < 3 or load[-1] < 1.5 * load[0]:
            # Without a range of loads the two cannot be told apart, and the square is the safe one.
            return np.array([floor, 0, variance.mean() / max(load.mean() ** 2, 1e-12)])
        terms, _ = nnls(np.column_stack([load, load**2]) / (variance + floor)[:, None], np.ones(len(load)))
        return np.array([floor, terms[0], max(terms[1], LEAST_LEVEL_MISS**2)])

    def _scale(self, expected: Floats) -> Floats:
        floor, counting, level = self._variance_terms
        scale: Floats = np.sqrt(floor + counting * expected + level * expected**2)
        return scale

    @cached_property
    def _scores(self) -> Floats:
        return (self.real - self.expected) / self._scale(self.expected)


PEAK_DOUBT = 0.03


def weekly_variance(problem: Problem) -> float:
    """How fast the level has wandered: the variance of its logarithm's change over a month, per week."""
    week = problem.steps(WEEK)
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


def _representative(expected: Floats, quantile: float) -> NDArray[np.intp]:
    """Fewer rows with the same quantile: the highest for a maximum, else an even sample."""
    if quantile >= 1:
        return np.argpartition(expected, -MOST_REPLAYED_ROWS)[-MOST_REPLAYED_ROWS:]
    return np.linspace(0, len(expected) - 1, MOST_REPLAYED_ROWS).astype(np.intp)
