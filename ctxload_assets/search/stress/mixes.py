"""The mixes at which the bottleneck switches, and those among them that are worth a run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from ctxload_assets.arrays import Floats
from ctxload_assets.search.stress.demands import Demands

_MOST_CLASSES_IN_A_MIX = 3
# Beyond this, a resource holds the others back.
FULL = 0.95


@dataclass(frozen=True)
class Point:
    """At `rates` requests a second per class, `resources` are at the target."""

    rates: Floats
    resources: tuple[int, ...]

    @property
    def classes(self) -> set[int]:
        return set(np.flatnonzero(self.rates).tolist())


def extreme_points(demands: Demands, target: float) -> list[Point]:
    """The corners of the loads that keep every resource within `target`: equation 1 of Barna and Litoiu.

    At a corner, as many resources are at the target as classes are present.
    """
    room, (resources, classes) = target - demands.idle, demands.cost.shape
    points: dict[bytes, Point] = {}
    for size in range(1, min(resources, classes, _MOST_CLASSES_IN_A_MIX) + 1):
        for rows, columns in product(
            combinations(range(resources), size), combinations(range(classes), size)
        ):
            rates = np.zeros(classes)
            try:
                solved = np.linalg.solve(demands.cost[np.ix_(rows, columns)], room[list(rows)])
            except np.linalg.LinAlgError:
                continue
            rates[list(columns)] = solved
            if solved.min() > 1e-9 * solved.max() > 0 and (left := room - demands.cost @ rates).min() > -1e-9:
                full = tuple(np.flatnonzero(left < 1e-9).tolist())
                points.setdefault(rates.round(6).tobytes(), Point(rates, full))
    return list(points.values())


def highest_rate(demands: Demands, shares: Floats, resources: Collection[int]) -> tuple[float, int]:
    """The requests a second at which this mix fills a resource other than `resources`, and which one."""
    rates = (FULL - demands.idle) / np.maximum(demands.cost @ shares, 1e-12)
    rates[list(resources)] = np.inf
    return float(rates.min()), int(rates.argmin())


def hardest_on(resource: int, demands: Demands, target: float, ceiling: float) -> Point:
    """The mix that brings a resource to the target with the fewest requests, or else nearest to it."""
    corners = [
        point
        for point in extreme_points(demands, target)
        if resource in point.resources and point.rates.sum() <= ceiling
    ]
    if corners:
        return min(corners, key=lambda point: point.rates.sum())
    alone = [
        shares * min(ceiling, highest_rate(demands, shares, [resource])[0])
        for shares in np.eye(demands.cost.shape[1])
    ]
    return Point(max(alone, key=lambda rates: demands.cost[resource] @ rates), (resource,))


def next_rate(runs: Sequence[tuple[float, float]]) -> float:
    """The rate to try for a mix, from each run's rate and the part of the wanted rise that it gave.

    Utilization is taken to grow with a power of the rate. Each earlier run suggests one, and that
    nearest to 1 counts, so that a single disturbed run cannot bend the curve.

    >>> next_rate([(50, 1.25)]), next_rate([(20, 0.25), (80, 4)]), next_rate([(20, 0.25), (80, 4), (40, 0.5)])
    (40.0, 40.0, 80.0)
    """
    rate, rise = runs[-1]
    apart = [(other, its) for other, its in runs if rate and other and abs(np.log(rate / other)) > 0.15]
    powers = [np.clip(np.log(rise / its) / np.log(rate / other), 0.5, 3) for other, its in apart]
    power = min(powers, key=lambda power: abs(np.log(power)), default=1)
    return float(rate * min(rise ** (-1 / power), 4))
