"""What every forecaster is asked: past load at regular steps, and facets that reach into the future."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Times = NDArray[np.int64]

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY


@dataclass(frozen=True)
class Problem:
    """Times are milliseconds on the local wall clock, where every day has 24 hours.

    `load` has a row per past step and a column per group; a row of NaN is missing data.
    `facets` has no columns, or a row per past and future step.
    """

    start: int
    step: int
    load: Floats
    horizon: int
    facets: pl.DataFrame

    @property
    def past(self) -> int:
        return len(self.load)

    @property
    def time(self) -> Times:
        """The start of each past and future step."""
        return self.start + self.step * np.arange(self.past + self.horizon, dtype=np.int64)

    @property
    def total(self) -> Floats:
        total: Floats = self.load.sum(axis=1)
        return total

    def steps(self, duration: float) -> int:
        return max(1, round(duration / self.step))

    def summed(self) -> Self:
        return replace(self, load=self.total[:, None])

    def as_of(self, origin: int, horizon: int) -> Self:
        """The problem as it stood before step `origin`."""
        facets = self.facets.head(origin + horizon)
        return replace(self, load=self.load[:origin], horizon=horizon, facets=facets)


Forecaster = Callable[[Problem], Floats]
"""Returns a row per future step and a column per group."""


def divide(above: Floats, below: Floats, otherwise: float | Floats = 0.0) -> Floats:
    """`above / below`, and `otherwise` where `below` is not positive."""
    usable = below > 0
    return np.where(usable, above / np.where(usable, below, 1.0), otherwise)
