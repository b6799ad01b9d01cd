"""What every forecaster is asked: past load at regular steps, and facets that reach into the future."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.arrays import Floats

Times = NDArray[np.int64]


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
